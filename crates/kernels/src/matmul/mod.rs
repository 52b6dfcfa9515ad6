//! Matrix products.
//!
//! Every element of a product is one chain of multiply-adds, in the order of the inner index (or in
//! a narrow product, one chain a lane). How the work is cut into tiles, blocks and threads therefore
//! changes no bit, and a row's result does not depend on the other rows of its batch.

mod narrow;
mod pack;
mod tile;

use std::cell::RefCell;
use std::ops::Range;

use rayon::prelude::*;

use crate::isa::{Isa, vectorize};
use crate::{Activation, parallel};
use pack::Scratch;
pub use tile::TILE_ROWS;
use tile::{Output, Panels};

/// Rows of the left operand that are packed at a time.
const BLOCK_ROWS: usize = 8 * TILE_ROWS;
/// Columns of the right operand that are packed at a time.
const BLOCK_COLS: usize = 256;
/// The length of a block along the inner index. A packed block of the right operand fits in L2.
const BLOCK_DEPTH: usize = 256;
/// The values of a right operand that stay in the cache as they lie, so that packing them gains nothing.
const CACHED: usize = 20 << 10;
/// Multiply-adds that repay the waking of a thread: about 100 microseconds of work.
const JOB_WORK: usize = 1 << 22;

/// A view of a matrix.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    data: &'a [f32],
    rows: usize,
    cols: usize,
    row_stride: usize,
    col_stride: usize,
}

impl<'a> Matrix<'a> {
    /// Views `data` row by row.
    #[inline]
    pub fn new(data: &'a [f32], rows: usize, cols: usize) -> Self {
        assert_eq!(Some(data.len()), rows.checked_mul(cols));
        Self { data, rows, cols, row_stride: cols, col_stride: 1 }
    }

    /// The transpose, without a copy.
    #[inline]
    pub fn t(self) -> Self {
        let Self { data, rows, cols, row_stride, col_stride } = self;
        Self { data, rows: cols, cols: rows, row_stride: col_stride, col_stride: row_stride }
    }

    /// The numbers of rows and of columns.
    pub(crate) fn dims(self) -> [usize; 2] {
        [self.rows, self.cols]
    }

    /// These rows.
    pub(crate) fn rows(self, rows: Range<usize>) -> Self {
        assert!(rows.end <= self.rows);
        if rows.is_empty() || self.cols == 0 {
            return Self { rows: rows.len(), ..self };
        }
        self.block(rows, 0..self.cols)
    }

    /// The first `cols` columns.
    pub(crate) fn left(self, cols: usize) -> Self {
        Self { cols: cols.min(self.cols), ..self }
    }

    /// The part in these ranges, which must not be empty.
    #[inline(always)]
    fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let data = &self.data[rows.start * self.row_stride + cols.start * self.col_stride..];
        Self { data, rows: rows.len(), cols: cols.len(), ..self }
    }
}

/// What a product is added to.
#[derive(Clone, Copy, Debug)]
pub enum Start<'a> {
    /// Nothing.
    Zero,
    /// This row, in every row.
    Bias(&'a [f32]),
    /// What the output holds.
    Output,
}

impl Start<'_> {
    fn fill(self, out: &mut [f32]) {
        match self {
            Self::Zero => out.fill(0.0),
            Self::Bias(&[bias]) => out.fill(bias),
            Self::Bias(bias) => out.iter_mut().zip(bias.iter().cycle()).for_each(|(x, b)| *x = *b),
            Self::Output => {}
        }
    }
}

/// What is done to a product while it is still in registers.
#[derive(Clone, Copy, Debug)]
pub enum Finish<'a> {
    /// Nothing.
    Nothing,
    /// `max(x, 0)`.
    Relu,
    /// The product is the gradient of a ReLU with this output, and becomes that of its input.
    ReluSlope(&'a [f32]),
    /// The same for a tanh.
    TanhSlope(&'a [f32]),
}

impl Finish<'_> {
    /// For the part of the product that starts at this element.
    #[inline(always)]
    fn skip(self, count: usize) -> Self {
        match self {
            Self::ReluSlope(output) => Self::ReluSlope(&output[count..]),
            Self::TanhSlope(output) => Self::TanhSlope(&output[count..]),
            other => other,
        }
    }

    fn apply(self, out: &mut [f32]) {
        match self {
            Self::Nothing => {}
            Self::Relu => Activation::Relu.apply(out),
            Self::ReluSlope(output) => Activation::Relu.backward(out, output),
            Self::TanhSlope(output) => Activation::Tanh.backward(out, output),
        }
    }
}

/// Writes `start + a b` to `out`, row by row.
pub fn matmul(out: &mut [f32], a: Matrix, b: Matrix, start: Start) {
    matmul_then(out, a, b, start, Finish::Nothing);
}

/// Writes `finish(start + a b)` to `out`, row by row.
pub fn matmul_then(out: &mut [f32], a: Matrix, b: Matrix, start: Start, finish: Finish) {
    let (rows, cols) = (a.rows, b.cols);
    assert!(a.cols == b.rows && Some(out.len()) == rows.checked_mul(cols));
    assert!(!matches!(start, Start::Bias(bias) if bias.len() != cols));
    assert!(!matches!(finish, Finish::ReluSlope(y) | Finish::TanhSlope(y) if y.len() != out.len()));
    if out.is_empty() {
        return;
    }
    if a.cols == 0 {
        start.fill(out);
    } else if narrow::suits(a, b) {
        narrow::multiply(out, a, b, start);
    } else {
        return general(out, a, b, start, finish);
    }
    finish.apply(out);
}

/// [`matmul_then`], for operands that fit each other and are not empty.
fn general(out: &mut [f32], a: Matrix, b: Matrix, start: Start, finish: Finish) {
    let (rows, cols) = (a.rows, b.cols);
    assert_eq!(out.len(), rows * cols);
    let isa = Isa::current();
    let worth = out.len().saturating_mul(a.cols) / JOB_WORK;
    let threads = if worth < 2 { 1 } else { worth.min(parallel::threads()) };
    let out = Output::new(out, cols);
    if threads == 1 && b.col_stride == 1 && b.rows * b.row_stride <= CACHED {
        // SAFETY: `out` is the whole output, which is borrowed mutably.
        return unsafe { tile::multiply(isa, out, a, Panels::InPlace(b), start, finish) };
    }
    // SAFETY: the regions given to `job` below lie within the output, and do not overlap.
    let job = |rows, cols| unsafe { multiply_region(isa, out, a, b, (start, finish), rows, cols) };
    if threads == 1 {
        return job(0..rows, 0..cols);
    }
    // Jobs that differ in their columns repeat no packing, so rows are cut only as far as needed.
    let row_cuts = threads.div_ceil((cols / BLOCK_COLS).max(1));
    let height = rows.div_ceil(row_cuts).next_multiple_of(TILE_ROWS);
    let regions: Vec<_> = blocks(0..cols, BLOCK_COLS)
        .flat_map(|cols| blocks(0..rows, height).map(move |rows| (rows, cols.clone())))
        .collect();
    regions.into_par_iter().for_each(|(rows, cols)| job(rows, cols));
}

#[inline(always)]
pub(crate) fn blocks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}

/// Computes one region of a product.
///
/// # Safety
///
/// The region must lie within `out`, and nothing else may access it meanwhile.
unsafe fn multiply_region(
    isa: Isa,
    out: Output,
    a: Matrix,
    b: Matrix,
    (start, finish): (Start, Finish),
    rows: Range<usize>,
    cols: Range<usize>,
) {
    thread_local!(static SCRATCH: RefCell<[Scratch; 2]> = RefCell::default());
    SCRATCH.with_borrow_mut(|scratch| {
        for cols in blocks(cols, BLOCK_COLS) {
            for depth in blocks(0..a.cols, BLOCK_DEPTH) {
                let start = match start {
                    _ if depth.start > 0 => Start::Output,
                    Start::Bias(bias) => Start::Bias(&bias[cols.clone()]),
                    other => other,
                };
                let finish = match depth.end == a.cols {
                    true => finish.skip(rows.start * b.cols + cols.start),
                    false => Finish::Nothing,
                };
                let a = a.block(rows.clone(), depth.clone());
                let b = b.block(depth, cols.clone());
                let out = out.at(rows.start, cols.start);
                // SAFETY: the block's `a.rows` by `b.cols` elements lie within the caller's region.
                unsafe { multiply_block(isa, out, a, b, (start, finish), scratch) };
            }
        }
    });
}

/// Multiplies operands that fit in the second-level cache.
///
/// # Safety
///
/// `out` must be valid for `a.rows` by `b.cols` elements, which nothing else accesses meanwhile.
unsafe fn multiply_block(
    isa: Isa,
    out: Output,
    a: Matrix,
    b: Matrix,
    (start, finish): (Start, Finish),
    [a_scratch, b_scratch]: &mut [Scratch; 2],
) {
    // Packing pays when its result is read many times.
    let read_in_place = b.col_stride == 1 && a.rows <= 3 * TILE_ROWS;
    let panels = match read_in_place {
        true => Panels::InPlace(b),
        false => vectorize!(isa, |simd| pack::panels(simd, b_scratch, b)),
    };
    let pack_a = a.col_stride != 1 && b.cols >= BLOCK_COLS / 2 && !read_in_place;
    let multiply = |first: usize, a: Matrix| {
        let finish = finish.skip(first * out.row_stride);
        // SAFETY: the rows of `a` from `first` on are among the block's.
        unsafe { tile::multiply(isa, out.at(first, 0), a, panels, start, finish) };
    };
    if !pack_a {
        return multiply(0, a);
    }
    for rows in blocks(0..a.rows, BLOCK_ROWS) {
        let strips = pack::strips(a_scratch, a.block(rows.clone(), 0..a.cols));
        for strip in blocks(0..rows.len(), TILE_ROWS) {
            multiply(rows.start + strip.start, strips.get(strip));
        }
    }
}
