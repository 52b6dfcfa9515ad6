//! Rows brought to mean 0 and variance 1, as LayerNorm does before its scale and shift.

use pulp::Simd;

use crate::isa::{Isa, vectorize};
use crate::reduce::row_sum;
use crate::simd::{MAX_LANES, V, map};

/// Rows that go through each pass together, so that the processor overlaps their chains of additions.
const GROUP: usize = 8;

/// Long rows go alone, to stay in the cache.
fn group_len(cols: usize) -> usize {
    if cols <= 512 { GROUP * cols } else { cols }
}

/// Writes `(x - mean) / sqrt(variance + eps)` for each row of `cols` values.
pub fn standardize(out: &mut [f32], x: &[f32], cols: usize, eps: f32) {
    assert!(out.len() == x.len() && x.len().is_multiple_of(cols));
    vectorize!(Isa::current(), |simd| {
        for (out, x) in out.chunks_mut(group_len(cols)).zip(x.chunks(group_len(cols))) {
            let Moments { means, scales, .. } = Moments::of::<_, false>(simd, x, x, cols, eps);
            let rows = out.chunks_exact_mut(cols).zip(x.chunks_exact(cols));
            for (at, (out, x)) in rows.enumerate().take(GROUP) {
                let (mean, scale) = (means[at], scales[at]);
                map(
                    simd,
                    [out],
                    [x],
                    #[inline(always)]
                    |[_], [x]| [(x - mean) * scale],
                );
            }
        }
    });
}

/// Writes the gradient of [`standardize`]'s input `x`, given that of its output.
pub fn standardize_slope(out: &mut [f32], grad: &[f32], x: &[f32], cols: usize, eps: f32) {
    assert!(out.len() == x.len() && grad.len() == x.len() && x.len().is_multiple_of(cols));
    let (group, share) = (group_len(cols), (cols as f32).recip());
    vectorize!(Isa::current(), |simd| {
        for ((out, x), grad) in out.chunks_mut(group).zip(x.chunks(group)).zip(grad.chunks(group)) {
            let it = Moments::of::<_, true>(simd, x, grad, cols, eps);
            let rows = out.chunks_exact_mut(cols).zip(x.chunks_exact(cols));
            for (at, ((out, x), grad)) in rows.zip(grad.chunks_exact(cols)).enumerate().take(GROUP)
            {
                let (mean, scale) = (it.means[at], it.scales[at]);
                // What the mean and the variance take back from each element's gradient.
                let (taken, slope) = (it.grads[at] * share, -it.alongs[at] * scale * scale * share);
                map(
                    simd,
                    [out],
                    [x, grad],
                    #[inline(always)]
                    |[_], [x, grad]| [(x - mean).mul_add(x.constant(slope), grad - taken) * scale],
                );
            }
        }
    });
}

/// The statistics of each row of a group.
#[derive(Default)]
struct Moments {
    means: [f32; GROUP],
    /// `1 / sqrt(variance + eps)`.
    scales: [f32; GROUP],
    /// The sum of the gradient.
    grads: [f32; GROUP],
    /// The sum of the gradient times `x - mean`.
    alongs: [f32; GROUP],
}

impl Moments {
    /// `grad` is read only with `SLOPE`.
    #[inline(always)]
    fn of<S: Simd, const SLOPE: bool>(
        simd: S,
        x: &[f32],
        grad: &[f32],
        cols: usize,
        eps: f32,
    ) -> Self {
        let mut it = Self::default();
        for (sum, row) in it.means.iter_mut().zip(x.chunks_exact(cols)) {
            *sum = row_sum::<S, false>(simd, row, row);
        }
        it.means = it.means.map(|sum| sum / cols as f32);
        let rows = x.chunks_exact(cols).zip(grad.chunks_exact(cols));
        for (at, (x, grad)) in rows.enumerate().take(GROUP) {
            let ((x, x_tail), (grad, grad_tail)) = (S::as_simd_f32s(x), S::as_simd_f32s(grad));
            let (mean, mut sums) = (V::splat(simd, it.means[at]), [V::splat(simd, 0.0); 3]);
            for (&x, &grad) in x.iter().zip(grad) {
                sums = add_terms(sums, V(simd, x) - mean, V(simd, grad));
            }
            if !x_tail.is_empty() {
                // The lanes past the end are zeros in both.
                let mean = V::load(simd, &[it.means[at]; MAX_LANES][..x_tail.len()]);
                sums = add_terms(sums, V::load(simd, x_tail) - mean, V::load(simd, grad_tail));
            }
            it.scales[at] = sums[0].sum();
            if SLOPE {
                (it.grads[at], it.alongs[at]) = (sums[1].sum(), sums[2].sum());
            }
        }
        it.scales = it.scales.map(|squares| (squares / cols as f32 + eps).sqrt().recip());
        it
    }
}

#[inline(always)]
fn add_terms<S: Simd>(
    [squares, grads, alongs]: [V<S>; 3],
    centered: V<S>,
    grad: V<S>,
) -> [V<S>; 3] {
    [centered.mul_add(centered, squares), grads + grad, grad.mul_add(centered, alongs)]
}
