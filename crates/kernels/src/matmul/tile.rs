//! The innermost loop of a product: a tile of the output, held in registers.

use std::marker::PhantomData;
use std::slice;

use pulp::Simd;

use super::left::Left;
use super::pack::{TILE_ROWS, TILE_VECTORS};
use super::{Finish, Right, Start};
use crate::isa::{Isa, vectorize};
use crate::simd::V;

/// The steps along the inner index in one pass of a tile's loop.
const UNROLL: usize = 4;

/// A place in an output matrix, whose regions several threads may write.
#[derive(Clone, Copy)]
pub(super) struct Output<'a> {
    first: *mut f32,
    pub(super) row_stride: usize,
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

/// A product whose operands were checked to lie within their data.
#[derive(Clone, Copy)]
struct Product<'a, A> {
    out: Output<'a>,
    a: A,
    b: *const f32,
    cols: usize,
    /// The strides between rows of `b`, and between its panels.
    b_strides: [usize; 2],
    /// The first rows of `b`, whose last register lies wholly within its data.
    roomy_rows: usize,
    start: Start<'a>,
    finish: Finish<'a>,
}

/// Writes `finish(start + a b)`, for operands that are not empty. The rows of a plain `b` are contiguous,
/// and those of what `finish` reads lie as far apart as those of `out`.
///
/// # Safety
///
/// `out` must be valid for the rows of `a` by the columns of `b`, which nothing else accesses.
#[inline(always)]
pub(super) unsafe fn multiply(
    isa: Isa,
    out: Output,
    a: impl Left,
    b: Right,
    start: Start,
    finish: Finish,
) {
    // SAFETY: the caller vouches for `out`.
    vectorize!(isa, |simd| unsafe { Product::new(simd, out, a, b, start, finish).run(simd) });
}

impl<'a, A: Left> Product<'a, A> {
    #[inline(always)]
    fn new<S: Simd>(
        _: S,
        out: Output<'a>,
        a: A,
        b: Right<'a>,
        start: Start<'a>,
        finish: Finish<'a>,
    ) -> Self {
        let ([rows, depth], width) = (a.dims(), TILE_VECTORS * S::F32_LANES);
        let ((data, b_strides @ [b_row, b_panel]), [_, cols]) = (b.panels(width), b.dims());
        let len = match b {
            Right::Plain(_) => (depth - 1) * b_row + cols,
            Right::Packed(_) => (cols - 1) / width * b_panel + width * depth,
        };
        assert!(rows > 0 && depth > 0 && len <= data.len() && a.is_within_data());
        assert!(!matches!(start, Start::Bias(bias) if bias.len() < cols));
        if let Some(output) = finish.operand() {
            assert!((rows - 1) * out.row_stride + cols <= output.len());
        }
        let roomy_rows = match b {
            Right::Plain(b) if !cols.is_multiple_of(S::F32_LANES) => {
                let overhang = cols.next_multiple_of(S::F32_LANES) - cols;
                depth.saturating_sub(overhang.div_ceil(b.row_stride.max(1)))
            }
            _ => depth,
        };
        Self { out, a, b: data.as_ptr(), cols, b_strides, roomy_rows, start, finish }
    }

    /// # Safety
    ///
    /// As [`multiply`].
    #[inline(always)]
    unsafe fn run<S: Simd>(self, simd: S) {
        let (mut row, [rows, _]) = (0, self.a.dims());
        // SAFETY: each strip ends at or before the last row.
        unsafe {
            while row + TILE_ROWS <= rows {
                self.strip::<S, TILE_ROWS>(simd, row);
                row += TILE_ROWS;
            }
            match rows - row {
                0 => {}
                1 => self.strip::<S, 1>(simd, row),
                2 => self.strip::<S, 2>(simd, row),
                3 => self.strip::<S, 3>(simd, row),
                4 => self.strip::<S, 4>(simd, row),
                _ => self.strip::<S, 5>(simd, row),
            }
        }
    }

    /// # Safety
    ///
    /// As [`multiply`], and the product has `ROWS` rows from `row` on.
    #[inline(always)]
    unsafe fn strip<S: Simd, const ROWS: usize>(self, simd: S, row: usize) {
        let (lanes, width) = (S::F32_LANES, TILE_VECTORS * S::F32_LANES);
        let mut col = 0;
        // SAFETY: each tile starts at a panel, and ends at or before the last column.
        unsafe {
            // A short strip takes several panels at once, or it would wait for its few sums.
            while ROWS == 1 && col + 4 * width <= self.cols {
                self.tile::<S, 1, { 4 * TILE_VECTORS }, false>(simd, row, col);
                col += 4 * width;
            }
            // So does any strip for which the registers suffice, since it then loads less for each sum.
            let has_room = (ROWS + 1) * 2 * TILE_VECTORS <= S::REGISTER_COUNT;
            while has_room && col + 2 * width <= self.cols {
                self.tile::<S, ROWS, { 2 * TILE_VECTORS }, false>(simd, row, col);
                col += 2 * width;
            }
            while col + width <= self.cols {
                self.tile::<S, ROWS, TILE_VECTORS, false>(simd, row, col);
                col += width;
            }
            if col + lanes < self.cols {
                self.tile::<S, ROWS, TILE_VECTORS, true>(simd, row, col);
            } else if col < self.cols {
                self.tile::<S, ROWS, 1, true>(simd, row, col);
            }
        }
    }

    /// # Safety
    ///
    /// As [`multiply`]. The product has `ROWS` rows from `top` on, and `VECTORS` registers of columns from
    /// the panel at `left` on. If `IS_LAST`, its columns end within the last of those.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "the indices also address the operands")]
    unsafe fn tile<S: Simd, const ROWS: usize, const VECTORS: usize, const IS_LAST: bool>(
        self,
        simd: S,
        top: usize,
        left: usize,
    ) {
        let Self { out, a, b_strides: [b_row, b_panel], .. } = self;
        let (lanes, [_, depth]) = (S::F32_LANES, a.dims());
        let last_len = if IS_LAST { self.cols - left - (VECTORS - 1) * lanes } else { lanes };
        let zero = V::splat(simd, 0.0);
        let mut sums = [[zero; VECTORS]; ROWS];
        macro_rules! len {
            ($vector:expr) => {
                if $vector + 1 < VECTORS { lanes } else { last_len }
            };
        }
        macro_rules! load {
            ($from:expr, $vector:expr) => {
                V::load(simd, slice::from_raw_parts($from, len!($vector)))
            };
        }
        // Visits each sum, with its place in the output.
        macro_rules! each {
            (|$sum:ident, $at:ident, $vector:ident| $body:expr) => {
                for row in 0..ROWS {
                    for $vector in 0..VECTORS {
                        let $at = (top + row) * out.row_stride + left + $vector * lanes;
                        let $sum = &mut sums[row][$vector];
                        $body;
                    }
                }
            };
        }
        // SAFETY: every access below is within the bounds that `new` checked and the caller guarantees.
        unsafe {
            match self.start {
                Start::Zero => {}
                Start::Bias(bias) => {
                    let mut row = [zero; VECTORS];
                    for vector in 0..VECTORS {
                        row[vector] = load!(bias.as_ptr().add(left + vector * lanes), vector);
                    }
                    sums = [row; ROWS];
                }
                Start::Output => each!(|sum, at, vector| *sum = load!(out.first.add(at), vector)),
            }
            let mut starts = [a.data().as_ptr(); ROWS];
            for row in 0..ROWS {
                starts[row] = starts[row].add(a.row_offset(top + row));
            }
            let mut w = self.b.add(left / (TILE_VECTORS * lanes) * b_panel);
            macro_rules! multiply_add {
                ($rows:expr, |$from:ident, $vector:ident| $load:expr) => {
                    for inner in $rows {
                        let offset = a.col_offset(inner);
                        let mut factors = [zero; VECTORS];
                        for $vector in 0..VECTORS {
                            let panel = $vector / TILE_VECTORS * b_panel;
                            let $from = w.add(panel + $vector % TILE_VECTORS * lanes);
                            factors[$vector] = $load;
                        }
                        for row in 0..ROWS {
                            let x = V::splat(simd, *starts[row].add(offset));
                            for vector in 0..VECTORS {
                                sums[row][vector] = x.mul_add(factors[vector], sums[row][vector]);
                            }
                        }
                        w = w.wrapping_add(b_row);
                    }
                };
            }
            // Lanes past the last column add up whatever follows it, and are not stored.
            let roomy = if IS_LAST { self.roomy_rows } else { depth };
            macro_rules! whole {
                ($from:expr) => {
                    V::load(simd, slice::from_raw_parts($from, lanes))
                };
            }
            // The commonest tile is unrolled. A core that runs another thread too has few slots for the loop's own instructions.
            // A wider one has few of those, and the compiler would spill its sums to load several steps' factors at once.
            let is_unrolled = ROWS == TILE_ROWS && VECTORS == TILE_VECTORS && !IS_LAST;
            let unrolled = if is_unrolled { depth / UNROLL } else { 0 };
            for group in 0..unrolled {
                multiply_add!((0..UNROLL).map(|at| group * UNROLL + at), |from, vector| whole!(
                    from
                ));
            }
            multiply_add!(unrolled * UNROLL..roomy, |from, vector| whole!(from));
            multiply_add!(roomy..depth, |from, vector| load!(from, vector));
            macro_rules! store {
                (|$sum:ident, $at:ident, $vector:ident| $value:expr) => {
                    each!(|$sum, $at, $vector| {
                        $value.store(slice::from_raw_parts_mut(out.first.add($at), len!($vector)))
                    })
                };
            }
            match self.finish {
                Finish::Nothing => store!(|sum, at, vector| sum),
                Finish::Add(addend) => {
                    store!(|sum, at, vector| (*sum + load!(addend.as_ptr().add(at), vector)));
                }
                Finish::Relu => store!(|sum, at, vector| sum.relu()),
                Finish::ReluSlope(y) => {
                    store!(|sum, at, vector| sum.through_relu(load!(y.as_ptr().add(at), vector)));
                }
                Finish::TanhSlope(y) => {
                    store!(|sum, at, vector| sum.through_tanh(load!(y.as_ptr().add(at), vector)));
                }
            }
        }
    }
}
