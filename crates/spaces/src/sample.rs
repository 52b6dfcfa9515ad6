use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::array::{Array, SavedArray};
use crate::values::Values;
use crate::{DType, Element, Space, SpaceError};

/// One observation or action: typed elements in row-major order, and their shape.
///
/// As in Gymnasium, a sample of a [`Discrete`](crate::Discrete) space is one `i64` with the empty
/// shape. Writing to a sample never changes its shape or type, and never allocates.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample(pub(crate) Array);

impl Sample {
    /// Creates a sample of `shape`, which `values` must fill exactly.
    pub fn new<T: Element>(values: &[T], shape: &[usize]) -> Result<Self, SpaceError> {
        Array::new(1, shape, T::wrap(values.to_vec())).map(Self)
    }

    /// Creates a sample of one dimension.
    pub fn vector<T: Element>(values: &[T]) -> Self {
        let width = values.len();
        Self(Array { rows: 1, shape: vec![width], width, values: T::wrap(values.to_vec()) })
    }

    /// Creates a sample of a discrete space.
    pub fn discrete(value: i64) -> Self {
        Self(Array { rows: 1, shape: Vec::new(), width: 1, values: Values::I64(vec![value]) })
    }

    /// Creates a buffer for samples of `space`. It holds zeros, which the space may not contain.
    pub fn zeros(space: &Space) -> Self {
        Self(space.zeros(1))
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.0.values.dtype()
    }

    /// The dimensions; none for a scalar.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// The value of a discrete sample.
    #[inline]
    pub fn as_discrete(&self) -> Result<i64, SpaceError> {
        Ok(self.0.view(&[])?[0])
    }

    /// The elements, if they are of type `T`.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> Result<&[T], SpaceError> {
        self.0.values.as_slice()
    }

    /// The elements to write, if they are of type `T`.
    #[inline]
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T], SpaceError> {
        self.0.values.as_mut_slice()
    }

    /// Overwrites the elements with as many of the same type.
    #[inline]
    pub fn set<T: Element>(&mut self, values: &[T]) -> Result<(), SpaceError> {
        self.0.set(values)
    }
}

impl Serialize for Sample {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SavedArray::new(self.0.shape.clone(), &self.0.values).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Sample {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let saved = SavedArray::deserialize(deserializer)?;
        saved.to_array(1, &saved.shape).map(Self).map_err(de::Error::custom)
    }
}
