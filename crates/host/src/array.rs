//! Values in host memory, shared with the tensors that they came from or go to.

use std::ops::Range;
use std::sync::Arc;

use burn::tensor::{Bytes, Shape};

use crate::access::SharedSlice;

/// The `f32`s of a tensor in row-major order. A clone shares them, and allocates nothing.
#[derive(Clone, Debug)]
pub struct Array {
    pub(crate) values: SharedSlice,
    /// Where the values start in their storage.
    pub(crate) start: usize,
    pub(crate) shape: Shape,
}

impl Array {
    pub(crate) fn new(storage: Arc<Bytes>, range: Range<usize>, shape: Shape) -> Self {
        Self { start: range.start, values: SharedSlice::new(storage, range), shape }
    }

    /// Takes over `values`, which fill `shape`.
    pub fn from_vec(values: Vec<f32>, shape: impl Into<Shape>) -> Self {
        let (shape, len) = (shape.into(), values.len());
        assert_eq!(len, shape.num_elements(), "the values do not fill {shape:?}");
        Self::new(Arc::new(Bytes::from_elems(values)), 0..len, shape)
    }

    /// The elements.
    #[inline]
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The length of each dimension.
    pub fn dims(&self) -> &[usize] {
        &self.shape
    }

    /// The elements from `start` on that fill `shape`.
    #[must_use]
    pub fn part(&self, start: usize, shape: Shape) -> Self {
        let values = self.values.part(start..start + shape.num_elements());
        Self { values, start: self.start + start, shape }
    }
}
