//! The names of the parts of a Tuple or a Dict.

use std::fmt;
use std::sync::Arc;

use crate::{Error, Result};

/// Distinct keys in order. A space shares its keys with its samples, so comparing them is cheap.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Keys(Arc<Names>);

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple(if self.is_tuple() { "Tuple" } else { "Dict" }).field(&self.names()).finish()
    }
}

struct Names {
    tuple: bool,
    names: Vec<String>,
    /// Positions in `names`, in the order of the names' code points.
    sorted: Vec<usize>,
    /// The names joined by 0xFF, which UTF-8 never has, so that one comparison covers them all.
    joined: Vec<u8>,
}

impl PartialEq for Names {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.tuple == other.tuple && self.joined == other.joined
    }
}

impl Eq for Names {}

impl Keys {
    /// The keys "0", "1" and so on.
    pub(crate) fn tuple(len: usize) -> Self {
        Self::new(true, (0..len).map(|i| i.to_string()).collect())
    }

    /// Splits entries into keys and values, in the order given unless `sort`.
    pub(crate) fn dict<T>(
        entries: impl IntoIterator<Item = (impl Into<String>, T)>,
        sort: bool,
    ) -> Result<(Self, Vec<T>)> {
        let mut entries: Vec<(String, T)> =
            entries.into_iter().map(|(key, value)| (key.into(), value)).collect();
        if sort {
            entries.sort_by(|a, b| a.0.cmp(&b.0));
        }
        let (names, values) = entries.into_iter().unzip();
        let keys = Self::new(false, names);
        let Names { names, sorted, .. } = &*keys.0;
        match sorted.windows(2).find(|pair| names[pair[0]] == names[pair[1]]) {
            Some(pair) => Err(Error::DuplicateKey { path: names[pair[0]].clone() }),
            None => Ok((keys, values)),
        }
    }

    fn new(tuple: bool, names: Vec<String>) -> Self {
        let mut sorted = Vec::from_iter(0..names.len());
        sorted.sort_by_key(|&i| &names[i]);
        let joined = names.iter().flat_map(|name| name.bytes().chain([0xFF])).collect();
        Self(Arc::new(Names { tuple, names, sorted, joined }))
    }

    #[inline]
    pub(crate) fn names(&self) -> &[String] {
        &self.0.names
    }

    pub(crate) fn is_tuple(&self) -> bool {
        self.0.tuple
    }

    pub(crate) fn kind(&self) -> &'static str {
        if self.is_tuple() { "a Tuple" } else { "a Dict" }
    }

    /// A Dict's positions in the order of their keys, and a Tuple's in their own.
    pub(crate) fn sorted(&self) -> impl Iterator<Item = usize> {
        self.0.sorted.iter().enumerate().map(|(i, &sorted)| if self.0.tuple { i } else { sorted })
    }

    pub(crate) fn position(&self, key: &str) -> Result<usize> {
        let Names { names, sorted, .. } = &*self.0;
        match sorted.binary_search_by(|&i| names[i].as_str().cmp(key)) {
            Ok(found) => Ok(sorted[found]),
            Err(_) => Err(Error::MissingKey { path: key.into(), found: names.clone() }),
        }
    }

    /// Calls `visit` with each key's position here and in `found`, which must have the same keys in
    /// any order. An error gains the key.
    #[inline]
    pub(crate) fn pair(
        &self,
        found: &Self,
        mut visit: impl FnMut(usize, usize) -> Result<()>,
    ) -> Result<()> {
        let same = self == found;
        if !same {
            self.check_same_set(found)?;
        }
        for (i, key) in self.names().iter().enumerate() {
            let j = if same { i } else { found.position(key)? };
            visit(i, j).map_err(|error| error.at(key))?;
        }
        Ok(())
    }

    #[cold]
    fn check_same_set(&self, found: &Self) -> Result<()> {
        if self.is_tuple() != found.is_tuple() {
            return Err(Error::Nesting { expected: self.kind(), found: found.kind() });
        }
        self.names().iter().try_for_each(|key| found.position(key).map(drop))?;
        found.names().iter().try_for_each(|key| self.admit(key))
    }

    /// Refuses a key that is not one of these.
    pub(crate) fn admit(&self, key: &str) -> Result<()> {
        let extra = |_| Error::ExtraKey { path: key.into(), expected: self.names().to_vec() };
        self.position(key).map(drop).map_err(extra)
    }
}
