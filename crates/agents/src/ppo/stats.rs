//! What a step of PPO reports.

use burn::tensor::Tensor;
use stoke_dist::{Reduction, World};

use crate::{Episodes, Result};

/// What one [`Ppo::step`](crate::Ppo::step) did. As in Stable-Baselines3, the losses are means over its
/// minibatches, and `approx_kl` over those of its last epoch. All are averaged over the ranks.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PpoStats {
    /// The episodes that ended.
    pub episodes: Episodes,
    /// The learning rate used.
    pub lr: f64,
    /// The clipped surrogate loss.
    pub policy_loss: f64,
    /// The mean squared error of the values.
    pub value_loss: f64,
    /// The mean entropy.
    pub entropy: f64,
    /// An estimate of the KL divergence from the policy that collected the rollout.
    pub approx_kl: f64,
    /// The share of probability ratios outside the clip range.
    pub clip_fraction: f64,
    /// How much of the returns' variance the values explained, before the update.
    pub explained_variance: f64,
}

impl PpoStats {
    /// The numbers, under the names that CleanRL logs them by.
    pub fn metrics(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
        [
            ("charts/learning_rate", self.lr),
            ("losses/policy_loss", self.policy_loss),
            ("losses/value_loss", self.value_loss),
            ("losses/entropy", self.entropy),
            ("losses/approx_kl", self.approx_kl),
            ("losses/clipfrac", self.clip_fraction),
            ("losses/explained_variance", self.explained_variance),
        ]
        .into_iter()
    }

    pub(super) fn average(&mut self, world: &World) -> Result<()> {
        let Self {
            policy_loss,
            value_loss,
            entropy,
            approx_kl,
            clip_fraction,
            explained_variance,
            ..
        } = self;
        let fields =
            [policy_loss, value_loss, entropy, approx_kl, clip_fraction, explained_variance];
        let mut values = fields.each_ref().map(|field| **field);
        world.all_reduce(&mut values, Reduction::Mean)?;
        fields.into_iter().zip(values).for_each(|(field, mean)| *field = mean);
        Ok(())
    }
}

/// The numbers in the report of a minibatch, and the place of the KL divergence among them.
pub(super) const TERMS: usize = 5;
const KL: usize = 3;

/// Reads the KL divergence of a report.
pub(super) fn divergence(report: Tensor<1>) -> f64 {
    report.into_data().iter().nth(KL).unwrap_or(f64::NAN)
}

/// The means of a rollout's reports, from each epoch's sum and number of them. There is at least one epoch.
pub(super) fn means(epochs: Vec<(Tensor<1>, usize)>) -> [f64; TERMS] {
    let (sums, counts): (_, Vec<_>) = epochs.into_iter().unzip();
    let sums: Vec<f64> = Tensor::cat(sums, 0).into_data().iter().collect();
    std::array::from_fn(|term| {
        let first = if term == KL { counts.len() - 1 } else { 0 };
        let total: f64 = sums.as_chunks::<TERMS>().0[first..].iter().map(|sum| sum[term]).sum();
        total / counts[first..].iter().sum::<usize>() as f64
    })
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;

    #[test]
    fn losses_are_means_over_the_rollout_and_the_divergence_over_its_last_epoch() {
        let epochs = [3.0, 13.0].map(|sum| (Tensor::full([TERMS], sum, &Device::flex()), 2));
        assert_eq!(
            divergence(Tensor::from_floats([0.0, 0.0, 0.0, 10.0, 0.0], &Device::flex())),
            10.0
        );
        assert_eq!(means(epochs.into()), [4.0, 4.0, 4.0, 6.5, 4.0]);
    }
}
