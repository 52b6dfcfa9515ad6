//! Matrix products.
//!
//! Every element of a product is one chain of multiply-adds, in the order of the inner index (or in
//! a narrow product, one chain a lane). How the work is cut into tiles, blocks and threads therefore
//! changes no bit. A row's result does not depend on the other rows of its batch, but for the sign of a zero.

mod left;
mod narrow;
mod pack;
mod patches;
mod shallow;
mod sparse;
mod tile;

use std::cell::RefCell;
use std::ops::Range;

use crate::parallel::blocks;
use crate::{Activation, Isa, parallel};
use left::{Dense, Left, with_dense};
use pack::Scratch;
pub use pack::{Packed, TILE_ROWS, packed_cols};
pub use patches::{Patches, Slide};
use tile::Output;

/// Rows of the left operand that are packed at a time.
const BLOCK_ROWS: usize = 8 * TILE_ROWS;
/// Columns of the right operand that are packed at a time.
const BLOCK_COLS: usize = 256;
/// The longest block along the inner index. A packed block of the right operand fits in L2.
const BLOCK_DEPTH: usize = 288;
/// A product of so few rows reads its right operand too seldom to repay packing it.
pub const FEW_ROWS: usize = 3 * TILE_ROWS;
/// The values of a right operand that may have left the cache.
const UNCACHED: usize = 1 << 19;
/// The rows of such an operand that are read side by side. The processor fetches ahead along a few rows, but
/// not down a column.
const STREAMS: usize = 16;
/// The values of a right operand that stay in the cache as they lie, so that packing them gains nothing.
const CACHED: usize = 20 << 10;
/// The most rows and columns of a weight that the second-level cache delivers as quickly as it would a packed copy.
const CACHED_SIDE: usize = 256;
/// Multiply-adds that are worth a thread: about 25 microseconds of work.
const JOB_WORK: usize = 1 << 20;

/// Whether a product reads a right operand of these rows and columns where it lies. The forward pass of a linear layer does so
/// for larger ones than other products do.
pub fn needs_no_packing([rows, cols]: [usize; 2], is_forward: bool) -> bool {
    rows * cols <= CACHED
        || is_forward && rows.max(cols) <= CACHED_SIDE && cols == packed_cols(cols)
}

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

    /// The part in these ranges, which must not be empty.
    #[inline(always)]
    fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let data = &self.data[rows.start * self.row_stride + cols.start * self.col_stride..];
        Self { data, rows: rows.len(), cols: cols.len(), ..self }
    }

    /// A view of these rows.
    pub(crate) fn rows(self, rows: Range<usize>) -> Self {
        assert!(rows.end <= self.rows);
        if rows.is_empty() || self.cols == 0 {
            return Self { rows: rows.len(), ..self };
        }
        self.block(rows, 0..self.cols)
    }
}

/// The right operand of a product.
#[derive(Clone, Copy, Debug)]
pub enum Right<'a> {
    /// The product packs it, if that pays.
    Plain(Matrix<'a>),
    /// Packed once for several products.
    Packed(Packed<'a>),
}

impl<'a> From<Matrix<'a>> for Right<'a> {
    #[inline]
    fn from(matrix: Matrix<'a>) -> Self {
        Self::Plain(matrix)
    }
}

impl<'a> Right<'a> {
    /// The values, with the strides between their rows and between their panels of `width` columns. A plain operand lies row by row.
    #[inline(always)]
    fn panels(self, width: usize) -> (&'a [f32], [usize; 2]) {
        match self {
            Self::Plain(matrix) => (matrix.data, [matrix.row_stride, width]),
            Self::Packed(packed) => {
                assert_eq!(packed.width, width);
                (packed.data, [width, packed.pitch])
            }
        }
    }

    #[inline(always)]
    fn dims(self) -> [usize; 2] {
        match self {
            Self::Plain(matrix) => matrix.dims(),
            Self::Packed(packed) => packed.dims,
        }
    }

    fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        match self {
            Self::Plain(matrix) => Self::Plain(matrix.block(rows, cols)),
            Self::Packed(packed) => Self::Packed(packed.block(rows, cols)),
        }
    }
}

/// What a product is added to.
#[derive(Clone, Copy, Debug)]
pub enum Start<'a> {
    /// Nothing.
    Zero,
    /// A bias, which is added to every row.
    Bias(&'a [f32]),
    /// What the output holds.
    Output,
}

impl Start<'_> {
    /// Writes itself to rows of `cols`. Where that is a constant, a short row is copied without a call.
    #[inline(always)]
    fn fill(self, out: &mut [f32], cols: usize) {
        match self {
            Self::Zero => out.fill(0.0),
            Self::Bias(bias) => {
                out.chunks_exact_mut(cols).for_each(|row| row.copy_from_slice(&bias[..cols]));
            }
            Self::Output => {}
        }
    }
}

/// What is done to a product while it is still in registers.
#[derive(Clone, Copy, Debug)]
pub enum Finish<'a> {
    /// Nothing.
    Nothing,
    /// Adds these, one to each element.
    Add(&'a [f32]),
    /// `max(x, 0)`.
    Relu,
    /// The product is the gradient of a ReLU with this output, and becomes that of its input.
    ReluSlope(&'a [f32]),
    /// The product is the gradient of a tanh with this output, and becomes that of its input.
    TanhSlope(&'a [f32]),
}

impl<'a> Finish<'a> {
    /// What it reads beside the product.
    #[inline(always)]
    fn operand(self) -> Option<&'a [f32]> {
        match self {
            Self::Add(values) | Self::ReluSlope(values) | Self::TanhSlope(values) => Some(values),
            Self::Nothing | Self::Relu => None,
        }
    }

    /// The finish of the part of the product that starts at this element.
    #[inline(always)]
    fn skip(self, count: usize) -> Self {
        match self {
            Self::Add(addend) => Self::Add(&addend[count..]),
            Self::ReluSlope(output) => Self::ReluSlope(&output[count..]),
            Self::TanhSlope(output) => Self::TanhSlope(&output[count..]),
            other => other,
        }
    }

    fn apply(self, out: &mut [f32]) {
        match self {
            Self::Nothing => {}
            Self::Add(addend) => crate::add(out, addend),
            Self::Relu => Activation::Relu.apply(out),
            Self::ReluSlope(output) => Activation::Relu.backward(out, output),
            Self::TanhSlope(output) => Activation::Tanh.backward(out, output),
        }
    }
}

/// Writes `start + a b` to `out`, row by row.
pub fn matmul(out: &mut [f32], a: Matrix, b: Matrix, start: Start) {
    matmul_then(out, a, b.into(), start, Finish::Nothing);
}

/// Writes `finish(start + a b)` to `out`, row by row.
pub fn matmul_then(out: &mut [f32], a: Matrix, b: Right, start: Start, finish: Finish) {
    let (rows, [depth, cols]) = (a.rows, b.dims());
    assert!(a.cols == depth && Some(out.len()) == rows.checked_mul(cols));
    assert!(!matches!(start, Start::Bias(bias) if bias.len() != cols));
    assert!(finish.operand().is_none_or(|values| values.len() == out.len()));
    if out.is_empty() {
        return;
    }
    if a.cols == 0 {
        start.fill(out, cols);
    } else if let Right::Plain(b) = b
        && narrow::suits(a, b)
    {
        narrow::multiply(out, a, b, start);
    } else if let Right::Plain(b) = b
        && shallow::suits(a, b, start)
    {
        return shallow::multiply(out, a, b, start, finish);
    } else if let Some(skipping_zeros) = sparse::kernel(a, b) {
        return skipping_zeros(out, a, b, start, finish);
    } else {
        return with_dense!(a => general(out, a, b, start, finish));
    }
    finish.apply(out);
}

/// The threads that so many multiply-adds are worth.
#[inline(always)]
fn threads_for(work: usize) -> usize {
    if work < 2 * JOB_WORK { 1 } else { parallel::threads().min(work / JOB_WORK) }
}

/// [`matmul_then`], for operands that fit each other and are not empty.
#[inline(always)]
fn general(out: &mut [f32], a: impl Left + Sync, b: Right, start: Start, finish: Finish) {
    let ([rows, depth], [_, cols]) = (a.dims(), b.dims());
    assert_eq!(out.len(), rows * cols);
    let isa = Isa::current();
    let threads = threads_for(out.len().saturating_mul(depth));
    let out = Output::new(out, cols);
    if let Right::Plain(b) = b
        && threads == 1
        && b.col_stride == 1
        && needs_no_packing([b.rows, b.row_stride], a.by_columns().is_none())
    {
        // SAFETY: `out` is the whole output, which is borrowed mutably.
        return unsafe { tile::multiply(isa, out, a, b.into(), start, finish) };
    }
    // SAFETY: as above.
    unsafe { multiply_in_regions(isa, out, a, b, (start, finish), threads) };
}

/// Computes a product on so many threads.
///
/// # Safety
///
/// `out` must be valid for the whole product, and nothing else may access it meanwhile.
unsafe fn multiply_in_regions(
    isa: Isa,
    out: Output,
    a: impl Left + Sync,
    b: Right,
    (start, finish): (Start, Finish),
    threads: usize,
) {
    let ([rows, depth], [_, cols]) = (a.dims(), b.dims());
    // SAFETY: the regions given to `job` below lie within the output, and do not overlap.
    let job = |rows, cols| unsafe { multiply_region(isa, out, a, b, (start, finish), rows, cols) };
    if threads == 1 {
        return job(0..rows, 0..cols);
    }
    // Jobs that differ in their columns repeat no packing, so rows are cut only as far as needed.
    let row_cuts = threads.div_ceil((cols / BLOCK_COLS).max(1));
    let height = rows.div_ceil(row_cuts).next_multiple_of(TILE_ROWS);
    let regions = blocks(0..cols, BLOCK_COLS)
        .flat_map(|cols| blocks(0..rows, height).map(move |rows| (rows, cols.clone())));
    let work = (rows * cols).saturating_mul(depth);
    parallel::share(threads, regions, work, |(rows, cols)| job(rows, cols));
}

/// Computes one region of a product.
///
/// # Safety
///
/// The region must lie within `out`, and nothing else may access it meanwhile.
unsafe fn multiply_region(
    isa: Isa,
    out: Output,
    a: impl Left,
    b: Right,
    (start, finish): (Start, Finish),
    rows: Range<usize>,
    cols: Range<usize>,
) {
    thread_local!(static SCRATCH: RefCell<[Scratch; 2]> = RefCell::default());
    let [inner, width] = b.dims();
    let is_streamed = matches!(b, Right::Plain(Matrix { col_stride: 1, .. }))
        && rows.len() <= FEW_ROWS
        && inner * width >= UNCACHED;
    let [most_depth, most_cols] =
        if is_streamed { [STREAMS, width] } else { [BLOCK_DEPTH, BLOCK_COLS] };
    SCRATCH.with_borrow_mut(|scratch| {
        for cols in blocks(cols, most_cols) {
            for depth in blocks(0..inner, inner.div_ceil(inner.div_ceil(most_depth))) {
                let start = match start {
                    _ if depth.start > 0 => Start::Output,
                    Start::Bias(bias) => Start::Bias(&bias[cols.clone()]),
                    other => other,
                };
                let finish = match depth.end == inner {
                    true => finish.skip(rows.start * out.row_stride + cols.start),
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
    a: impl Left,
    b: Right,
    (start, finish): (Start, Finish),
    [a_scratch, b_scratch]: &mut [Scratch; 2],
) {
    // Packing pays when its result is read many times.
    let is_tall = a.dims()[0] > FEW_ROWS;
    let panels = match b {
        Right::Plain(b) if is_tall || b.col_stride != 1 => {
            Right::Packed(Packed::write_for(isa, b_scratch.get(b.rows * packed_cols(b.cols)), b))
        }
        ready => ready,
    };
    let Some(a) = a.by_columns().filter(|_| b.dims()[1] >= BLOCK_COLS / 2 && is_tall) else {
        // SAFETY: the caller vouches for `out`.
        return unsafe { tile::multiply(isa, out, a, panels, start, finish) };
    };
    for rows in blocks(0..a.rows, BLOCK_ROWS) {
        let strips = pack::strips(a_scratch, a.block(rows.clone(), 0..a.cols));
        for strip in blocks(0..rows.len(), TILE_ROWS) {
            let first = rows.start + strip.start;
            let (out, finish) = (out.at(first, 0), finish.skip(first * out.row_stride));
            let strip = Dense::<false>::new(strips.get(strip));
            // SAFETY: the strip's rows are among the block's.
            unsafe { tile::multiply(isa, out, strip, panels, start, finish) };
        }
    }
}
