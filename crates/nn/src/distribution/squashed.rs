//! Gaussians passed through tanh.

use burn::tensor::Tensor;
use stoke_backend::fused;
use stoke_rng::Rng;

use super::{Gaussian, total};
use crate::error::{Result, require};

/// The tanh of a diagonal [`Gaussian`], as in SAC. Actions are `[batch, dims]`, within [-1, 1].
///
/// Its entropy has no closed form. The negative of [`rsample`](Self::rsample)'s log-density estimates it.
#[derive(Clone, Debug)]
pub struct SquashedGaussian {
    inner: Gaussian,
}

impl SquashedGaussian {
    /// From the mean and the log of the standard deviation before the tanh.
    ///
    /// # Errors
    ///
    /// As [`Gaussian::new`].
    pub fn new(mean: Tensor<2>, log_std: Tensor<2>) -> Result<Self> {
        Gaussian::new(mean, log_std).map(|inner| Self { inner })
    }

    /// From a network's output, `[batch, 2 * dims]`: the means, and then the logs of the standard
    /// deviations, which are clamped to [-20, 2] as is usual in SAC.
    ///
    /// # Errors
    ///
    /// If the width is odd or zero.
    pub fn from_output(output: Tensor<2>) -> Result<Self> {
        let shape @ [_, width] = output.dims();
        require(width > 0 && width.is_multiple_of(2), "output", "[batch, 2 * dims]", shape)?;
        let mean = fused::columns(output.clone(), 0..width / 2, None);
        Self::new(mean, fused::columns(output, width / 2..width, Some((-20.0, 2.0))))
    }

    /// Draws an action for each row, with no gradient.
    pub fn sample(&self, rng: &mut Rng) -> Tensor<2> {
        squash(self.inner.sample(rng))
    }

    /// Draws actions through which gradients flow, with their log-density. That is exact even where the
    /// tanh has saturated, unlike [`log_prob`](Self::log_prob) of the action.
    pub fn rsample(&self, rng: &mut Rng) -> (Tensor<2>, Tensor<1>) {
        self.transform(self.inner.noise(rng))
    }

    /// [`rsample`](Self::rsample) with standard normal `noise` of your own, `[batch, dims]`.
    ///
    /// # Panics
    ///
    /// If it has another shape than the mean.
    pub fn transform(&self, noise: Tensor<2>) -> (Tensor<2>, Tensor<1>) {
        let (mean, log_std) = (self.inner.mean().clone(), self.inner.log_std().clone());
        assert_eq!(noise.dims(), mean.dims(), "transform: the noise must have the mean's shape");
        let raw = fused::gaussian_sample(mean, log_std.clone(), noise.clone());
        (squash(raw.clone()), fused::squashed_log_prob(raw, log_std, noise))
    }

    /// The tanh of the mean, which is the usual deterministic action.
    pub fn mode(&self) -> Tensor<2> {
        squash(self.inner.mode())
    }

    /// The log-density of each row's action. One of -1 or 1 counts as `f32::EPSILON` inside.
    pub fn log_prob(&self, actions: Tensor<2>) -> Tensor<1> {
        let inside = actions.clamp(f32::EPSILON - 1.0, 1.0 - f32::EPSILON);
        let raw = (inside.clone().log1p() - (-inside).log1p()) * 0.5;
        self.inner.log_prob(raw.clone()) - total(fused::plain::log_tanh_slope(raw))
    }

    /// The Kullback-Leibler divergence from `other`, which the tanh does not change.
    ///
    /// # Errors
    ///
    /// If the shapes differ.
    pub fn kl(&self, other: &Self) -> Result<Tensor<1>> {
        self.inner.kl(&other.inner)
    }
}

fn squash(raw: Tensor<2>) -> Tensor<2> {
    fused::activate(raw, crate::Activation::Tanh)
}
