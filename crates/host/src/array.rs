//! Values in host memory, shared with the tensors that they came from or go to.

use std::sync::Arc;

use burn::tensor::{Bytes, Shape};

/// The `f32`s of a tensor in row-major order. A clone shares them, and allocates nothing.
#[derive(Clone, Debug)]
pub struct Array {
    pub(crate) storage: Arc<Bytes>,
    pub(crate) start: usize,
    pub(crate) shape: Shape,
}

impl Array {
    /// Takes over `values`, which fill `shape`.
    pub fn from_vec(values: Vec<f32>, shape: impl Into<Shape>) -> Self {
        let shape = shape.into();
        assert_eq!(values.len(), shape.num_elements(), "the values do not fill {shape:?}");
        Self { storage: Arc::new(Bytes::from_elems(values)), start: 0, shape }
    }

    /// The elements.
    pub fn values(&self) -> &[f32] {
        match self.shape.num_elements() {
            // An empty view may start past the end of its storage.
            0 => &[],
            len => &bytemuck::cast_slice(&self.storage)[self.start..][..len],
        }
    }

    /// The length of each dimension.
    pub fn dims(&self) -> &[usize] {
        &self.shape
    }

    /// The elements from `start` on that fill `shape`.
    #[must_use]
    pub fn part(&self, start: usize, shape: Shape) -> Self {
        assert!(start + shape.num_elements() <= self.shape.num_elements());
        Self { storage: Arc::clone(&self.storage), start: self.start + start, shape }
    }
}
