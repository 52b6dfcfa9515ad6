//! Losses that are a mean over elements. Each returns its value, NaN for no elements, and writes
//! its derivative by each element of its first input to `slope`.

use crate::simd::elementwise;
use crate::sum_of_squares;

/// The mean squared error.
pub fn mse(slope: &mut [f32], prediction: &[f32], target: &[f32]) -> f32 {
    let count = slope.len() as f64;
    elementwise!([&mut *slope], [prediction, target], |[_], [x, y]| [x - y]);
    let loss = sum_of_squares(slope) / count;
    let scale = (2.0 / count) as f32;
    elementwise!([slope], [], |[error], []| [error * scale]);
    loss as f32
}

/// PPO's policy loss: the mean of `-min(r A, clamp(r, 1 - clip, 1 + clip) A)`, where `r` is the
/// ratio of the new probability to the old.
pub fn clipped_surrogate(
    slope: &mut [f32],
    log_prob: &[f32],
    old_log_prob: &[f32],
    advantage: &[f32],
    clip: f32,
) -> f32 {
    assert_eq!(slope.len(), advantage.len());
    let count = slope.len() as f64;
    let scale = (-1.0 / count) as f32;
    elementwise!([&mut *slope], [log_prob, old_log_prob], |[_], [new, old]| [(new - old).exp()]);
    let mut sum = 0.0;
    for (slot, advantage) in slope.iter_mut().zip(advantage) {
        let ratio = *slot;
        let (free, clipped) =
            (ratio * advantage, ratio.min(1.0 + clip).max(1.0 - clip) * advantage);
        let (gain, gain_slope) = if clipped < free { (clipped, 0.0) } else { (free, free) };
        sum += f64::from(gain);
        *slot = gain_slope * scale;
    }
    (-sum / count) as f32
}
