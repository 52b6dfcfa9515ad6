//! Spaces made of other spaces.

use std::fmt;

use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::keys::Keys;
use crate::tree::{Node, Tree, check_parts};
use crate::{Error, Result, Space};

/// What a Tuple and a Dict have alike.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Composite {
    pub(crate) keys: Keys,
    pub(crate) spaces: Vec<Space>,
    /// Where each part's features start, and then where the last one's end.
    pub(crate) offsets: Vec<usize>,
    depth: usize,
}

impl Composite {
    fn new(keys: Keys, spaces: Vec<Space>) -> Result<Self> {
        let depths = spaces.iter().map(|space| space.composite().map_or(0, |inner| inner.depth));
        check_parts(depths.clone())?;
        let depth = depths.max().unwrap_or(0) + 1;
        let mut offsets = vec![0];
        for (i, space) in spaces.iter().enumerate() {
            let (end, max) = (offsets[i] + space.flat_size(), Space::MAX_FLAT_SIZE);
            if end > max {
                let (kind, key) = (keys.kind(), &keys.names()[i]);
                let problem =
                    format!("{kind} has more than {max} features, counting up to `{key}`");
                return Err(Error::InvalidSpace(problem));
            }
            offsets.push(end);
        }
        Ok(Self { keys, spaces, offsets, depth })
    }

    #[inline]
    pub(crate) fn flat_size(&self) -> usize {
        self.offsets[self.spaces.len()]
    }

    pub(crate) fn entries(&self) -> impl ExactSizeIterator<Item = (&str, &Space)> {
        self.keys.names().iter().map(String::as_str).zip(&self.spaces)
    }

    /// Builds a value from one for each part.
    pub(crate) fn build<T: Tree>(&self, make: impl FnMut(&Space) -> T) -> T {
        T::wrap(Node::Branch(self.keys.clone(), self.spaces.iter().map(make).collect()))
    }

    /// Builds a value from one for each part's position. An error gains the key.
    pub(crate) fn try_build<T: Tree>(&self, mut make: impl FnMut(usize) -> Result<T>) -> Result<T> {
        let keys = self.keys.names().iter().enumerate();
        let parts = keys.map(|(i, key)| make(i).map_err(|error| error.at(key)));
        Ok(T::wrap(Node::Branch(self.keys.clone(), parts.collect::<Result<_, _>>()?)))
    }

    /// Visits each part's position, with the part of `node` that has its key.
    pub(crate) fn zip<T: Tree>(
        &self,
        node: &Node<T>,
        mut visit: impl FnMut(usize, &Node<T>) -> Result<()>,
    ) -> Result<()> {
        let (keys, parts) = node.split(&self.keys)?;
        self.keys.pair(keys, |i, j| visit(i, parts[j].node()))
    }
}

/// A sequence of spaces: Gymnasium's `Tuple`. [`Space::tuple`] creates one.
#[derive(Clone, Debug, PartialEq)]
pub struct TupleSpace(pub(crate) Composite);

impl TupleSpace {
    pub(crate) fn new(spaces: Vec<Space>) -> Result<Self> {
        Composite::new(Keys::tuple(spaces.len()), spaces).map(Self)
    }

    /// The parts, in order.
    pub fn spaces(&self) -> &[Space] {
        &self.0.spaces
    }
}

/// Spaces by name: Gymnasium's `Dict`. [`Space::dict`] and [`Space::ordered_dict`] create one.
///
/// Dicts whose keys are in different orders encode differently, so they are not equal.
#[derive(Clone, Debug, PartialEq)]
pub struct DictSpace(pub(crate) Composite);

impl DictSpace {
    pub(crate) fn new(
        entries: impl IntoIterator<Item = (impl Into<String>, Space)>,
        sort: bool,
    ) -> Result<Self> {
        let (keys, spaces) = Keys::dict(entries, sort)?;
        Composite::new(keys, spaces).map(Self)
    }

    /// The keys and their spaces, in encoding order.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&str, &Space)> {
        self.0.entries()
    }

    /// The space under `key`.
    pub fn get(&self, key: &str) -> Result<&Space> {
        Ok(&self.0.spaces[self.0.keys.position(key)?])
    }
}

impl fmt::Display for TupleSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (i, space) in self.spaces().iter().enumerate() {
            write!(f, "{}{space}", if i == 0 { "Tuple(" } else { ", " })?;
        }
        f.write_str(")")
    }
}

impl fmt::Display for DictSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (i, (key, space)) in self.entries().enumerate() {
            write!(f, "{}{key:?}: {space}", if i == 0 { "Dict(" } else { ", " })?;
        }
        f.write_str(")")
    }
}

/// A Dict's parts are a list of pairs, because not every format keeps the order of a map.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved<T> {
    spaces: Vec<T>,
}

fn write<S: Serializer>(spaces: &[impl Serialize], serializer: S) -> Result<S::Ok, S::Error> {
    let mut saved = serializer.serialize_struct("Saved", 1)?;
    saved.serialize_field("spaces", spaces)?;
    saved.end()
}

impl Serialize for TupleSpace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        write(self.spaces(), serializer)
    }
}

impl<'de> Deserialize<'de> for TupleSpace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Saved::deserialize(deserializer)?.spaces).map_err(de::Error::custom)
    }
}

impl Serialize for DictSpace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        write(&Vec::from_iter(self.entries()), serializer)
    }
}

impl<'de> Deserialize<'de> for DictSpace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let saved = Saved::<(String, Space)>::deserialize(deserializer)?;
        Self::new(saved.spaces, false).map_err(de::Error::custom)
    }
}
