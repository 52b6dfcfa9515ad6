//! PPO's settings.

use serde::{Deserialize, Serialize};
use stoke_envs::NormalizeConfig;

use crate::error::{Result, require};
use crate::{ActorCriticConfig, Decay, settings};

/// The settings of [`Ppo`](crate::Ppo). The defaults are SB3's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct PpoConfig {
    /// Environment steps to train for, over all envs. It is rounded up to whole rollouts.
    pub steps: u64,
    /// Environments that run side by side: at most 65,536.
    pub num_envs: usize,
    /// Steps that each environment takes in a rollout. A rollout holds at most 2^26 transitions.
    pub rollout_steps: usize,
    /// Transitions in a minibatch. The last of a pass may be smaller.
    pub batch_size: usize,
    /// For a recurrent policy, the steps that gradients flow back through. It must divide `rollout_steps`,
    /// and a minibatch holds whole sequences, at least one.
    pub sequence_length: usize,
    /// Passes over each rollout.
    pub update_epochs: usize,
    /// Adam's learning rate.
    pub lr: f64,
    /// How `lr` changes.
    pub lr_decay: Decay,
    /// AdamW's decay of the layers' weights. Biases and norms have none.
    pub weight_decay: f64,
    /// The discount.
    pub gamma: f64,
    /// GAE's trade of bias (0) against variance (1).
    pub gae_lambda: f64,
    /// How far the probability ratio may leave 1 before the objective is flat.
    pub clip_range: f64,
    /// How `clip_range` changes.
    pub clip_range_decay: Decay,
    /// How far a value may leave its old one before its loss is flat; no limit if unset.
    pub clip_range_vf: Option<f64>,
    /// Whether each minibatch's advantages get mean 0 and deviation 1.
    pub normalize_advantage: bool,
    /// The weight of the entropy bonus.
    pub ent_coef: f64,
    /// The weight of the value loss.
    pub vf_coef: f64,
    /// The global norm to which gradients are clipped.
    pub max_grad_norm: f64,
    /// Ends a rollout's updates once the KL estimate passes 1.5 times this. Checking it waits for the
    /// device in each update.
    pub target_kl: Option<f64>,
    /// Whether observations get a running mean of 0 and deviation of 1. Evaluation then needs the
    /// statistics: pass `agent.envs().normalization()` to `Normalize::frozen`.
    pub normalize_observations: bool,
    /// Whether that includes bytes that are no image, such as Atari's RAM.
    pub normalize_bytes: bool,
    /// Whether rewards are divided by the running deviation of the discounted return.
    pub normalize_returns: bool,
    /// Whether updates and acting are recorded once and replayed, on any device but LibTorch's.
    pub compile: bool,
    /// The default policy, where none is given.
    pub policy: ActorCriticConfig,
}

impl Default for PpoConfig {
    fn default() -> Self {
        Self {
            steps: 1_000_000,
            num_envs: 1,
            rollout_steps: 2048,
            batch_size: 64,
            sequence_length: 16,
            update_epochs: 10,
            lr: 3e-4,
            lr_decay: Decay::Constant,
            weight_decay: 0.0,
            gamma: 0.99,
            gae_lambda: 0.95,
            clip_range: 0.2,
            clip_range_decay: Decay::Constant,
            clip_range_vf: None,
            normalize_advantage: true,
            ent_coef: 0.0,
            vf_coef: 0.5,
            max_grad_norm: 0.5,
            target_kl: None,
            normalize_observations: false,
            normalize_bytes: true,
            normalize_returns: false,
            compile: true,
            policy: ActorCriticConfig::default(),
        }
    }
}

impl PpoConfig {
    pub(super) fn normalization(&self) -> NormalizeConfig {
        let mut config = settings::normalization(self.normalize_observations, self.normalize_bytes);
        (config.returns, config.gamma) = (self.normalize_returns, self.gamma);
        config
    }

    /// Checks the algorithm's settings, as creating an agent does. The policy's are checked when it
    /// is made.
    ///
    /// # Errors
    ///
    /// Names the first impossible setting.
    pub fn check(&self) -> Result<()> {
        settings::run_size(self.steps, self.num_envs)?;
        let rollout = self.rollout_steps.saturating_mul(self.num_envs);
        require(
            (1..=1 << 26).contains(&rollout),
            "rollout_steps",
            "from 1 to 2^26 / num_envs",
            self.rollout_steps,
        )?;
        for (key, count) in [
            ("batch_size", self.batch_size),
            ("sequence_length", self.sequence_length),
            ("update_epochs", self.update_epochs),
        ] {
            require(count > 0, key, "at least 1", count)?;
        }
        settings::fraction("gamma", self.gamma)?;
        settings::fraction("gae_lambda", self.gae_lambda)?;
        settings::non_negative("lr", self.lr)?;
        settings::non_negative("weight_decay", self.weight_decay)?;
        settings::non_negative("vf_coef", self.vf_coef)?;
        settings::positive("clip_range", self.clip_range)?;
        settings::positive("clip_range_vf", self.clip_range_vf.unwrap_or(1.0))?;
        settings::positive("max_grad_norm", self.max_grad_norm)?;
        settings::positive("target_kl", self.target_kl.unwrap_or(1.0))?;
        require(self.ent_coef.is_finite(), "ent_coef", "finite", self.ent_coef)
    }
}
