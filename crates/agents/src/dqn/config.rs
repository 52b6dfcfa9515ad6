//! DQN's settings and presets.

use serde::{Deserialize, Serialize};
use stoke_spaces::Space;

use crate::error::{Result, require};
use crate::experience::experience_config;
use crate::{Decay, QNetworkConfig, settings};

/// The settings of [`Dqn`](crate::Dqn). The defaults are SB3's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DqnConfig {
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
    /// Environment steps, over all envs, between two target updates.
    pub target_update_every: u64,
    /// Whether the online network picks the next action that the target network values.
    pub double: bool,
    /// Whether transitions are drawn by their last temporal-difference error (Schaul et al., 2016). That waits for the
    /// device in each update.
    pub prioritized_replay: bool,
    /// How much those errors count: from 0, not at all, to 1, in proportion.
    pub priority_alpha: f64,
    /// How much of the bias the importance weights make up for at the start. It rises to 1 in a straight line.
    pub priority_beta: f64,
    /// The probability of a random action at the start.
    pub initial_epsilon: f64,
    /// That probability once it has fallen.
    pub final_epsilon: f64,
    /// The share of `steps` over which it falls, in a straight line.
    pub exploration_fraction: f64,
    /// The global norm to which gradients are clipped.
    pub max_grad_norm: f64,
    /// Whether observations get a running mean of 0 and deviation of 1. The buffer keeps them raw, and a batch
    /// takes the latest statistics. Evaluation needs those too: see `Normalize::frozen`.
    pub normalize_observations: bool,
    /// Whether updates and acting are recorded once and replayed, on any device but LibTorch's.
    pub compile: bool,
    /// The default network, where none is given.
    pub policy: QNetworkConfig,
}

impl Default for DqnConfig {
    fn default() -> Self {
        Self {
            steps: 1_000_000,
            num_envs: 1,
            buffer_size: 1_000_000,
            learning_starts: 100,
            warmup_action_repeat: 1,
            train_every: 4,
            gradient_steps: 1,
            batch_size: 32,
            n_steps: 1,
            gamma: 0.99,
            lr: 1e-4,
            lr_decay: Decay::Constant,
            weight_decay: 0.0,
            tau: 1.0,
            target_update_every: 10_000,
            double: false,
            prioritized_replay: false,
            priority_alpha: 0.6,
            priority_beta: 0.4,
            initial_epsilon: 1.0,
            final_epsilon: 0.05,
            exploration_fraction: 0.1,
            max_grad_norm: 10.0,
            normalize_observations: false,
            compile: true,
            policy: QNetworkConfig::default(),
        }
    }
}

impl DqnConfig {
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
        let every = self.target_update_every;
        require(every > 0, "target_update_every", "at least 1", every)?;
        settings::fraction("priority_alpha", self.priority_alpha)?;
        settings::fraction("priority_beta", self.priority_beta)?;
        settings::fraction("initial_epsilon", self.initial_epsilon)?;
        settings::fraction("final_epsilon", self.final_epsilon)?;
        settings::fraction("exploration_fraction", self.exploration_fraction)?;
        settings::positive("max_grad_norm", self.max_grad_norm)
    }

    /// The exponent of the importance weights after `steps` steps.
    pub(super) fn beta(&self, steps: u64) -> f64 {
        1.0 - (1.0 - self.priority_beta) * Decay::Linear.factor(steps, self.steps)
    }

    /// The probability of a random action after `steps` steps.
    pub(super) fn epsilon(&self, steps: u64) -> f64 {
        // A fraction of 0 gives NaN at the first step, which `min` passes over.
        let done = (steps as f64 / (self.exploration_fraction * self.steps as f64)).min(1.0);
        (self.initial_epsilon * (1.0 - done) + self.final_epsilon * done).min(1.0)
    }
}
