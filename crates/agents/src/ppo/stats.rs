//! What a step of PPO reports.

use stoke_dist::{Reduction, World};

use crate::{Episodes, Result};

/// What one [`Ppo::step`](crate::Ppo::step) did. The losses are those of its last minibatch, averaged over the ranks.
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
