//! PPO's loss on one minibatch.

use burn::tensor::Tensor;
use stoke_compile::{Bundle, Packed};
use stoke_nn::loss::mse;
use stoke_nn::ops::minimum;
use stoke_rollout::{Minibatch, Policy, PolicyOutput};

use crate::Result;
use crate::error::shaped;

/// What the loss takes besides the policy and the minibatch.
#[derive(Clone)]
pub(super) struct Objective {
    /// The paper's epsilon, `[1]`. It is a tensor because it changes as the run goes on.
    pub(super) clip_range: Tensor<1>,
    pub(super) clip_range_vf: Option<f64>,
    pub(super) vf_coef: f64,
    pub(super) ent_coef: f64,
}

impl Bundle for Objective {
    fn pack(self, packed: &mut Packed) {
        let Self { clip_range, clip_range_vf, vf_coef, ent_coef } = self;
        (clip_range, clip_range_vf, vf_coef, ent_coef).pack(packed);
    }

    fn unpack(packed: &mut Packed) -> Self {
        let (clip_range, clip_range_vf, vf_coef, ent_coef) = Bundle::unpack(packed);
        Self { clip_range, clip_range_vf, vf_coef, ent_coef }
    }
}

/// The loss, and a report of five numbers: the policy loss, the value loss, the entropy, the estimate of
/// the KL divergence and the share of clipped ratios. They stay on the device until they are read.
pub(super) type Losses = (Tensor<1>, Tensor<1>);

pub(super) type Loss<P> = fn(&P, (Minibatch, Objective)) -> Result<Losses>;

/// The negative of the paper's objective: the clipped surrogate, less the value error, plus the entropy.
pub(super) fn loss<P: Policy>(
    policy: &P,
    (batch, objective): (Minibatch, Objective),
) -> Result<Losses> {
    let PolicyOutput { distribution, value, .. } = policy.forward(&batch.input)?;
    let value = shaped("the policy's value", "of shape [batch, 1]", value, batch.returns.dims())?;

    let log_probs = distribution.log_prob(batch.actions);
    let log_ratio = log_probs.clone() - batch.log_probs;
    let (ratio, epsilon) = (log_ratio.clone().exp(), objective.clip_range.expand(log_ratio.dims()));
    let clipped = ratio.clone().max_pair(1.0 - epsilon.clone()).min_pair(1.0 + epsilon.clone());
    let surrogate = minimum(ratio.clone() * batch.advantages.clone(), clipped * batch.advantages);
    let policy_loss = -surrogate.mean();

    let value = match objective.clip_range_vf {
        Some(range) => (value - batch.values.clone()).clamp(-range, range) + batch.values,
        None => value,
    };
    let value_loss = mse(value, batch.returns);

    let entropy = distribution.entropy().unwrap_or_else(|| -log_probs).mean();
    let mut total = policy_loss.clone() + value_loss.clone() * objective.vf_coef;
    if objective.ent_coef != 0.0 {
        total = total - entropy.clone() * objective.ent_coef;
    }

    // This estimate is unbiased, and never negative.
    let approx_kl = (ratio.clone() - 1.0 - log_ratio).mean();
    let clip_fraction = (ratio - 1.0).abs().greater(epsilon).float().mean();
    Ok((total, Tensor::cat(vec![policy_loss, value_loss, entropy, approx_kl, clip_fraction], 0)))
}
