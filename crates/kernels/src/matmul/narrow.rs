//! Products of a few columns, as in a value head. A tile would spend most of its lanes on padding.

use std::array;
use std::cell::RefCell;

use pulp::Simd;

use super::left::with_dense;
use super::pack::Scratch;
use super::{Finish, Matrix, Start, general};
use crate::isa::{Isa, vectorize};
use crate::simd::V;

/// The most columns of a narrow product.
const COLS: usize = 4;
/// The shortest side that is worth running along.
const LENGTH: usize = 16;

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

/// Whether [`multiply`] is the faster way.
pub(super) fn suits(a: Matrix, b: Matrix) -> bool {
    b.cols <= COLS && if a.col_stride == 1 { a.cols >= LENGTH } else { a.rows >= LENGTH }
}

/// Writes `start + a b`, for operands that are not empty.
pub(super) fn multiply(out: &mut [f32], a: Matrix, b: Matrix, start: Start) {
    match b.cols {
        _ if a.col_stride != 1 => by_transposing(out, a, b, start),
        1 => by_dots::<1, 4>(out, a, b, start),
        2 => by_dots::<2, 4>(out, a, b, start),
        3 => by_dots::<3, 2>(out, a, b, start),
        _ => by_dots::<COLS, 2>(out, a, b, start),
    }
}

/// Multiplies a left operand that lies column by column. The transposed product is wide.
fn by_transposing(out: &mut [f32], a: Matrix, b: Matrix, start: Start) {
    start.fill(out, b.cols);
    SCRATCH.with_borrow_mut(|scratch| {
        let (wide, left) = (scratch.get(out.len()), b.t());
        with_dense!(left => general(wide, left, a.t().into(), Start::Zero, Finish::Nothing));
        if b.cols == 1 {
            return crate::add(out, wide);
        }
        for (col, values) in wide.chunks_exact(a.rows).enumerate() {
            for (out, value) in out.chunks_exact_mut(b.cols).zip(values) {
                out[col] += value;
            }
        }
    });
}

/// Multiplies by `N` columns. The sums of `ROWS` rows run side by side, to hide the latency of a multiply-add.
fn by_dots<const N: usize, const ROWS: usize>(out: &mut [f32], a: Matrix, b: Matrix, start: Start) {
    start.fill(out, N);
    let (isa, out) = (Isa::current(), out.as_chunks_mut::<N>().0);
    if b.row_stride == 1 {
        let columns = array::from_fn(|col| &b.data[col * b.col_stride..]);
        return vectorize!(isa, |simd| add_dots::<_, N, ROWS>(simd, out, a, columns));
    }
    SCRATCH.with_borrow_mut(|scratch| {
        let mut room = scratch.get(N * b.rows).chunks_exact_mut(b.rows);
        let mut columns: [_; N] = array::from_fn(|_| room.next().unwrap_or_default());
        vectorize!(isa, |simd| {
            for (row, values) in b.data.as_chunks::<N>().0[..b.rows].iter().enumerate() {
                for (column, &value) in columns.iter_mut().zip(values) {
                    column[row] = value;
                }
            }
            add_dots::<_, N, ROWS>(simd, out, a, columns.map(|column| &*column));
        });
    });
}

/// Adds the dot product of each row of `a` with each of `columns`.
#[inline(always)]
fn add_dots<S: Simd, const N: usize, const ROWS: usize>(
    simd: S,
    out: &mut [[f32; N]],
    a: Matrix,
    columns: [&[f32]; N],
) {
    let (blocks, rest) = out.as_chunks_mut::<ROWS>();
    for (block, out) in blocks.iter_mut().enumerate() {
        add_block(simd, out, a, block * ROWS, columns);
    }
    for (row, out) in (blocks.len() * ROWS..).zip(rest) {
        add_block(simd, array::from_mut(out), a, row, columns);
    }
}

/// [`add_dots`] for the rows from `top` on.
#[inline(always)]
fn add_block<S: Simd, const N: usize, const ROWS: usize>(
    simd: S,
    out: &mut [[f32; N]; ROWS],
    a: Matrix,
    top: usize,
    mut columns: [&[f32]; N],
) {
    let (zero, mut rows) = (V::splat(simd, 0.0), [&[][..]; ROWS]);
    for (offset, row) in rows.iter_mut().enumerate() {
        *row = &a.data[(top + offset) * a.row_stride..][..a.cols];
    }
    for column in &mut columns {
        *column = &column[..a.cols];
    }
    let mut sums = [[zero; N]; ROWS];
    macro_rules! multiply_add {
        (|$values:ident| $load:expr) => {
            let mut factors = [zero; N];
            for (factor, $values) in factors.iter_mut().zip(columns) {
                *factor = $load;
            }
            for (sums, $values) in sums.iter_mut().zip(rows) {
                let x = $load;
                for (sum, factor) in sums.iter_mut().zip(factors) {
                    *sum = x.mul_add(factor, *sum);
                }
            }
        };
    }
    let whole = a.cols / S::F32_LANES;
    for at in 0..whole {
        multiply_add!(|values| V(simd, S::as_simd_f32s(values).0[at]));
    }
    if whole * S::F32_LANES < a.cols {
        multiply_add!(|values| V::load(simd, &values[whole * S::F32_LANES..]));
    }
    for (out, sum) in out.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
        *out += sum.sum();
    }
}
