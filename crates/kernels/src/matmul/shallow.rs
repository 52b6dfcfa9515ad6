//! Products of a short inner index, as in a first layer on a few observations, or the gradient under a value head.
//!
//! A tile would take longer to start and to end than to multiply. Here the right operand stays in registers, and the rows pass by.

use pulp::Simd;

use super::{Finish, Matrix, Start};
use crate::isa::{Isa, vectorize};
use crate::simd::{MAX_LANES, V};

/// The longest inner index of a shallow product.
const DEPTH: usize = 4;
/// The most elements of its output. A larger one would leave the cache between two passes over its rows.
const LEN: usize = 1 << 16;
/// The registers of a row that are computed together.
const VECTORS: usize = 4;

/// Whether [`multiply`] is the faster way.
pub(super) fn suits(a: Matrix, b: Matrix, start: Start) -> bool {
    a.cols <= DEPTH
        && b.cols.is_multiple_of(VECTORS * MAX_LANES)
        && a.rows * b.cols <= LEN
        && (a.row_stride, a.col_stride, b.col_stride) == (a.cols, 1, 1)
        && !matches!(start, Start::Output)
}

/// Writes `finish(start + a b)`, for operands that are not empty.
pub(super) fn multiply(out: &mut [f32], a: Matrix, b: Matrix, start: Start, finish: Finish) {
    macro_rules! of_depth {
        ($depth:expr) => {{
            let rows = &a.data.as_chunks::<{ $depth }>().0[..a.rows];
            vectorize!(Isa::current(), |simd| finished(simd, out, rows, b, start, finish))
        }};
    }
    match a.cols {
        1 => of_depth!(1),
        2 => of_depth!(2),
        3 => of_depth!(3),
        _ => of_depth!(DEPTH),
    }
}

/// Gives each finish a loop of its own.
#[inline(always)]
fn finished<S: Simd, const N: usize>(
    simd: S,
    out: &mut [f32],
    rows: &[[f32; N]],
    b: Matrix,
    start: Start,
    finish: Finish,
) {
    macro_rules! write {
        ($operand:expr, |$sum:pat_param, $other:pat_param| $value:expr) => {
            write_rows(
                simd,
                out,
                (rows, b, start),
                $operand,
                #[inline(always)]
                |$sum, $other| $value,
            )
        };
    }
    match finish {
        Finish::Nothing => write!(None, |sum, _| sum),
        Finish::Relu => write!(None, |sum, _| sum.relu()),
        Finish::Add(addend) => write!(Some(addend), |sum, addend| sum + addend),
        Finish::ReluSlope(y) => write!(Some(y), |sum, y| sum.through_relu(y)),
        Finish::TanhSlope(y) => write!(Some(y), |sum, y| sum.through_tanh(y)),
    }
}

/// Writes `finish` of each sum and of the element of `operand` at its place.
#[inline(always)]
fn write_rows<S: Simd, const N: usize>(
    simd: S,
    out: &mut [f32],
    (rows, b, start): (&[[f32; N]], Matrix, Start),
    operand: Option<&[f32]>,
    finish: impl Fn(V<S>, V<S>) -> V<S>,
) {
    let (width, zeros) = (VECTORS * S::F32_LANES, [V::splat(simd, 0.0); VECTORS]);
    for left in (0..b.cols).step_by(width) {
        let bias = if let Start::Bias(bias) = start {
            V::load_several(simd, &bias[left..])
        } else {
            zeros
        };
        let mut weights = [zeros; N];
        for (inner, weights) in weights.iter_mut().enumerate() {
            *weights = V::load_several(simd, &b.data[inner * b.row_stride + left..]);
        }
        let mut at = left;
        for row in rows {
            let mut sums = bias;
            for (&x, weights) in row.iter().zip(&weights) {
                for (sum, &weight) in sums.iter_mut().zip(weights) {
                    *sum = V::splat(simd, x).mul_add(weight, *sum);
                }
            }
            let others = if let Some(operand) = operand {
                V::load_several(simd, &operand[at..])
            } else {
                zeros
            };
            let out = &mut out[at..][..width];
            for (vector, (&sum, &other)) in sums.iter().zip(&others).enumerate() {
                finish(sum, other).store(&mut out[vector * S::F32_LANES..]);
            }
            at += b.cols;
        }
    }
}
