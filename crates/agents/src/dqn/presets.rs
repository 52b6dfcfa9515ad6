//! DQN's tuned settings. They start from those of RL Baselines3 Zoo.

use stoke_envs::AtariConfig;
use stoke_learner::{Decay, OffPolicyConfig};

use crate::DqnConfig;
use crate::shared::task;

/// The driver's settings as Stable-Baselines3's DQN has them.
pub(super) fn driver_defaults() -> OffPolicyConfig {
    let mut config = OffPolicyConfig::default();
    (config.train_every, config.batch_size, config.lr) = (4, 32, 1e-4);
    config
}

impl DqnConfig {
    /// The tuned settings for the env with this id, or the defaults if it has none.
    pub fn preset(env: &str) -> Self {
        let mut config = Self::default();
        match task(env) {
            "CartPole-v1" | "Acrobot-v1" => config.set_classic(),
            "MountainCar-v0" => {
                config.set_classic();
                (config.learning_starts, config.warmup_action_repeat) = (20_000, 25);
            }
            _ if AtariConfig::applies_to(env) => {
                (config.steps, config.buffer_size, config.learning_starts) =
                    (10_000_000, 100_000, 100_000);
                (config.target_update_every, config.final_epsilon) = (1000, 0.01);
            }
            _ => {}
        }
        config
    }

    fn set_classic(&mut self) {
        (self.steps, self.buffer_size, self.learning_starts) = (100_000, 100_000, 1000);
        (self.batch_size, self.n_steps, self.lr, self.lr_decay) = (128, 5, 2e-3, Decay::Linear);
        (self.target_update_every, self.double, self.exploration_fraction) = (500, true, 0.2);
    }
}
