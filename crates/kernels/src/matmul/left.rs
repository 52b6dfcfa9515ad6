//! What a product asks of its left operand.

use std::ops::Range;

use super::Matrix;

/// A matrix whose element lies at the sum of an offset for its row and one for its column.
///
/// # Safety
///
/// If `is_within_data`, every such sum must be an index of `data`.
pub(super) unsafe trait Left: Copy {
    fn data(&self) -> &[f32];

    /// The numbers of rows and of columns.
    fn dims(self) -> [usize; 2];

    /// For a matrix that is not empty.
    fn is_within_data(self) -> bool;

    /// # Safety
    ///
    /// The matrix has this row.
    unsafe fn row_offset(self, row: usize) -> usize;

    /// # Safety
    ///
    /// The matrix has this column.
    unsafe fn col_offset(self, col: usize) -> usize;

    /// The part in these ranges, which must not be empty.
    fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self;

    /// Itself, if it is a matrix that lies column by column.
    fn by_columns(&self) -> Option<Matrix<'_>>;
}

// SAFETY: the last element has the largest offsets.
unsafe impl Left for Matrix<'_> {
    #[inline(always)]
    fn data(&self) -> &[f32] {
        self.data
    }

    #[inline(always)]
    fn dims(self) -> [usize; 2] {
        [self.rows, self.cols]
    }

    #[inline(always)]
    fn is_within_data(self) -> bool {
        (self.rows - 1) * self.row_stride + (self.cols - 1) * self.col_stride < self.data.len()
    }

    #[inline(always)]
    unsafe fn row_offset(self, row: usize) -> usize {
        row * self.row_stride
    }

    #[inline(always)]
    unsafe fn col_offset(self, col: usize) -> usize {
        col * self.col_stride
    }

    #[inline(always)]
    fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let data = &self.data[rows.start * self.row_stride + cols.start * self.col_stride..];
        Self { data, rows: rows.len(), cols: cols.len(), ..self }
    }

    #[inline(always)]
    fn by_columns(&self) -> Option<Matrix<'_>> {
        (self.col_stride != 1).then_some(*self)
    }
}

/// Offsets, none of which is smaller than the one before.
#[derive(Debug)]
pub(super) struct Offsets(Vec<usize>);

impl Offsets {
    /// The offsets of the elements of a box, whose axes have these lengths and strides.
    pub(super) fn of_box(first: usize, axes: [(usize, usize); 3]) -> Self {
        let offsets = axes.into_iter().fold(vec![first], |outer, (len, stride)| {
            outer.into_iter().flat_map(|at| (0..len).map(move |n| at + n * stride)).collect()
        });
        assert!(offsets.is_sorted());
        Self(offsets)
    }

    pub(super) fn len(&self) -> usize {
        self.0.len()
    }
}

/// A matrix whose offsets are looked up.
#[derive(Clone, Copy)]
pub(super) struct Tabled<'a> {
    data: &'a [f32],
    rows: &'a [usize],
    cols: &'a [usize],
}

impl<'a> Tabled<'a> {
    pub(super) fn new(data: &'a [f32], rows: &'a Offsets, cols: &'a Offsets) -> Self {
        Self { data, rows: &rows.0, cols: &cols.0 }
    }

    pub(super) fn t(self) -> Self {
        Self { rows: self.cols, cols: self.rows, ..self }
    }
}

// SAFETY: both tables are parts of `Offsets`, so the last element has the largest.
unsafe impl Left for Tabled<'_> {
    #[inline(always)]
    fn data(&self) -> &[f32] {
        self.data
    }

    #[inline(always)]
    fn dims(self) -> [usize; 2] {
        [self.rows.len(), self.cols.len()]
    }

    #[inline(always)]
    fn is_within_data(self) -> bool {
        self.rows[self.rows.len() - 1] + self.cols[self.cols.len() - 1] < self.data.len()
    }

    #[inline(always)]
    unsafe fn row_offset(self, row: usize) -> usize {
        // SAFETY: the caller vouches for the row.
        unsafe { *self.rows.get_unchecked(row) }
    }

    #[inline(always)]
    unsafe fn col_offset(self, col: usize) -> usize {
        // SAFETY: the caller vouches for the column.
        unsafe { *self.cols.get_unchecked(col) }
    }

    #[inline(always)]
    fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        Self { rows: &self.rows[rows], cols: &self.cols[cols], ..self }
    }

    #[inline(always)]
    fn by_columns(&self) -> Option<Matrix<'_>> {
        None
    }
}
