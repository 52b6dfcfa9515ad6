//! SAC's settings and presets.

use serde::{Deserialize, Serialize};
use stoke_spaces::Space;

use crate::error::{Result, require};
use crate::experience::experience_config;
use crate::{Decay, SacNetworksConfig, settings};

/// The settings of [`Sac`](crate::Sac). The defaults are SB3's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SacConfig {
    /// Environment steps to train for, over all envs. It is rounded up to a multiple of `train_every`.
    pub steps: u64,
    /// Environments that run side by side: at most 65,536.
    pub num_envs: usize,
    /// The transitions that the replay buffer holds.
    pub buffer_size: usize,
    /// Steps of uniformly random actions before the first update.
    pub learning_starts: u64,
    /// For how many steps an env keeps each of those actions. Above 1, it finds rewards that take a
    /// sustained push.
    pub warmup_action_repeat: u64,
    /// Environment steps, over all envs, between two rounds of updates.
    pub train_every: u64,
    /// Updates in a round.
    pub gradient_steps: u64,
    /// Transitions in an update.
    pub batch_size: usize,
    /// The rewards that a target sums before it bootstraps.
    pub n_steps: usize,
    /// The discount.
    pub gamma: f64,
    /// Adam's learning rate.
    pub lr: f64,
    /// How `lr` changes.
    pub lr_decay: Decay,
    /// AdamW's decay of the layers' weights. Biases and norms have none.
    pub weight_decay: f64,
    /// How far each target update moves the target network: 1 copies.
    pub tau: f64,
    /// The weight of the entropy: at the start if it is learnt, else throughout.
    pub ent_coef: f64,
    /// Whether that weight is learnt, so that the entropy stays near `target_entropy`.
    pub learn_ent_coef: bool,
    /// If unset, minus the number of elements in an action.
    pub target_entropy: Option<f64>,
    /// Whether observations get a running mean of 0 and deviation of 1. The buffer keeps them raw, and a batch
    /// takes the latest statistics. Evaluation needs those too: see `Normalize::frozen`.
    pub normalize_observations: bool,
    /// Whether updates and acting are recorded once and replayed, on any device but LibTorch's.
    pub compile: bool,
    /// The default networks, where none are given.
    pub policy: SacNetworksConfig,
}

impl Default for SacConfig {
    fn default() -> Self {
        Self {
            steps: 1_000_000,
            num_envs: 1,
            buffer_size: 1_000_000,
            learning_starts: 100,
            warmup_action_repeat: 1,
            train_every: 1,
            gradient_steps: 1,
            batch_size: 256,
            n_steps: 1,
            gamma: 0.99,
            lr: 3e-4,
            lr_decay: Decay::Constant,
            weight_decay: 0.0,
            tau: 0.005,
            ent_coef: 1.0,
            learn_ent_coef: true,
            target_entropy: None,
            normalize_observations: false,
            compile: true,
            policy: SacNetworksConfig::default(),
        }
    }
}

impl SacConfig {
    pub(super) fn network_space(&self, raw: &Space) -> Result<Space> {
        Ok(settings::normalization(self.normalize_observations, true).network_space(raw)?)
    }

    /// Checks the algorithm's settings, as creating an agent does. The networks' are checked when they
    /// are made.
    ///
    /// # Errors
    ///
    /// Names the first impossible setting.
    pub fn check(&self) -> Result<()> {
        settings::run_size(self.steps, self.num_envs)?;
        experience_config!(self).check(self.num_envs)?;
        settings::non_negative("lr", self.lr)?;
        settings::non_negative("weight_decay", self.weight_decay)?;
        settings::fraction("tau", self.tau)?;
        match self.learn_ent_coef {
            true => settings::positive("ent_coef", self.ent_coef)?,
            false => settings::non_negative("ent_coef", self.ent_coef)?,
        }
        let entropy = self.target_entropy.unwrap_or(0.0);
        require(entropy.is_finite(), "target_entropy", "finite", entropy)
    }
}
