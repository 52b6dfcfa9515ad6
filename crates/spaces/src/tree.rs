//! The nesting that samples and batches share.

use crate::array::Array;
use crate::keys::Keys;
use crate::{DType, Error, Result, Space};

const LEAF: &str = "an array";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Node<T> {
    Leaf(Array),
    /// A value for each key. Only the stack of no samples has no keys.
    Branch(Keys, Vec<T>),
}

/// A sample or a batch.
pub(crate) trait Tree: Sized {
    fn wrap(node: Node<Self>) -> Self;
    fn node(&self) -> &Node<Self>;
    fn node_mut(&mut self) -> &mut Node<Self>;
}

/// Checks the number of parts and the depth of a new Tuple or Dict, given its parts' depths.
pub(crate) fn check_parts(depths: impl Iterator<Item = usize>) -> Result<()> {
    match depths.max() {
        None => Err(Error::NoParts),
        Some(Space::MAX_DEPTH..) => Err(Error::TooDeep),
        Some(_) => Ok(()),
    }
}

impl<T: Tree> Node<T> {
    pub(crate) fn branch(keys: Keys, parts: Vec<T>) -> Result<Self> {
        check_parts(parts.iter().map(|part| part.node().depth()))?;
        if parts.iter().any(|part| part.node().is_blank()) {
            return Err(Error::NoParts);
        }
        Ok(Self::Branch(keys, parts))
    }

    fn depth(&self) -> usize {
        self.parts().iter().map(|part| part.node().depth() + 1).max().unwrap_or(0)
    }

    pub(crate) fn keys(&self) -> &[String] {
        match self {
            Self::Leaf(_) => &[],
            Self::Branch(keys, _) => keys.names(),
        }
    }

    #[inline]
    pub(crate) fn parts(&self) -> &[T] {
        match self {
            Self::Leaf(_) => &[],
            Self::Branch(_, parts) => parts,
        }
    }

    /// Whether this is the stack of no samples, which has no layout.
    #[inline]
    pub(crate) fn is_blank(&self) -> bool {
        matches!(self, Self::Branch(_, parts) if parts.is_empty())
    }

    #[inline]
    pub(crate) fn leaf(&self) -> Result<&Array> {
        match self {
            Self::Leaf(array) => Ok(array),
            Self::Branch(keys, _) => Err(not_a_leaf(keys)),
        }
    }

    #[inline]
    pub(crate) fn leaf_mut(&mut self) -> Result<&mut Array> {
        match self {
            Self::Leaf(array) => Ok(array),
            Self::Branch(keys, _) => Err(not_a_leaf(keys)),
        }
    }

    /// The keys and parts, where a branch like `expected` is needed.
    #[inline]
    pub(crate) fn split(&self, expected: &Keys) -> Result<(&Keys, &[T])> {
        match self {
            Self::Leaf(_) => Err(not_a_branch(expected)),
            Self::Branch(keys, parts) => Ok((keys, parts)),
        }
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<&Array> {
        let mut node = self;
        loop {
            match node {
                Self::Leaf(array) => return Some(array),
                Self::Branch(_, parts) => node = parts.first()?.node(),
            }
        }
    }

    #[inline]
    pub(crate) fn rows(&self) -> usize {
        self.first().map_or(0, |array| array.rows)
    }

    pub(crate) fn dtype(&self) -> DType {
        self.first().map_or(DType::F32, |array| array.values.dtype())
    }

    #[inline]
    pub(crate) fn shape(&self) -> &[usize] {
        self.first().map_or(&[], |array| &array.shape)
    }

    pub(crate) fn get(&self, key: &str) -> Result<&T> {
        match self {
            Self::Leaf(_) => Err(no_keys(key)),
            Self::Branch(keys, parts) => Ok(&parts[keys.position(key)?]),
        }
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Result<&mut T> {
        match self {
            Self::Leaf(_) => Err(no_keys(key)),
            Self::Branch(keys, parts) => Ok(&mut parts[keys.position(key)?]),
        }
    }

    /// A tree with the same keys, and leaves made from this one's.
    pub(crate) fn map<U: Tree>(&self, make: &impl Fn(&Array) -> Array) -> U {
        U::wrap(match self {
            Self::Leaf(array) => Node::Leaf(make(array)),
            Self::Branch(keys, parts) => {
                Node::Branch(keys.clone(), parts.iter().map(|part| part.node().map(make)).collect())
            }
        })
    }

    #[inline]
    pub(crate) fn for_each_mut(&mut self, visit: &impl Fn(&mut Array)) {
        match self {
            Self::Leaf(array) => visit(array),
            Self::Branch(_, parts) => {
                parts.iter_mut().for_each(|part| part.node_mut().for_each_mut(visit));
            }
        }
    }

    /// Checks that every leaf has `rows` rows.
    pub(crate) fn check_rows(&self, rows: usize) -> Result<()> {
        match self {
            Self::Leaf(array) => array.check_rows(rows),
            Self::Branch(keys, parts) => keys.pair(keys, |i, _| parts[i].node().check_rows(rows)),
        }
    }

    /// Visits each leaf with the one that has its path in `source`.
    #[inline]
    pub(crate) fn zip<U: Tree>(
        &mut self,
        source: &Node<U>,
        visit: &mut impl FnMut(&mut Array, &Array) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Leaf(array) => visit(array, source.leaf()?),
            Self::Branch(keys, parts) => zip_parts(keys, parts, source, visit),
        }
    }

    /// Like [`zip`](Self::zip), but writes to no leaf unless all of them fit.
    pub(crate) fn write<U: Tree>(
        &mut self,
        source: &Node<U>,
        mut write: impl FnMut(&mut Array, &Array) -> Result<()>,
    ) -> Result<()> {
        self.check_like(source)?;
        self.zip(source, &mut write)
    }

    /// Checks that `source` has the same keys, shapes and types, and that neither tree is ragged.
    pub(crate) fn check_like<U: Tree>(&mut self, source: &Node<U>) -> Result<()> {
        let rows = (self.rows(), source.rows());
        self.zip(source, &mut |to, from| {
            from.check_layout(&to.shape, to.values.dtype())?;
            to.check_rows(rows.0)?;
            from.check_rows(rows.1)
        })
    }
}

fn zip_parts<T: Tree, U: Tree>(
    keys: &Keys,
    parts: &mut [T],
    source: &Node<U>,
    visit: &mut impl FnMut(&mut Array, &Array) -> Result<()>,
) -> Result<()> {
    let (found, sources) = source.split(keys)?;
    keys.pair(found, |i, j| parts[i].node_mut().zip(sources[j].node(), visit))
}

#[cold]
fn not_a_leaf(found: &Keys) -> Error {
    Error::Nesting { expected: LEAF, found: found.kind() }
}

#[cold]
fn not_a_branch(expected: &Keys) -> Error {
    Error::Nesting { expected: expected.kind(), found: LEAF }
}

fn no_keys(key: &str) -> Error {
    Error::MissingKey { path: key.into(), found: Vec::new() }
}
