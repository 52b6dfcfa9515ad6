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

use pulp::Simd;
use rayon::prelude::*;

use crate::isa::{Isa, vectorize};
use crate::parallel;
use crate::simd::V;
use pack::Scratch;
pub(crate) use tile::TILE_ROWS;
use tile::{Lhs, Output, Panel, TILE_VECTORS};

/// Rows of the left operand that are packed at a time.
const BLOCK_ROWS: usize = 8 * TILE_ROWS;
/// Columns of the right operand that are packed at a time.
const BLOCK_COLS: usize = 256;
/// The length of a block along the inner index. A packed block of the right operand fits in L2.
const BLOCK_DEPTH: usize = 256;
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
    pub fn new(data: &'a [f32], rows: usize, cols: usize) -> Self {
        assert_eq!(Some(data.len()), rows.checked_mul(cols));
        Self { data, rows, cols, row_stride: cols, col_stride: 1 }
    }

    /// The transpose, without a copy.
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
            Self::Bias(bias) => out.iter_mut().zip(bias.iter().cycle()).for_each(|(x, b)| *x = *b),
            Self::Output => {}
        }
    }
}

/// Writes `start + a b` to `out`, row by row.
pub fn matmul(out: &mut [f32], a: Matrix, b: Matrix, start: Start) {
    let (rows, cols) = (a.rows, b.cols);
    assert!(a.cols == b.rows && Some(out.len()) == rows.checked_mul(cols));
    assert!(!matches!(start, Start::Bias(bias) if bias.len() != cols));
    if out.is_empty() {
        return;
    }
    if a.cols == 0 {
        start.fill(out);
    } else if narrow::suits(a, b) {
        narrow::multiply(out, a, b, start);
    } else {
        general(out, a, b, start);
    }
}

/// [`matmul`], for operands that fit each other and are not empty.
fn general(out: &mut [f32], a: Matrix, b: Matrix, start: Start) {
    let (rows, cols) = (a.rows, b.cols);
    assert_eq!(out.len(), rows * cols);
    let isa = Isa::current();
    let worth = out.len().saturating_mul(a.cols) / JOB_WORK;
    let threads = if worth < 2 { 1 } else { worth.min(parallel::threads()) };
    let out = Output::new(out, cols);
    // SAFETY: the regions given to `job` below lie within the output, and do not overlap.
    let job = |rows, cols| unsafe { multiply_region(isa, out, a, b, start, rows, cols) };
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
fn blocks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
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
    start: Start,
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
                let a = a.block(rows.clone(), depth.clone());
                let b = b.block(depth, cols.clone());
                let out = out.at(rows.start, cols.start);
                // SAFETY: the block's `a.rows` by `b.cols` elements lie within the caller's region.
                vectorize!(isa, |simd| unsafe { multiply_block(simd, out, a, b, start, scratch) });
            }
        }
    });
}

/// Multiplies operands that fit in the cache.
///
/// # Safety
///
/// `out` must be valid for `a.rows` by `b.cols` elements, which nothing else accesses meanwhile.
#[inline(always)]
unsafe fn multiply_block<S: Simd>(
    simd: S,
    out: Output,
    a: Matrix,
    b: Matrix,
    start: Start,
    scratch: &mut [Scratch; 2],
) {
    let width = TILE_VECTORS * S::F32_LANES;
    let [a_scratch, b_scratch] = scratch;
    // Packing pays when its result is read many times. A last, narrow panel needs its padding.
    let read_in_place = b.col_stride == 1 && a.rows <= 3 * TILE_ROWS;
    let packed_from = if read_in_place { b.cols - b.cols % width } else { 0 };
    let panels = pack::panels(simd, b_scratch, b, packed_from);
    let pack_a = b.cols >= BLOCK_COLS / 2 && !read_in_place;

    for rows in blocks(0..a.rows, BLOCK_ROWS) {
        let block = a.block(rows.clone(), 0..a.cols);
        let strips = if pack_a { Some(pack::strips(a_scratch, block)) } else { None };
        for strip in blocks(0..block.rows, TILE_ROWS) {
            let lhs = Lhs::new(match strips {
                Some(strips) => strips.get(strip.clone()),
                None => block.block(strip.clone(), 0..a.cols),
            });
            for cols in blocks(0..b.cols, width) {
                let panel = match cols.start.checked_sub(packed_from) {
                    Some(offset) => {
                        Panel { data: &panels[offset * b.rows..], stride: width, cols: cols.len() }
                    }
                    None => {
                        Panel { data: &b.data[cols.start..], stride: b.row_stride, cols: width }
                    }
                };
                let start = match start {
                    Start::Bias(bias) => Start::Bias(&bias[cols.clone()]),
                    other => other,
                };
                let out = out.at(rows.start + strip.start, cols.start);
                // SAFETY: the tile's rows and columns are among the block's.
                unsafe { tile::multiply(simd, out, lhs, panel, start) };
            }
        }
    }
}

/// Writes the sum of the rows of `values`, which are as long as `out`.
pub fn column_sums(out: &mut [f32], values: &[f32]) {
    out.fill(0.0);
    if !out.is_empty() {
        assert!(values.len().is_multiple_of(out.len()));
        vectorize!(Isa::current(), |simd| add_rows(simd, out, values));
    }
}

#[inline(always)]
fn add_rows<S: Simd>(simd: S, out: &mut [f32], values: &[f32]) {
    let cols = out.len();
    // Four registers at a time where they fit, so that the additions overlap.
    let wide = cols - cols % (4 * S::F32_LANES);
    // A few rows at a time: enough to keep a sum in a register, few enough to stay in the cache.
    for rows in values.chunks(16 * cols) {
        for group in blocks(0..wide, 4 * S::F32_LANES) {
            let mut sums = [V::splat(simd, 0.0); 4];
            for row in rows.chunks_exact(cols) {
                let row = &row[group.start..][..4 * S::F32_LANES];
                for (sum, lanes) in sums.iter_mut().zip(row.chunks_exact(S::F32_LANES)) {
                    *sum = *sum + V::load(simd, lanes);
                }
            }
            for (sum, out) in sums.into_iter().zip(out[group].chunks_exact_mut(S::F32_LANES)) {
                (V::load(simd, out) + sum).store(out);
            }
        }
        for lanes in blocks(wide..cols, S::F32_LANES) {
            let mut sum = V::splat(simd, 0.0);
            let mut at = lanes.start;
            while at < rows.len() {
                sum = sum + V::load(simd, &rows[at..]);
                at += cols;
            }
            let out = &mut out[lanes];
            (V::load(simd, out) + sum).store(out);
        }
    }
}
