use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::array::{Array, SavedArray};
use crate::values::typed;
use crate::{DType, Element, Sample, Space, SpaceError};

/// Samples of one shape and type, stored end to end in their own type: images stay `u8`.
///
/// Like a `Vec`, a batch keeps its memory when it is cleared, so refilling it does not allocate.
/// Writes check shape and type; [`Space::check_batch`] checks bounds.
///
/// ```
/// use stoke_spaces::{Batch, Sample, Space};
///
/// let space = Space::uniform_box(0_u8, 255, &[2])?;
/// let mut batch = Batch::zeros(&space, 2);
/// batch.write_row(1, &Sample::vector(&[3_u8, 4]))?;
/// batch.push(&Sample::vector(&[5_u8, 6]))?;
/// assert_eq!(batch.select([2, 1])?.as_slice::<u8>()?, [5, 6, 3, 4]);
/// # Ok::<(), stoke_spaces::SpaceError>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Batch(pub(crate) Array);

impl Batch {
    /// Creates an empty batch for samples of `space`.
    pub fn new(space: &Space) -> Self {
        Self::zeros(space, 0)
    }

    /// Creates `len` rows of zeros, which the space may not contain.
    pub fn zeros(space: &Space, len: usize) -> Self {
        Self(space.zeros(len))
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.0.rows
    }

    /// Whether there are no rows.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.0.values.dtype()
    }

    /// The shape of one row.
    pub fn row_shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// The elements of all rows, if they are of type `T`. Discrete values are `i64`.
    #[inline]
    pub fn as_slice<T: Element>(&self) -> Result<&[T], SpaceError> {
        self.0.values.as_slice()
    }

    /// The elements of all rows to write, if they are of type `T`.
    #[inline]
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T], SpaceError> {
        self.0.values.as_mut_slice()
    }

    /// Overwrites the elements of all rows with as many of the same type.
    #[inline]
    pub fn set<T: Element>(&mut self, values: &[T]) -> Result<(), SpaceError> {
        self.0.set(values)
    }

    /// The elements of one row, if they are of type `T`.
    #[inline]
    pub fn row<T: Element>(&self, row: usize) -> Result<&[T], SpaceError> {
        Ok(&self.as_slice()?[self.0.span(row)?])
    }

    /// Copies a row into a sample of the same shape and type.
    #[inline]
    pub fn read_row(&self, row: usize, out: &mut Sample) -> Result<(), SpaceError> {
        out.0.copy_row(0, &self.0, row)
    }

    /// Overwrites a row with a sample of the same shape and type.
    #[inline]
    pub fn write_row(&mut self, row: usize, sample: &Sample) -> Result<(), SpaceError> {
        self.0.copy_row(row, &sample.0, 0)
    }

    /// Appends one row.
    #[inline]
    pub fn push(&mut self, sample: &Sample) -> Result<(), SpaceError> {
        self.0.append(&sample.0)
    }

    /// Appends all rows of `source`.
    #[inline]
    pub fn append(&mut self, source: &Self) -> Result<(), SpaceError> {
        self.0.append(&source.0)
    }

    /// Appends the given rows of `source`, in the given order.
    pub fn append_rows(
        &mut self,
        source: &Self,
        rows: impl IntoIterator<Item = usize>,
    ) -> Result<(), SpaceError> {
        self.0.append_rows(&source.0, rows.into_iter())
    }

    /// Copies the given rows to a new batch. [`append_rows`](Self::append_rows) reuses one.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Result<Self, SpaceError> {
        let mut selected = Self(Array::zeros(0, self.row_shape(), self.dtype()));
        selected.append_rows(self, rows)?;
        Ok(selected)
    }

    /// Makes room for `rows` more rows.
    pub fn reserve(&mut self, rows: usize) {
        typed!(&mut self.0.values, vec => vec.reserve(rows.saturating_mul(self.0.width)));
    }

    /// Removes all rows and keeps the memory.
    #[inline]
    pub fn clear(&mut self) {
        self.0.truncate(0);
    }
}

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let shape = [&[self.len()], self.row_shape()].concat();
        SavedArray::new(shape, &self.0.values).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let saved = SavedArray::deserialize(deserializer)?;
        let Some((&rows, shape)) = saved.shape.split_first() else {
            return Err(de::Error::custom("a batch's shape must start with its length"));
        };
        saved.to_array(rows, shape).map(Self).map_err(de::Error::custom)
    }
}
