//! Products that skip the zeros of their left operand, as after a ReLU or in the gradient through one.
//!
//! A strip of one to three rows leaves out each inner index at which all of them are zero. The other terms keep their order, so the
//! result is the dense product's, but for the sign of a zero. Weights that are not finite are never skipped: zero times those is NaN.

mod strip;

use std::cell::RefCell;
use std::ops::Range;

use pulp::Simd;

use super::pack::Scratch;
use super::{CACHED_SIDE, FEW_ROWS, Finish, Matrix, Right, Start, threads_for};
use crate::isa::{Isa, vectorize};
use crate::parallel;
use crate::simd::MAX_LANES;
use strip::{DEPTH, Strip, Sums, Weights};

/// The most rows that share a copy of the weights.
const HEIGHT: usize = 144;
/// The rows by which an operand is judged.
const SAMPLED_ROWS: usize = 12;

/// A function that writes `finish(start + a b)`.
type Kernel = fn(&mut [f32], Matrix, Right, Start, Finish);

/// The kernel for these operands, if skipping is the faster way. That depends on some of the values of `a`.
#[inline]
pub(super) fn kernel(a: Matrix, b: Right) -> Option<Kernel> {
    let [depth, cols] = b.dims();
    let fits = a.rows > FEW_ROWS
        && a.col_stride == 1
        && !matches!(b, Right::Plain(b) if b.col_stride != 1)
        && depth.is_multiple_of(DEPTH)
        && cols.is_multiple_of(4 * MAX_LANES)
        && depth.max(cols) <= CACHED_SIDE;
    // Fewer rows share more zeros, but load more for each multiply-add, and need wider rows to keep the processor busy.
    match fits.then(|| Isa::current().lanes())? {
        8 => kernel_of::<1, 8>(a, 40),
        16 if cols.is_multiple_of(8 * 16) => kernel_of::<2, 8>(a, 51),
        16 => kernel_of::<3, 4>(a, 48),
        _ => None,
    }
}

/// The kernel for strips of this shape, if those use at most so many of a block's indices on average.
fn kernel_of<const ROWS: usize, const VECTORS: usize>(a: Matrix, most: usize) -> Option<Kernel> {
    let (samples, mut used) = (SAMPLED_ROWS / ROWS, 0);
    vectorize!(Isa::current(), |simd| {
        for sample in 0..samples {
            let strip = Strip::<ROWS>::new(a, sample * a.rows / samples, 0);
            used += strip.used_indices(simd).count_ones() as usize;
        }
    });
    (used <= samples * most).then_some(multiply::<ROWS, VECTORS>)
}

fn multiply<const ROWS: usize, const VECTORS: usize>(
    out: &mut [f32],
    a: Matrix,
    b: Right,
    start: Start,
    finish: Finish,
) {
    thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());
    let (isa, [depth, cols]) = (Isa::current(), b.dims());
    let job = |(rows, out): (Range<usize>, &mut [f32])| {
        let (ends, a) = ((start, finish.skip(rows.start * cols)), a.rows(rows));
        SCRATCH.with_borrow_mut(|scratch| {
            let room = scratch.get(DEPTH * VECTORS * MAX_LANES);
            vectorize!(isa, |simd| multiply_rows::<_, ROWS, VECTORS>(simd, out, a, b, ends, room));
        });
    };
    let work = out.len() * depth;
    let threads = threads_for(work);
    let height = a.rows.div_ceil(threads).next_multiple_of(ROWS).min(HEIGHT);
    let jobs = parallel::blocks(0..a.rows, height).zip(out.chunks_mut(height * cols));
    if threads == 1 { jobs.for_each(job) } else { parallel::share(threads, jobs, work, job) }
}

/// Multiplies at most [`HEIGHT`] rows, by one block of the weights after another.
#[inline(always)]
fn multiply_rows<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    out: &mut [f32],
    a: Matrix,
    b: Right,
    (start, finish): (Start, Finish),
    room: &mut [f32],
) {
    let ([depth, cols], masks) = (b.dims(), &mut [0; HEIGHT][..a.rows.div_ceil(ROWS)]);
    let vectors = S::as_mut_simd_f32s(room).0.as_chunks_mut().0;
    let weights: &mut Weights<S, VECTORS> = vectors.first_chunk_mut().expect("a block has room");
    for inner in (0..depth).step_by(DEPTH) {
        // Masks that are known early let the processor find the end of a strip's loop while it still multiplies.
        for (at, mask) in masks.iter_mut().enumerate().skip(1) {
            *mask = Strip::<ROWS>::new(a, at * ROWS, inner).used_indices(simd);
        }
        let start = if inner == 0 { start } else { Start::Output };
        let finish = if inner + DEPTH == depth { finish } else { Finish::Nothing };
        for left in (0..cols).step_by(VECTORS * S::F32_LANES) {
            let mut unskipped = 0;
            for (at, &mask) in masks.iter().enumerate() {
                let strip = Strip::<ROWS>::new(a, at * ROWS, inner);
                let mut sums = Sums::new(simd, out, strip, [left, cols], start);
                if at == 0 {
                    sums.add_all(b, [inner, left], weights);
                    // A weight that is not finite shows in each row of a strip that skips nothing.
                    unskipped = if sums.is_first_row_finite() { 0 } else { u64::MAX };
                } else {
                    sums.add_some(weights, mask | unskipped);
                }
                sums.store(out, finish);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn with_avx_an_operand_of_half_zeros_skips_them_and_one_of_few_does_not() {
        for cols in [64, 128] {
            let weights = vec![1.0; 64 * cols];
            let skips_every = |nth: usize| {
                let values: Vec<_> = (0..20 * 64).map(|at| f32::from(at % nth > 0)).collect();
                kernel(Matrix::new(&values, 20, 64), Matrix::new(&weights, 64, cols).into())
                    .is_some()
            };
            for isa in Isa::available() {
                let found = isa.scope(|| [2, 8].map(skips_every));
                assert_eq!(found, [isa.name().starts_with("avx"), false], "{}", isa.name());
            }
        }
    }
}
