use crate::array::Array;
use crate::keys::Keys;
use crate::tree::Node;
use crate::values::{Values, typed};
use crate::walk::nested;
use crate::{DType, Element, Result, Space};

/// One observation or action: typed elements in row-major order, and their shape. A
/// nested sample is a Tuple or a Dict of samples, and only its leaves have elements.
///
/// As in Gymnasium, a sample of a [`Discrete`](crate::Discrete) space is one `i64` with the empty
/// shape. Writing to a sample never changes its shape or type, and never allocates.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample(pub(crate) Node<Self>);

nested!(Sample);

impl Sample {
    /// Creates a sample of `shape`, which `values` must fill exactly.
    pub fn new<T: Element>(values: &[T], shape: &[usize]) -> Result<Self> {
        Array::new(1, shape, T::wrap(values.to_vec())).map(Node::Leaf).map(Self)
    }

    /// Creates a sample of one dimension.
    pub fn vector<T: Element>(values: &[T]) -> Self {
        Self::leaf(&[values.len()], T::wrap(values.to_vec()))
    }

    /// Creates a sample of a discrete space.
    pub fn discrete(value: i64) -> Self {
        Self::leaf(&[], Values::I64(vec![value]))
    }

    /// `values` must fill `shape`.
    pub(crate) fn leaf(shape: &[usize], values: Values) -> Self {
        let width = shape.iter().product();
        Self(Node::Leaf(Array { rows: 1, shape: shape.to_vec(), width, values }))
    }

    /// Creates a Tuple of one or more samples, at most [`Space::MAX_DEPTH`] deep.
    pub fn tuple(parts: impl IntoIterator<Item = Self>) -> Result<Self> {
        let parts = Vec::from_iter(parts);
        Node::branch(Keys::tuple(parts.len()), parts).map(Self)
    }

    /// Creates a Dict of one or more samples with distinct keys, at most [`Space::MAX_DEPTH`] deep.
    ///
    /// The keys are sorted. Spaces and batches find a sample's parts by key, so it also suits an
    /// [ordered](Space::ordered_dict) space.
    pub fn dict(entries: impl IntoIterator<Item = (impl Into<String>, Self)>) -> Result<Self> {
        let (keys, parts) = Keys::dict(entries, true)?;
        Node::branch(keys, parts).map(Self)
    }

    /// Creates a buffer for samples of `space`. It holds zeros, which the space may not contain.
    pub fn zeros(space: &Space) -> Self {
        space.zeros(1)
    }

    /// The type of the elements; for a nested sample, that of its first leaf.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// The dimensions; none for a scalar. For a nested sample, those of its first leaf.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    /// The value of a discrete sample.
    #[inline]
    pub fn as_discrete(&self) -> Result<i64> {
        Ok(self.0.leaf()?.view(&[])?[0])
    }

    /// The elements, if they are of type `T`.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.0.leaf()?.values.as_slice()
    }

    /// The elements to write, if they are of type `T`.
    #[inline]
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.0.leaf_mut()?.values.as_mut_slice()
    }

    /// Overwrites the elements with as many of the same type.
    #[inline]
    pub fn set<T: Element>(&mut self, values: &[T]) -> Result<()> {
        self.0.leaf_mut()?.set(values)
    }
}
