//! Products of a few columns, as in a value head. A tile would spend most of its lanes on padding.

use std::cell::RefCell;

use pulp::Simd;

use super::left::with_dense;
use super::{Finish, Matrix, Start, general};
use crate::isa::{Isa, vectorize};
use crate::simd::V;

/// The most columns of a narrow product.
const COLS: usize = 4;
/// The shortest side that is worth running along.
const LENGTH: usize = 16;

/// Whether [`multiply`] is the faster way.
pub(super) fn suits(a: Matrix, b: Matrix) -> bool {
    b.cols <= COLS && if a.col_stride == 1 { a.cols >= LENGTH } else { a.rows >= LENGTH }
}

/// Writes `start + a b`, for operands that are not empty.
pub(super) fn multiply(out: &mut [f32], a: Matrix, b: Matrix, start: Start) {
    thread_local!(static SCRATCH: RefCell<Vec<f32>> = RefCell::default());
    start.fill(out);
    if b.cols == 1 && b.row_stride == 1 && a.col_stride == 1 {
        return vectorize!(Isa::current(), |simd| add_dots(simd, out, a, &b.data[..b.rows]));
    }
    SCRATCH.with_borrow_mut(|scratch| {
        scratch.clear();
        if a.col_stride == 1 {
            for col in 0..b.cols {
                scratch
                    .extend((0..b.rows).map(|row| b.data[row * b.row_stride + col * b.col_stride]));
            }
            vectorize!(Isa::current(), |simd| add_dots(simd, out, a, scratch));
        } else {
            // The transposed product is wide.
            scratch.resize(out.len(), 0.0);
            let left = b.t();
            with_dense!(left => general(scratch, left, a.t().into(), Start::Zero, Finish::Nothing));
            for (col, values) in scratch.chunks_exact(a.rows).enumerate() {
                for (out, value) in out.chunks_exact_mut(b.cols).zip(values) {
                    out[col] += value;
                }
            }
        }
    });
}

/// Adds the dot product of each row of `a` with each of `columns`, which lie end to end.
#[inline(always)]
fn add_dots<S: Simd>(simd: S, out: &mut [f32], a: Matrix, columns: &[f32]) {
    /// Sums that run side by side, to hide the latency of a multiply-add.
    const ROWS: usize = 4;
    let cols = columns.len() / a.cols;
    for (block, out) in out.chunks_mut(ROWS * cols).enumerate() {
        // A last, short block repeats the last row.
        let mut rows = [&[][..]; ROWS];
        for (offset, row) in rows.iter_mut().enumerate() {
            *row = &a.data[(block * ROWS + offset).min(a.rows - 1) * a.row_stride..][..a.cols];
        }
        for (col, column) in columns.chunks_exact(a.cols).enumerate() {
            let mut sums = [V::splat(simd, 0.0); ROWS];
            let mut at = 0;
            while at + S::F32_LANES <= a.cols {
                let factor = V::load(simd, &column[at..][..S::F32_LANES]);
                for (sum, row) in sums.iter_mut().zip(rows) {
                    *sum = V::load(simd, &row[at..][..S::F32_LANES]).mul_add(factor, *sum);
                }
                at += S::F32_LANES;
            }
            if at < a.cols {
                let factor = V::load(simd, &column[at..]);
                for (sum, row) in sums.iter_mut().zip(rows) {
                    *sum = V::load(simd, &row[at..]).mul_add(factor, *sum);
                }
            }
            for (offset, sum) in sums.into_iter().enumerate() {
                if let Some(out) = out.get_mut(offset * cols + col) {
                    *out += sum.sum();
                }
            }
        }
    }
}
