//! The storage behind samples and batches.

use std::fmt;

use crate::values::{Values, typed};
use crate::{BoxSpace, DType, Element, Error, Result, Space};

/// The number of elements in `shape`, or `None` on overflow.
pub(crate) fn element_count(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1_usize, |count, &dim| count.checked_mul(dim))
}

/// The number of elements in the shape of a space, if it is within the limits.
pub(crate) fn checked_size(kind: &str, shape: &[usize]) -> Result<usize> {
    let (rank, max_rank, max) = (shape.len(), BoxSpace::MAX_RANK, Space::MAX_FLAT_SIZE);
    let problem = match element_count(shape) {
        _ if rank > max_rank => format!("a {kind} has at most {max_rank} dimensions, not {rank}"),
        Some(size) if size <= max => return Ok(size),
        _ => format!("shape {shape:?} has more than {max} elements"),
    };
    Err(Error::InvalidSpace(problem))
}

/// Writes a list, or the start of a long one.
pub(crate) fn write_list(f: &mut fmt::Formatter<'_>, list: &[impl fmt::Debug]) -> fmt::Result {
    const SHOWN: usize = 8;
    if list.len() <= SHOWN {
        write!(f, "{list:?}")
    } else {
        f.debug_list().entries(&list[..SHOWN]).finish_non_exhaustive()
    }
}

/// Rows of one shape and type, end to end. A sample is an array of one row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Array {
    pub(crate) rows: usize,
    /// The shape of one row.
    pub(crate) shape: Vec<usize>,
    /// The elements in one row.
    pub(crate) width: usize,
    pub(crate) values: Values,
}

impl Array {
    pub(crate) fn new(rows: usize, shape: &[usize], values: Values) -> Result<Self> {
        let found = typed!(&values, vec => vec.len());
        match element_count(shape) {
            Some(width) if width.checked_mul(rows) == Some(found) => {
                Ok(Self { rows, shape: shape.to_vec(), width, values })
            }
            _ => Err(length_error(rows, shape, found)),
        }
    }

    /// `shape` is that of a space or an array, whose element count cannot overflow.
    pub(crate) fn zeros(rows: usize, shape: &[usize], dtype: DType) -> Self {
        let width: usize = shape.iter().product();
        let values = Values::zeros(dtype, width.saturating_mul(rows));
        Self { rows, shape: shape.to_vec(), width, values }
    }

    #[inline]
    pub(crate) fn check_shape(&self, expected: &[usize]) -> Result<()> {
        // Shapes are so short that a loop beats the `memcmp` call of `==`.
        if self.shape.iter().eq(expected) { Ok(()) } else { Err(self.shape_error(expected)) }
    }

    #[inline]
    pub(crate) fn check_layout(&self, shape: &[usize], expected: DType) -> Result<()> {
        self.check_shape(shape)?;
        let found = self.values.dtype();
        if found == expected { Ok(()) } else { Err(Error::DType { expected, found }) }
    }

    #[inline]
    pub(crate) fn check_rows(&self, expected: usize) -> Result<()> {
        let found = self.rows;
        if found == expected { Ok(()) } else { Err(Error::Rows { expected, found }) }
    }

    /// Zeros of the same shape and type.
    pub(crate) fn zeros_like(&self, rows: usize) -> Self {
        Self::zeros(rows, &self.shape, self.values.dtype())
    }

    #[cold]
    fn shape_error(&self, expected: &[usize]) -> Error {
        Error::Shape { expected: expected.to_vec(), found: self.shape.clone() }
    }

    /// The elements, if rows have the given shape and type.
    #[inline]
    pub(crate) fn view<T: Element>(&self, shape: &[usize]) -> Result<&[T]> {
        self.check_shape(shape)?;
        self.values.as_slice()
    }

    /// Where `row` lies among the elements.
    #[inline]
    pub(crate) fn span(&self, row: usize) -> Result<std::ops::Range<usize>> {
        if row < self.rows {
            Ok(row * self.width..(row + 1) * self.width)
        } else {
            Err(Error::NoSuchRow { row, len: self.rows })
        }
    }

    #[inline]
    pub(crate) fn set<T: Element>(&mut self, source: &[T]) -> Result<()> {
        let values = self.values.as_mut_slice()?;
        if values.len() != source.len() {
            return Err(length_error(self.rows, &self.shape, source.len()));
        }
        values.copy_from_slice(source);
        Ok(())
    }

    #[inline]
    pub(crate) fn copy_row(&mut self, to: usize, source: &Self, from: usize) -> Result<()> {
        let (to, from) = (self.span(to)?, source.span(from)?);
        typed!(&mut self.values, vec => {
            let row = &source.view(&self.shape)?[from];
            vec[to].copy_from_slice(row);
        });
        Ok(())
    }

    #[inline]
    pub(crate) fn append(&mut self, source: &Self) -> Result<()> {
        typed!(&mut self.values, vec => vec.extend_from_slice(source.view(&self.shape)?));
        self.rows = self.rows.saturating_add(source.rows);
        Ok(())
    }

    pub(crate) fn append_rows(
        &mut self,
        source: &Self,
        mut rows: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let before = self.rows;
        let result = typed!(&mut self.values, vec => {
            let values = source.view(&self.shape)?;
            vec.reserve(rows.size_hint().0.saturating_mul(self.width).min(values.len()));
            rows.try_for_each(|row| {
                vec.extend_from_slice(&values[source.span(row)?]);
                self.rows = self.rows.saturating_add(1);
                Ok(())
            })
        });
        result.inspect_err(|_| self.truncate(before))
    }

    #[inline]
    pub(crate) fn truncate(&mut self, rows: usize) {
        self.rows = self.rows.min(rows);
        typed!(&mut self.values, vec => vec.truncate(self.rows * self.width));
    }
}

#[cold]
fn length_error(rows: usize, shape: &[usize], found: usize) -> Error {
    let shape = if rows == 1 { shape.to_vec() } else { [&[rows], shape].concat() };
    Error::Length { shape, found }
}
