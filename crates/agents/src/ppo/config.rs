//! PPO's settings and presets.

use serde::{Deserialize, Serialize};
use stoke_nn::Activation;

use crate::ActorCriticConfig;
use crate::error::{Result, require};

/// How a setting changes over a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decay {
    /// It stays as it is.
    #[default]
    Constant,
    /// It falls in a straight line, to 0 at the last step.
    Linear,
}

impl Decay {
    /// The factor once `done` of `total` steps are taken. A last rollout may overshoot.
    pub(super) fn factor(self, done: u64, total: u64) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Linear => total.saturating_sub(done) as f64 / total as f64,
        }
    }
}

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
            policy: ActorCriticConfig::default(),
        }
    }
}

impl PpoConfig {
    /// The tuned settings for the env with this id, or the defaults if it has none.
    pub fn preset(env: &str) -> Self {
        let base = Self::default();
        match env {
            "CartPole-v1" => Self {
                steps: 100_000,
                num_envs: 8,
                rollout_steps: 32,
                batch_size: 256,
                update_epochs: 20,
                lr: 1e-3,
                lr_decay: Decay::Linear,
                gamma: 0.98,
                gae_lambda: 0.8,
                clip_range_decay: Decay::Linear,
                ..base
            },
            "Pendulum-v1" => Self {
                steps: 300_000,
                num_envs: 4,
                rollout_steps: 1024,
                batch_size: 256,
                update_epochs: 2,
                lr: 1e-3,
                gamma: 0.9,
                policy: ActorCriticConfig {
                    activation: Activation::Relu,
                    initial_std: 2.0,
                    ..base.policy
                },
                ..base
            },
            _ if env.contains("ALE/") || env.contains("NoFrameskip-v") => Self {
                steps: 10_000_000,
                num_envs: 8,
                rollout_steps: 128,
                batch_size: 256,
                update_epochs: 4,
                lr: 2.5e-4,
                lr_decay: Decay::Linear,
                clip_range: 0.1,
                clip_range_decay: Decay::Linear,
                ent_coef: 0.01,
                ..base
            },
            _ => base,
        }
    }

    /// Checks the algorithm's settings, as creating an agent does. The policy's are checked when it
    /// is made.
    ///
    /// # Errors
    ///
    /// Names the first impossible setting.
    pub fn check(&self) -> Result<()> {
        require((1..=1 << 60).contains(&self.steps), "steps", "from 1 to 2^60", self.steps)?;
        require(
            (1..=1 << 16).contains(&self.num_envs),
            "num_envs",
            "from 1 to 65536",
            self.num_envs,
        )?;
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
        for (key, value) in [("gamma", self.gamma), ("gae_lambda", self.gae_lambda)] {
            require((0.0..=1.0).contains(&value), key, "from 0 to 1", value)?;
        }
        for (key, value) in [("lr", self.lr), ("vf_coef", self.vf_coef)] {
            require(value >= 0.0 && value.is_finite(), key, "finite and at least 0", value)?;
        }
        let positive = [
            ("clip_range", Some(self.clip_range)),
            ("clip_range_vf", self.clip_range_vf),
            ("max_grad_norm", Some(self.max_grad_norm)),
            ("target_kl", self.target_kl),
        ];
        for (key, value) in positive.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            require(value > 0.0 && value.is_finite(), key, "finite and above 0", value)?;
        }
        require(self.ent_coef.is_finite(), "ent_coef", "finite", self.ent_coef)
    }
}
