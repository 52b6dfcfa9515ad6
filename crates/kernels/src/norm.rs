//! Rows brought to mean 0 and variance 1, as LayerNorm does before its scale and shift.

use pulp::Simd;

use crate::isa::{Isa, vectorize};
use crate::reduce::row_sum;
use crate::simd::{V, map};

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
            let scales = center(simd, out, x, cols, eps);
            for (row, scale) in out.chunks_exact_mut(cols).zip(scales) {
                map(
                    simd,
                    [row],
                    [],
                    #[inline(always)]
                    |[x], []| [x * scale],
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
            let scales = center(simd, out, x, cols, eps);
            // What the mean and the variance take back from each element's gradient.
            let mut taken = [[0.0; 2]; GROUP];
            let rows = out.chunks_exact(cols).zip(grad.chunks_exact(cols));
            for ((taken, scale), (centered, grad)) in taken.iter_mut().zip(scales).zip(rows) {
                let along = row_sum::<_, true>(simd, grad, centered) * scale * scale;
                *taken = [row_sum::<_, false>(simd, grad, grad) * share, -along * share];
            }
            let rows = out.chunks_exact_mut(cols).zip(grad.chunks_exact(cols));
            for (([mean, slope], scale), (row, grad)) in taken.into_iter().zip(scales).zip(rows) {
                map(
                    simd,
                    [row],
                    [grad],
                    #[inline(always)]
                    |[x], [grad]| [x.mul_add(x.constant(slope), grad - mean) * scale],
                );
            }
        }
    });
}

/// Writes a group of rows less their means, and returns `1 / sqrt(variance + eps)` of each.
#[inline(always)]
fn center<S: Simd>(simd: S, out: &mut [f32], x: &[f32], cols: usize, eps: f32) -> [f32; GROUP] {
    let (mut means, mut scales) = ([0.0; GROUP], [1.0; GROUP]);
    for (mean, row) in means.iter_mut().zip(x.chunks_exact(cols)) {
        *mean = row_sum::<S, false>(simd, row, row) / cols as f32;
    }
    for (mean, (out, row)) in means.iter().zip(out.chunks_exact_mut(cols).zip(x.chunks_exact(cols)))
    {
        let mean = V::splat(simd, *mean);
        map(
            simd,
            [out],
            [row],
            #[inline(always)]
            |[_], [x]| [x - mean],
        );
    }
    for (scale, row) in scales.iter_mut().zip(out.chunks_exact(cols)) {
        *scale = row_sum::<S, true>(simd, row, row);
    }
    for scale in &mut scales {
        *scale = (*scale / cols as f32 + eps).sqrt().recip();
    }
    scales
}
