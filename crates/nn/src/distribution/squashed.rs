//! Gaussians passed through tanh.

use std::f64::consts::LN_2;

use burn::tensor::Tensor;
use burn::tensor::activation::log_sigmoid;
use stoke_rng::Rng;

use super::{Gaussian, total};
use crate::Result;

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

    /// Draws an action for each row, with no gradient.
    pub fn sample(&self, rng: &mut Rng) -> Tensor<2> {
        squash(self.inner.sample(rng))
    }

    /// Draws actions through which gradients flow, with their log-density. That is exact even where the
    /// tanh has saturated, unlike [`log_prob`](Self::log_prob) of the action.
    pub fn rsample(&self, rng: &mut Rng) -> (Tensor<2>, Tensor<1>) {
        let raw = self.inner.rsample(rng);
        (squash(raw.clone()), self.log_prob_of_raw(raw))
    }

    /// The tanh of the mean, which is the usual deterministic action.
    pub fn mode(&self) -> Tensor<2> {
        squash(self.inner.mode())
    }

    /// The log-density of each row's action. One of -1 or 1 counts as `f32::EPSILON` inside.
    pub fn log_prob(&self, actions: Tensor<2>) -> Tensor<1> {
        let inside = actions.clamp(f32::EPSILON - 1.0, 1.0 - f32::EPSILON);
        self.log_prob_of_raw((inside.clone().log1p() - (-inside).log1p()) * 0.5)
    }

    /// The Kullback-Leibler divergence from `other`, which the tanh does not change.
    ///
    /// # Errors
    ///
    /// If the shapes differ.
    pub fn kl(&self, other: &Self) -> Result<Tensor<1>> {
        self.inner.kl(&other.inner)
    }

    fn log_prob_of_raw(&self, raw: Tensor<2>) -> Tensor<1> {
        // ln(1 - tanh(x)^2), in a form that neither overflows nor reaches ln 0.
        let log_slope = (log_sigmoid(raw.clone() * 2.0) - raw.clone() + LN_2) * 2.0;
        self.inner.log_prob(raw) - total(log_slope)
    }
}

fn squash(raw: Tensor<2>) -> Tensor<2> {
    stoke_backend::fused::plain::activate(raw, crate::Activation::Tanh)
}
