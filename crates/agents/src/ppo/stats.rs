//! What a step of PPO reports.

use stoke_learner::{Episodes, Stats};

/// What one `step` of [`Ppo`](crate::Ppo) did. As in Stable-Baselines3, the losses are means over its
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

impl From<Stats> for PpoStats {
    fn from(stats: Stats) -> Self {
        let number = |name| stats.get(name).unwrap_or(f64::NAN);
        Self {
            lr: number("charts/learning_rate"),
            policy_loss: number("losses/policy_loss"),
            value_loss: number("losses/value_loss"),
            entropy: number("losses/entropy"),
            approx_kl: number("losses/approx_kl"),
            clip_fraction: number("losses/clipfrac"),
            explained_variance: number("losses/explained_variance"),
            episodes: stats.episodes,
        }
    }
}
