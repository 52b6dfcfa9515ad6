//! Diagonal Gaussians: one for each row of `dims` means.
//!
//! A standard deviation comes as one row shared by all, or as one row for each.

use std::f32::consts::LN_2;

use crate::simd::elementwise;

/// `ln(2 pi) / 2`.
const HALF_LN_TAU: f32 = 0.918_938_5;

/// Writes `1 / std` and the standard scores `(value - mean) / std`, which the rest start from.
pub fn standardise(
    scores: &mut [f32],
    inverse_std: &mut [f32],
    value: &[f32],
    mean: &[f32],
    log_std: &[f32],
) {
    elementwise!([&mut *inverse_std], [log_std], |[_], [s]| [(s * -1.0).exp()]);
    elementwise!([&mut *scores], [value, mean], |[_], [x, mean]| [x - mean]);
    for (z, inverse_std) in scores.iter_mut().zip(inverse_std.iter().cycle()) {
        *z *= inverse_std;
    }
}

/// Writes each row's log-density. `dims` is not zero.
pub fn log_prob(out: &mut [f32], scores: &[f32], log_std: &[f32], dims: usize) {
    assert_eq!(out.len() * dims, scores.len());
    let rows = scores.chunks_exact(dims).zip(log_std.chunks_exact(dims).cycle());
    for (out, (scores, log_std)) in out.iter_mut().zip(rows) {
        *out = scores.iter().zip(log_std).map(|(z, s)| -0.5 * z * z - s - HALF_LN_TAU).sum();
    }
}

/// Writes the gradients of the means and of `log_std`, given that of [`log_prob`]. The value's
/// gradient is the negative of the mean's.
pub fn log_prob_backward(
    mean_grad: &mut [f32],
    log_std_grad: &mut [f32],
    grad: &[f32],
    scores: &[f32],
    inverse_std: &[f32],
    dims: usize,
) {
    assert!(mean_grad.len() == scores.len() && log_std_grad.len() == inverse_std.len());
    let shared = inverse_std.len() == dims;
    log_std_grad.fill(0.0);
    for (row, grad) in grad.iter().enumerate() {
        let std_row = if shared { 0 } else { row };
        for dim in 0..dims {
            let (at, std_at) = (row * dims + dim, std_row * dims + dim);
            let z = scores[at];
            mean_grad[at] = grad * z * inverse_std[std_at];
            log_std_grad[std_at] += grad * (z * z - 1.0);
        }
    }
}

/// Writes `std * noise`, which is also the derivative of a draw by `log_std`, and the draws.
pub fn sample(out: &mut [f32], offsets: &mut [f32], mean: &[f32], log_std: &[f32], noise: &[f32]) {
    offsets.iter_mut().zip(log_std.iter().cycle()).for_each(|(offset, s)| *offset = *s);
    elementwise!([&mut *offsets], [noise], |[s], [z]| [s.exp() * z]);
    elementwise!([out], [&*offsets, mean], |[_], [offset, mean]| [offset + mean]);
}

/// Writes the log-density of the tanh of each row of `raw`, a [`sample`] from this `noise`. Its
/// derivative is `2 tanh(raw)` by `raw`, and -1 by `log_std`. `dims` is not zero.
pub fn squashed_log_prob(
    out: &mut [f32],
    raw: &[f32],
    log_std: &[f32],
    noise: &[f32],
    dims: usize,
) {
    log_prob(out, noise, log_std, dims);
    // ln(1 - tanh(x)^2), in a form that neither overflows nor reaches ln 0.
    let log_slope = |x: &f32| 2.0 * (LN_2 - x.abs() - (1.0 + (-2.0 * x.abs()).exp()).ln());
    for (out, raw) in out.iter_mut().zip(raw.chunks_exact(dims)) {
        *out -= raw.iter().map(log_slope).sum::<f32>();
    }
}
