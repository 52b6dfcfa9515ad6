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

/// The mean Huber loss, with a threshold of 1.
pub fn huber(slope: &mut [f32], prediction: &[f32], target: &[f32]) -> f32 {
    assert!(slope.len() == prediction.len() && slope.len() == target.len());
    let (count, mut sum) = (slope.len() as f64, 0.0);
    for (slope, (x, y)) in slope.iter_mut().zip(prediction.iter().zip(target)) {
        let clamped = (x - y).clamp(-1.0, 1.0);
        sum += f64::from(clamped * (x - y - 0.5 * clamped));
        *slope = clamped / count as f32;
    }
    (sum / count) as f32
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
