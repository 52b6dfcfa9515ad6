//! Tensors and numbers by dotted path: where models, optimisers and checkpoints meet.

use std::collections::{BTreeMap, BTreeSet, HashMap, btree_map};

use burn::module::Module;
use burn::tensor::DType;

use crate::tensor::{Kind, describe};
use crate::{AnyTensor, Mismatch, Result, Role, walk};

/// One value of a [`StateDict`].
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly every entry is a tensor")]
pub enum Entry {
    /// A tensor, on its device.
    Tensor(AnyTensor),
    /// A whole number, on the host.
    Int(i64),
    /// A real number, on the host.
    Float(f64),
}

impl Entry {
    /// The tensor, if this is one.
    pub fn as_tensor(&self) -> Option<&AnyTensor> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The dimensions. A number has none.
    pub fn shape(&self) -> Vec<usize> {
        self.as_tensor().map_or_else(Vec::new, |tensor| tensor.shape().to_vec())
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        match self {
            Self::Tensor(tensor) => tensor.dtype(),
            Self::Int(_) => DType::I64,
            Self::Float(_) => DType::F64,
        }
    }
}

/// Tensors and numbers by dotted path, in path order. Its tensors share their data with their source.
#[derive(Clone, Debug, Default)]
pub struct StateDict(BTreeMap<String, Entry>);

impl StateDict {
    /// An empty one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an entry, and returns the one that it replaces.
    pub fn insert(&mut self, path: impl Into<String>, entry: Entry) -> Option<Entry> {
        self.0.insert(path.into(), entry)
    }

    /// The entry at `path`.
    pub fn get(&self, path: &str) -> Option<&Entry> {
        self.0.get(path)
    }

    /// The entries, in path order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.0.iter().map(|(path, entry)| (path.as_str(), entry))
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The entries under `prefix`, without it. Whole segments match: `actor` takes `actor.w` and
    /// leaves `actor_critic.w`.
    #[must_use]
    pub fn subtree(&self, prefix: &str) -> Self {
        let inner = |(path, entry): (&str, &Entry)| {
            Some((path.strip_prefix(prefix)?.strip_prefix('.')?.to_owned(), entry.clone()))
        };
        self.iter().filter_map(inner).collect()
    }

    /// How entries of the `given` paths, shapes and dtypes differ from these. Dtypes fit if both are
    /// floats, integers or booleans: the precision is converted on loading.
    #[doc(hidden)]
    pub fn compare<'a>(
        &self,
        given: impl IntoIterator<Item = (&'a str, Vec<usize>, DType)>,
    ) -> Mismatch {
        let mut mismatch = Mismatch::default();
        let mut missing: BTreeSet<&str> = self.0.keys().map(String::as_str).collect();
        for (path, shape, dtype) in given {
            missing.remove(path);
            match self.get(path) {
                None => mismatch.unexpected.push(path.to_owned()),
                Some(own) if own.shape() == shape && Kind::of(own.dtype()) == Kind::of(dtype) => {}
                Some(own) => mismatch.add_misshapen(
                    path,
                    describe(&own.shape(), own.dtype()),
                    describe(&shape, dtype),
                ),
            }
        }
        Mismatch { missing: missing.into_iter().map(str::to_owned).collect(), ..mismatch }
    }

    fn layout(&self) -> impl Iterator<Item = (&str, Vec<usize>, DType)> {
        self.iter().map(|(path, entry)| (path, entry.shape(), entry.dtype()))
    }

    /// Checks that `given` has the same paths, shapes and kinds.
    ///
    /// # Errors
    ///
    /// Lists every missing, unexpected and misshapen path.
    pub fn check(&self, given: &Self) -> Result<(), Mismatch> {
        self.compare(given.layout()).into_result()
    }

    /// Checks that each of `given`'s entries fits one here, as [`Stateful::load_partial`] must.
    ///
    /// # Errors
    ///
    /// Lists every unexpected and misshapen path.
    pub fn check_partial(&self, given: &Self) -> Result<(), Mismatch> {
        Mismatch { missing: Vec::new(), ..self.compare(given.layout()) }.into_result()
    }
}

impl FromIterator<(String, Entry)> for StateDict {
    fn from_iter<I: IntoIterator<Item = (String, Entry)>>(entries: I) -> Self {
        Self(entries.into_iter().collect())
    }
}

impl IntoIterator for StateDict {
    type Item = (String, Entry);
    type IntoIter = btree_map::IntoIter<String, Entry>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

/// Something whose state is a [`StateDict`]: every Burn module, and Stoke's optimiser.
pub trait Stateful {
    /// The current state. Its paths and shapes never change over the value's life.
    fn state_dict(&self) -> StateDict;

    /// Sets the entries that `state` has, each on the device and in the precision of the one that
    /// it replaces, and leaves the rest.
    ///
    /// # Errors
    ///
    /// Lists every unexpected and misshapen path. Nothing is changed then.
    fn load_partial(&mut self, state: &StateDict) -> Result<()>;

    /// Sets the whole state.
    ///
    /// # Errors
    ///
    /// Lists every missing, unexpected and misshapen path. Nothing is changed then.
    fn load_state_dict(&mut self, state: &StateDict) -> Result<()> {
        self.state_dict().check(state)?;
        self.load_partial(state)
    }

    /// The numbers that steer it and are no part of its state, such as an optimiser's betas. An import compares them
    /// with its file's.
    fn fixed_settings(&self) -> StateDict {
        StateDict::new()
    }
}

/// A module's state is its parameters and buffers. Tied weights appear under each of their paths,
/// and stay tied on loading, where the first of those paths that is given decides their value.
impl<M: Module> Stateful for M {
    fn state_dict(&self) -> StateDict {
        let mut state = StateDict::new();
        // `valid` brings running statistics up to date; a plain visit sees them one update late.
        walk::visit(&self.valid(), |leaf, held| {
            state.insert(leaf.place.path(), Entry::Tensor(held.value()));
        });
        state
    }

    fn load_partial(&mut self, state: &StateDict) -> Result<()> {
        self.state_dict().check_partial(state)?;
        let given = |leaf: walk::Leaf| state.get(leaf.place.path())?.as_tensor();
        let mut by_id = HashMap::new();
        walk::visit(self, |leaf, _| {
            if let (Role::Trainable, Some(tensor)) = (leaf.role, given(leaf)) {
                by_id.entry(leaf.id).or_insert(tensor);
            }
        });
        let select = |leaf: walk::Leaf| {
            if leaf.role == Role::Trainable { by_id.get(&leaf.id).copied() } else { given(leaf) }
        };
        *self = walk::map(self.clone(), select, |new, old| new.clone().like(&old));
        Ok(())
    }
}
