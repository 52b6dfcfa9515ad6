//! Updates of parameters.

use pulp::Simd;

use crate::isa::{Isa, vectorize};
use crate::parallel::{ELEMENT_COST, piece_len, spread};
use crate::reduce::row_sum;
use crate::simd::elementwise;

/// The constants of one AdamW step.
#[derive(Clone, Copy, Debug)]
pub struct AdamStep {
    /// Multiplies the gradient first: the coefficient of global clipping.
    pub grad_scale: f32,
    /// `1 - lr * weight_decay`.
    pub shrink: f32,
    /// `1 - beta1`.
    pub mean_weight: f32,
    /// `1 - beta2`.
    pub square_weight: f32,
    /// `lr / (1 - beta1^t)`.
    pub step_size: f32,
    /// `1 / sqrt(1 - beta2^t)`.
    pub root_correction: f32,
    /// Added to the denominator.
    pub eps: f32,
}

/// Updates the running `mean` and `square` of `grad`, and steps `param`.
///
/// A moment too small to be a normal number becomes zero. Those of dead units would otherwise decay
/// into subnormal numbers and stay there, where arithmetic is many times slower.
pub fn adamw(
    param: &mut [f32],
    mean: &mut [f32],
    square: &mut [f32],
    grad: &[f32],
    step: AdamStep,
) {
    elementwise!(map_weights, [param, mean, square], [grad], |[p, m, v], [g]| {
        let zero = g.constant(0.0);
        let g = g * step.grad_scale;
        let m = (g - m).mul_add(g.constant(step.mean_weight), m);
        let v = (g * step.square_weight).mul_add(g, v * (1.0 - step.square_weight));
        let m = m.abs().if_below(f32::MIN_POSITIVE, zero, m);
        let v = v.if_below(f32::MIN_POSITIVE, zero, v);
        let denominator = v.sqrt() * step.root_correction + step.eps;
        [p * step.shrink - m * step.step_size / denominator, m, v]
    });
}

/// Moves `target` the fraction `weight` of the way to `source`.
pub fn lerp(target: &mut [f32], source: &[f32], weight: f32) {
    elementwise!(map_weights, [target], [source], |[t], [s]| [
        (s - t).mul_add(t.constant(weight), t)
    ]);
}

/// The sum of the squares, without the overflow and underflow of `f32`.
pub fn sum_of_squares(values: &[f32]) -> f64 {
    const BLOCK: usize = 1 << 16;
    let isa = Isa::current();
    let job = |values: &[f32]| vectorize!(isa, |simd| sum_of_squares_with(simd, values));
    if values.len() < 4 * BLOCK {
        return job(values);
    }
    // Each block has a sum of its own, so that the order of the total does not depend on the threads.
    let mut sums = vec![0.0; values.len().div_ceil(BLOCK)];
    let blocks = piece_len(values.len()).div_ceil(BLOCK);
    let pieces = sums.chunks_mut(blocks).zip(values.chunks(blocks * BLOCK));
    spread(pieces, values.len() * ELEMENT_COST, |(sums, values)| {
        sums.iter_mut().zip(values.chunks(BLOCK)).for_each(|(sum, block)| *sum = job(block));
    });
    sums.iter().sum()
}

#[inline(always)]
fn sum_of_squares_with<S: Simd>(simd: S, values: &[f32]) -> f64 {
    let mut total = 0.0;
    // Blocks are short enough for their f32 sums to be accurate.
    for block in values.chunks(256 * S::F32_LANES) {
        total += match row_sum::<S, true>(simd, block, block) {
            sum @ 1e-30..=f32::MAX => f64::from(sum),
            _ => block.iter().map(|&x| f64::from(x).powi(2)).sum(),
        };
    }
    total
}
