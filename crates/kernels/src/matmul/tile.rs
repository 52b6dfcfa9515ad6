//! The innermost loop of a product: a tile of the output, held in registers.

use std::marker::PhantomData;
use std::slice;

use pulp::Simd;

use super::{Matrix, Start};
use crate::simd::V;

/// With two registers a row, twelve sums and three operands fill AVX2's sixteen registers.
pub(crate) const TILE_ROWS: usize = 6;
pub(super) const TILE_VECTORS: usize = 2;

/// A place in an output matrix, whose regions several threads may write.
#[derive(Clone, Copy)]
pub(super) struct Output<'a> {
    first: *mut f32,
    row_stride: usize,
    borrow: PhantomData<&'a mut [f32]>,
}

// SAFETY: the pointer is only used by unsafe functions, whose callers keep their regions apart.
unsafe impl Sync for Output<'_> {}

impl<'a> Output<'a> {
    pub(super) fn new(data: &'a mut [f32], row_stride: usize) -> Self {
        Self { first: data.as_mut_ptr(), row_stride, borrow: PhantomData }
    }

    #[inline(always)]
    pub(super) fn at(self, row: usize, col: usize) -> Self {
        Self { first: self.first.wrapping_add(row * self.row_stride + col), ..self }
    }
}

/// One to [`TILE_ROWS`] rows of the left operand, checked to lie within their data.
#[derive(Clone, Copy)]
pub(super) struct Lhs<'a>(Matrix<'a>);

impl<'a> Lhs<'a> {
    #[inline(always)]
    pub(super) fn new(a: Matrix<'a>) -> Self {
        assert!((1..=TILE_ROWS).contains(&a.rows) && a.cols > 0);
        assert!((a.rows - 1) * a.row_stride + (a.cols - 1) * a.col_stride < a.data.len());
        Self(a)
    }
}

/// Columns of the right operand. Each row holds a whole tile's width, of which `cols` count.
#[derive(Clone, Copy)]
pub(super) struct Panel<'a> {
    pub(super) data: &'a [f32],
    pub(super) stride: usize,
    pub(super) cols: usize,
}

/// Writes `start + a b`.
///
/// # Safety
///
/// `out` must be valid for the rows of `a` by `b.cols` elements, which nothing else accesses.
#[inline(always)]
pub(super) unsafe fn multiply<S: Simd>(simd: S, out: Output, Lhs(a): Lhs, b: Panel, start: Start) {
    let width = TILE_VECTORS * S::F32_LANES;
    assert!(b.cols <= width && (a.cols - 1) * b.stride + width <= b.data.len());
    macro_rules! with_rows {
        ($vectors:expr, $cols:expr) => {
            match a.rows {
                1 => tile::<S, 1, { $vectors }>(simd, out, a, b, $cols, start),
                2 => tile::<S, 2, { $vectors }>(simd, out, a, b, $cols, start),
                3 => tile::<S, 3, { $vectors }>(simd, out, a, b, $cols, start),
                4 => tile::<S, 4, { $vectors }>(simd, out, a, b, $cols, start),
                5 => tile::<S, 5, { $vectors }>(simd, out, a, b, $cols, start),
                _ => tile::<S, TILE_ROWS, { $vectors }>(simd, out, a, b, $cols, start),
            }
        };
    }
    // SAFETY: `Lhs::new` checked `a`, the assertion checked `b`, and the caller vouches for `out`.
    unsafe {
        if b.cols == width && a.rows == TILE_ROWS {
            // The common case, with its sizes known to the compiler.
            tile::<S, TILE_ROWS, TILE_VECTORS>(simd, out, a, b, width, start);
        } else if b.cols > S::F32_LANES {
            with_rows!(TILE_VECTORS, b.cols);
        } else {
            with_rows!(1, b.cols);
        }
    }
}

/// # Safety
///
/// `a` has `ROWS` rows within its data, `b` has `a.cols` rows of `VECTORS` registers, `cols` reaches
/// into the last of those registers, and `out` is valid for `ROWS` by `cols` elements.
#[inline(always)]
#[expect(clippy::needless_range_loop, reason = "the indices also address the operands")]
unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    out: Output,
    a: Matrix,
    b: Panel,
    cols: usize,
    start: Start,
) {
    let lanes = S::F32_LANES;
    let zero = V::splat(simd, 0.0);
    let mut sums = [[zero; VECTORS]; ROWS];
    // SAFETY: every access below is within the bounds that the caller guarantees.
    unsafe {
        let target = |row: usize, vector: usize| {
            let len = if vector + 1 < VECTORS { lanes } else { cols - vector * lanes };
            slice::from_raw_parts_mut(out.at(row, vector * lanes).first, len)
        };
        match start {
            Start::Zero => {}
            Start::Bias(bias) => {
                let mut row = [zero; VECTORS];
                for vector in 0..VECTORS {
                    row[vector] = V::load(simd, &bias[vector * lanes..]);
                }
                sums = [row; ROWS];
            }
            Start::Output => {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        sums[row][vector] = V::load(simd, target(row, vector));
                    }
                }
            }
        }
        let (mut left, mut right) = (a.data.as_ptr(), b.data.as_ptr());
        for _ in 0..a.cols {
            let mut factors = [zero; VECTORS];
            for vector in 0..VECTORS {
                factors[vector] =
                    V::load(simd, slice::from_raw_parts(right.add(vector * lanes), lanes));
            }
            for row in 0..ROWS {
                let x = V::splat(simd, *left.add(row * a.row_stride));
                for vector in 0..VECTORS {
                    sums[row][vector] = x.mul_add(factors[vector], sums[row][vector]);
                }
            }
            (left, right) = (left.wrapping_add(a.col_stride), right.wrapping_add(b.stride));
        }
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                sums[row][vector].store(target(row, vector));
            }
        }
    }
}
