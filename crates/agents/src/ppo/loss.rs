//! PPO's loss on one minibatch.

use burn::tensor::Tensor;
use stoke_nn::loss::{clipped_surrogate, mse, weighted_means};
use stoke_rollout::{Minibatch, Policy, PolicyOutput};

use super::PpoConfig;
use crate::Result;
use crate::error::shaped;

/// The loss and its terms. They stay on the device until a method reads one.
pub(super) struct Loss {
    pub(super) total: Tensor<1>,
    policy: Tensor<1>,
    value: Tensor<1>,
    entropy: Option<Tensor<1>>,
    log_probs: Tensor<1>,
    old_log_probs: Tensor<1>,
}

impl Loss {
    /// The entropy is left out if it has no weight, unless the terms are `for_report`.
    pub(super) fn new(
        policy: &impl Policy,
        batch: Minibatch,
        config: &PpoConfig,
        clip: f64,
        for_report: bool,
    ) -> Result<Self> {
        let PolicyOutput { distribution, value, .. } = policy.forward(&batch.input)?;
        let value =
            shaped("the policy's value", "of shape [batch, 1]", value, batch.returns.dims())?;

        let log_probs = distribution.log_prob(batch.actions);
        let policy =
            clipped_surrogate(log_probs.clone(), batch.log_probs.clone(), batch.advantages, clip);

        let value = match config.clip_range_vf {
            Some(range) => (value - batch.values.clone()).clamp(-range, range) + batch.values,
            None => value,
        };
        let value = mse(value, batch.returns);

        let entropy = (for_report || config.ent_coef != 0.0)
            .then(|| distribution.entropy().unwrap_or_else(|| -log_probs.clone()));
        let terms = [(policy.clone(), 1.0), (value.clone(), config.vf_coef)];
        let total = match (terms, &entropy) {
            ([policy, value], Some(entropy)) if config.ent_coef != 0.0 => {
                weighted_means(&[policy, value, (entropy.clone(), -config.ent_coef)])
            }
            (terms, _) => weighted_means(&terms),
        };
        Ok(Self { total, policy, value, entropy, log_probs, old_log_probs: batch.log_probs })
    }

    pub(super) fn policy(&self) -> f64 {
        self.policy.clone().into_scalar()
    }

    pub(super) fn value(&self) -> f64 {
        self.value.clone().into_scalar()
    }

    pub(super) fn entropy(&self) -> f64 {
        let mean = |entropy: Tensor<1>| entropy.without_autodiff().mean().into_scalar();
        self.entropy.clone().map_or(f64::NAN, mean)
    }

    /// The mean of `r - 1 - ln r` over the probability ratios, which is unbiased and never negative.
    pub(super) fn approx_kl(&self) -> f64 {
        let log_ratio = self.log_ratio();
        (log_ratio.clone().exp() - 1.0 - log_ratio).mean().into_scalar()
    }

    pub(super) fn clip_fraction(&self, clip: f64) -> f64 {
        (self.log_ratio().exp() - 1.0).abs().greater_elem(clip).float().mean().into_scalar()
    }

    fn log_ratio(&self) -> Tensor<1> {
        self.log_probs.clone().without_autodiff() - self.old_log_probs.clone()
    }
}
