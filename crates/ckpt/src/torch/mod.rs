//! PyTorch's state dicts, in and out.

mod convert;
mod file;
mod keys;
mod links;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use burn::module::Module;

use crate::{DType, Error, Result};

/// A state dict with PyTorch's names and layouts, from a `.pt` file, a safetensors file or a module.
///
/// Reading one never runs code, and a tensor leaves the disk only when it is needed. Nested dicts and
/// lists become dotted keys, and values that are not tensors are passed over.
///
/// ```
/// # use burn::nn::LinearConfig;
/// use stoke_ckpt::Weights;
/// # let device = stoke_backend::device("cpu")?;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("model.safetensors");
///
/// let head = LinearConfig::new(4, 2).init(&device);
/// Weights::of(&head)?.rename("", "model.fc")?.save(&path)?;
///
/// let mut loaded = LinearConfig::new(4, 2).init(&device);
/// Weights::open(&path)?.subtree("model.fc")?.load_into(&mut loaded)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// | Stoke or Burn | PyTorch |
/// |---|---|
/// | `Linear`, convolutions, `Embedding`, `PRelu` | the same, with a Linear's weight transposed |
/// | `BatchNorm`, `LayerNorm`, `GroupNorm`, `InstanceNorm`, `RmsNorm` | the same; `gamma` is `weight`, and `beta` is `bias` |
/// | `Mlp` | an `nn.Sequential`; on reading, also a list called `layers` |
/// | a `Vec` of modules | an `nn.ModuleList`; on reading, also an `nn.Sequential` or a multi-layer LSTM or GRU |
/// | `Lstm`, `BiLstm`, `Gru`, `BiGru` | `nn.LSTM` and `nn.GRU`, or [their cells](Self::into_cell), with stacked gates |
/// | `SpectralLinear`, `SpectralConv2d` | `parametrizations.spectral_norm`; on reading, also `nn.utils.spectral_norm` |
/// | `NatureCnn` | Stable-Baselines3's `NatureCNN` |
/// | a layer of your own | the same fields, of which those that are [declared](stoke_backend::declare_parameter) so are transposed |
/// | `Target`, `Normalization`, `Activation` | the module inside |
///
/// Numbered modules are matched in their order, so gaps for activations do not matter on reading.
#[derive(Clone, Debug)]
pub struct Weights {
    /// What errors call it.
    origin: PathBuf,
    tensors: BTreeMap<String, Lazy>,
}

/// A tensor that is read on demand, as little-endian bytes in row-major order.
#[derive(Clone)]
struct Lazy {
    dtype: DType,
    shape: Vec<usize>,
    read: Arc<dyn Fn() -> io::Result<Vec<u8>> + Send + Sync>,
}

impl fmt::Debug for Lazy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}

impl Weights {
    /// Opens a file of `torch.save` or of safetensors, whatever its name.
    ///
    /// # Errors
    ///
    /// If it is neither, holds no tensor, or is a Stoke [`Checkpoint`](crate::Checkpoint), whose layouts
    /// are Burn's.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Ok(Self {
            origin: path.into(),
            tensors: file::read(path).map_err(Error::io("read", path))?,
        })
    }

    /// The state of `module`, as PyTorch's `load_state_dict` expects it.
    ///
    /// # Errors
    ///
    /// If a tensor is quantised.
    pub fn of(module: &impl Module) -> Result<Self> {
        Ok(Self { origin: "the module's weights".into(), tensors: convert::export(module)? })
    }

    /// Each key with its dtype and shape, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, DType, &[usize])> {
        self.tensors.iter().map(|(key, tensor)| (key.as_str(), tensor.dtype, &tensor.shape[..]))
    }

    /// The tensors under `prefix`, without it. Whole segments match: `actor` takes `actor.w` and leaves
    /// `actor_critic.w`.
    ///
    /// # Errors
    ///
    /// If there are none.
    pub fn subtree(&self, prefix: &str) -> Result<Self> {
        let mut inside = self.clone();
        inside
            .tensors
            .retain(|key, _| keys::below(key, prefix).is_some_and(|rest| !rest.is_empty()));
        if inside.tensors.is_empty() {
            return Err(self.nothing_under(prefix));
        }
        inside.rename(prefix, "")
    }

    /// Puts `to` in the place of the key or the leading segments `from`. Either may be empty.
    ///
    /// # Errors
    ///
    /// If no key matches, or two would get the same name.
    pub fn rename(self, from: &str, to: &str) -> Result<Self> {
        self.rename_with(from, |rest| keys::join(to, rest))
    }

    /// Names the LSTM or GRU at `path` as `nn.LSTMCell` and `nn.GRUCell` do. Reading needs no such step.
    ///
    /// # Errors
    ///
    /// If no key lies under `path`.
    pub fn into_cell(self, path: &str) -> Result<Self> {
        self.rename_with(path, |rest| keys::join(path, rest.strip_suffix("_l0").unwrap_or(rest)))
    }

    /// Loads every tensor into `module`, on its devices and in its precision.
    ///
    /// # Errors
    ///
    /// Lists every missing, unexpected and misshapen key, under PyTorch's names. Nothing is changed then.
    pub fn load_into(&self, module: &mut impl Module) -> Result<()> {
        convert::import(&self.tensors, module).map_err(|reason| self.mismatch(reason))
    }

    /// Writes a plain safetensors file, safely and one tensor at a time.
    ///
    /// # Errors
    ///
    /// If a tensor cannot be read, or a file operation fails.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        crate::safe::replace(path.as_ref(), |out| file::write(&self.tensors, out))
    }

    fn rename_with(self, from: &str, name: impl Fn(&str) -> String) -> Result<Self> {
        if self.tensors.keys().all(|key| keys::below(key, from).is_none()) {
            return Err(self.nothing_under(from));
        }
        let mut tensors = BTreeMap::new();
        for (key, tensor) in &self.tensors {
            let new = keys::below(key, from).map_or_else(|| key.clone(), &name);
            if tensors.insert(new.clone(), tensor.clone()).is_some() {
                return Err(
                    self.mismatch(format!("renaming `{from}` gives two tensors the key `{new}`"))
                );
            }
        }
        Ok(Self { tensors, ..self })
    }

    fn nothing_under(&self, prefix: &str) -> Error {
        let mut roots: Vec<_> =
            self.tensors.keys().filter_map(|key| key.split('.').next()).collect();
        roots.dedup();
        roots.truncate(20);
        let what = format!("tensor under `{prefix}`; its keys begin with {roots:?}");
        Error::Missing { path: self.origin.clone(), what }
    }

    fn mismatch(&self, reason: impl ToString) -> Error {
        Error::Mismatch {
            path: self.origin.clone(),
            name: "weights".into(),
            reason: reason.to_string(),
        }
    }
}
