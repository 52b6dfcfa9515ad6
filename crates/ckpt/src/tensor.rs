//! Models and optimisers as parts of a checkpoint.

use std::io::{self, Write};

use burn::tensor::{BoolStore, Bytes, DType as BurnType, TensorData};
use stoke_backend::{AnyTensor, Entry, StateDict, Stateful};
use xxhash_rust::xxh3::Xxh3;

use crate::{Array, DType, Error, Part, PartWriter, Result};

/// How much of a part is read before it replaces what the target held.
const LOAD_BYTES: usize = 16 << 20;

const DTYPES: [(DType, BurnType); 13] = [
    (DType::Bool, BurnType::Bool(BoolStore::Native)),
    (DType::U8, BurnType::U8),
    (DType::I8, BurnType::I8),
    (DType::U16, BurnType::U16),
    (DType::I16, BurnType::I16),
    (DType::U32, BurnType::U32),
    (DType::I32, BurnType::I32),
    (DType::U64, BurnType::U64),
    (DType::I64, BurnType::I64),
    (DType::F16, BurnType::F16),
    (DType::BF16, BurnType::BF16),
    (DType::F32, BurnType::F32),
    (DType::F64, BurnType::F64),
];

impl DType {
    pub(crate) fn to_burn(self) -> BurnType {
        DTYPES.iter().find(|pair| pair.0 == self).expect("the table has every dtype").1
    }

    pub(crate) fn of(path: &str, entry: &Entry) -> Result<Self> {
        Self::of_burn(path, entry.dtype())
    }

    pub(crate) fn of_burn(path: &str, dtype: BurnType) -> Result<Self> {
        match dtype {
            BurnType::Bool(_) => Ok(Self::Bool),
            BurnType::Flex32 => Ok(Self::F32),
            dtype => {
                (DTYPES.iter().find(|pair| pair.1 == dtype).map(|pair| pair.0)).ok_or_else(|| {
                    Error::invalid(path, format!("safetensors has no dtype {}", dtype.name()))
                })
            }
        }
    }
}

/// Writes an entry's elements as a file holds them.
pub(crate) fn write_entry(entry: &Entry, dtype: DType, out: &mut dyn Write) -> io::Result<()> {
    match entry {
        Entry::Int(number) => out.write_all(&number.to_le_bytes()),
        Entry::Float(number) => out.write_all(&number.to_le_bytes()),
        Entry::Tensor(tensor) => {
            match tensor.host_bytes().filter(|_| tensor.dtype() == dtype.to_burn()) {
                Some(bytes) => out.write_all(bytes),
                None => out.write_all(
                    tensor
                        .to_data()
                        .map_err(io::Error::other)?
                        .convert_dtype(dtype.to_burn())
                        .as_bytes(),
                ),
            }
        }
    }
}

impl PartWriter<'_> {
    /// Adds the state of a model or an optimiser. Its tensors leave their device one at a time,
    /// during the save. A number becomes an array with no dimensions.
    ///
    /// ```
    /// # let device = stoke_backend::device("cpu")?.autodiff();
    /// # let mut rng = stoke_backend::seed(&device, 0);
    /// use stoke_ckpt::{Checkpoint, Writer};
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("state.safetensors");
    ///
    /// let (mut model, mut writer) = (burn::nn::LinearConfig::new(4, 2).init(&device), Writer::new());
    /// writer.part("model", 1)?.state(&model)?; // `weight` is [4, 2], and `bias` is [2].
    /// writer.save(&path)?;
    /// Checkpoint::open(&path)?.part("model", 1)?.load_into(&mut model)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a path is taken, or a tensor is quantised.
    pub fn state(&mut self, source: &impl Stateful) -> Result<&mut Self> {
        for (path, entry) in source.state_dict() {
            let (dtype, shape) = (DType::of(&path, &entry)?, entry.shape());
            self.lazy_array(&path, dtype, &shape, move |out| write_entry(&entry, dtype, out))?;
        }
        Ok(self)
    }
}

impl Part<'_> {
    /// Loads the part into a model or an optimiser, on whichever device that is. The extra memory is
    /// the largest tensor plus 16 MiB.
    ///
    /// # Errors
    ///
    /// Lists every missing, unexpected and misshapen path, and changes nothing then. Only a disk that
    /// fails after the file was verified can leave `target` partly loaded.
    pub fn load_into(self, target: &mut impl Stateful) -> Result<()> {
        self.check(target)?;
        // Both are in path order. Consuming the target's lets each old tensor go when it is replaced.
        let (mut pending, mut bytes) = (StateDict::new(), 0);
        for (array, (path, old)) in self.arrays().zip(target.state_dict()) {
            let new = on_device_of(&old, array.to_data()?)
                .map_err(|reason| self.mismatch(format!("`{path}` {reason}")))?;
            drop(old);
            pending.insert(path, new);
            bytes += array.byte_len();
            if bytes >= LOAD_BYTES {
                target
                    .load_partial(&std::mem::take(&mut pending))
                    .map_err(|error| self.mismatch(error))?;
                bytes = 0;
            }
        }
        target.load_partial(&pending).map_err(|error| self.mismatch(error))
    }

    /// Checks that the part fits `target`. To load several parts or none, check them all first.
    ///
    /// # Errors
    ///
    /// Lists every missing, unexpected and misshapen path.
    pub fn check(self, target: &impl Stateful) -> Result<()> {
        let layout = self
            .arrays()
            .map(|array| (array.path(), array.shape().to_vec(), array.dtype().to_burn()));
        target
            .state_dict()
            .compare(layout)
            .into_result()
            .map_err(|mismatch| self.mismatch(mismatch))
    }
}

/// `data` as an entry like `old`: of its dtype, and on its device.
pub(crate) fn on_device_of(old: &Entry, data: TensorData) -> Result<Entry, String> {
    if data.dtype().is_float() != old.dtype().is_float() {
        return Err(format!("is {}, expected {}", data.dtype().name(), old.dtype().name()));
    }
    Ok(match old {
        Entry::Tensor(old) => {
            let tensor = AnyTensor::from_data(data.convert_dtype(old.dtype()), &old.device());
            Entry::Tensor(tensor.map_err(|error| format!("cannot be loaded: {error}"))?)
        }
        Entry::Int(_) => Entry::Int(data.iter().next().unwrap_or_default()),
        Entry::Float(_) => Entry::Float(data.iter().next().unwrap_or_default()),
    })
}

/// Host memory that `fill` writes with bytes as a file holds them.
pub(crate) fn host_data(
    dtype: DType,
    shape: Vec<usize>,
    fill: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<TensorData> {
    let len = shape.iter().product();
    // Typed, so that the bytes are aligned for their elements.
    let mut bytes = match dtype.size() {
        1 => Bytes::from_elems(vec![0u8; len]),
        2 => Bytes::from_elems(vec![0u16; len]),
        4 => Bytes::from_elems(vec![0u32; len]),
        _ => Bytes::from_elems(vec![0u64; len]),
    };
    fill(&mut bytes)?;
    if dtype == DType::Bool {
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    Ok(TensorData::from_bytes(bytes, shape, dtype.to_burn()))
}

impl Array<'_> {
    /// Reads the array into host memory.
    ///
    /// # Errors
    ///
    /// If the disk fails.
    pub fn to_data(self) -> Result<TensorData> {
        host_data(self.dtype(), self.shape().to_vec(), |bytes| self.read_into(bytes))
    }
}

/// A 128-bit xxh3 digest, in hexadecimal, of the paths, dtypes, shapes and values of a state, in path
/// order. Equal digests mean the same bits.
///
/// # Errors
///
/// If a tensor is quantised, or cannot be read.
pub fn digest(source: &impl Stateful) -> Result<String> {
    struct Hasher(Xxh3);
    impl Write for Hasher {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.update(bytes);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut hasher = Hasher(Xxh3::new());
    for (path, entry) in source.state_dict() {
        let dtype = DType::of(&path, &entry)?;
        hasher.0.update(format!("{path} {dtype} {:?}\n", entry.shape()).as_bytes());
        write_entry(&entry, dtype, &mut hasher).map_err(|error| Error::invalid(&path, error))?;
    }
    Ok(format!("{:032x}", hasher.0.digest128()))
}
