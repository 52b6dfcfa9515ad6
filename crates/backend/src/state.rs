//! Tensors and numbers by dotted path: where models, optimisers and checkpoints meet.

use std::collections::{BTreeMap, HashMap, btree_map};

use burn::module::Module;

use crate::tensor::Kind;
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

    /// Tensors fit if they are of one shape and kind; the precision is converted on loading.
    fn fits(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Tensor(a), Self::Tensor(b)) => {
                a.shape() == b.shape() && Kind::of(a.dtype()) == Kind::of(b.dtype())
            }
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    fn describe(&self) -> String {
        match self {
            Self::Tensor(tensor) => tensor.describe(),
            Self::Int(_) => "a whole number".to_owned(),
            Self::Float(_) => "a real number".to_owned(),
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

    /// How `given` differs from this one in its paths, shapes and kinds.
    pub fn compare(&self, given: &Self) -> Mismatch {
        let mut mismatch = Mismatch::default();
        for (path, entry) in given.iter() {
            match self.get(path) {
                None => mismatch.unexpected.push(path.to_owned()),
                Some(own) if !own.fits(entry) => {
                    mismatch.misshapen.push([path.to_owned(), own.describe(), entry.describe()])
                }
                Some(_) => {}
            }
        }
        mismatch.missing.extend(self.0.keys().filter(|path| !given.0.contains_key(*path)).cloned());
        mismatch
    }

    /// Checks that each of `given`'s entries fits one here, as [`Stateful::load_partial`] must.
    ///
    /// # Errors
    ///
    /// Lists every unexpected and misshapen path.
    pub fn check_partial(&self, given: &Self) -> Result<(), Mismatch> {
        Mismatch { missing: Vec::new(), ..self.compare(given) }.into_result()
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
        self.state_dict().compare(state).into_result()?;
        self.load_partial(state)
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
