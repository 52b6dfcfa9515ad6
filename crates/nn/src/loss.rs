//! Losses that are one node of the autodiff graph on the CPU.

use burn::tensor::Tensor;
use stoke_backend::fused;

/// The mean squared error over all elements, as `[1]`.
///
/// # Panics
///
/// If the shapes differ. Broadcasting `[batch, 1]` against `[1, batch]` would train on nonsense.
pub fn mse<const D: usize>(prediction: Tensor<D>, target: Tensor<D>) -> Tensor<1> {
    assert_eq!(
        prediction.dims(),
        target.dims(),
        "mse: the prediction and the target differ in shape"
    );
    fused::mse(prediction, target)
}

/// The Huber loss with a threshold of 1, as `[1]`: PyTorch's `smooth_l1_loss`.
///
/// # Panics
///
/// If the shapes differ.
pub fn huber<const D: usize>(prediction: Tensor<D>, target: Tensor<D>) -> Tensor<1> {
    assert_eq!(
        prediction.dims(),
        target.dims(),
        "huber: the prediction and the target differ in shape"
    );
    fused::huber(prediction, target)
}

/// PPO's policy loss, as `[1]`: the mean of `-min(r A, clamp(r, 1 - clip, 1 + clip) A)` with
/// `r = exp(log_prob - old_log_prob)`. Each input is `[batch]`, and only `log_prob` gets a gradient.
///
/// # Panics
///
/// If the lengths differ, or `clip` is negative or NaN.
pub fn clipped_surrogate(
    log_prob: Tensor<1>,
    old_log_prob: Tensor<1>,
    advantage: Tensor<1>,
    clip: f64,
) -> Tensor<1> {
    assert_eq!(
        [old_log_prob.dims(), advantage.dims()],
        [log_prob.dims(); 2],
        "clipped_surrogate: the inputs differ in length"
    );
    assert!(clip >= 0.0, "clipped_surrogate: `clip` must be at least 0, but is {clip}");
    fused::clipped_surrogate(log_prob, old_log_prob, advantage, clip)
}

/// The sum of the tensors' means, each times its weight, as `[1]`. It joins the terms of a loss.
///
/// # Panics
///
/// If there is no term.
pub fn weighted_means<const D: usize>(terms: &[(Tensor<D>, f64)]) -> Tensor<1> {
    assert!(!terms.is_empty(), "weighted_means: there is no term");
    fused::weighted_means(terms)
}
