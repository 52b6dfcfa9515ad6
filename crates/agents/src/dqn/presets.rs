//! DQN's tuned settings. They start from those of RL Baselines3 Zoo.

use stoke_envs::AtariConfig;

use crate::settings::task;
use crate::{Decay, DqnConfig};

impl DqnConfig {
    /// The tuned settings for the env with this id, or the defaults if it has none.
    pub fn preset(env: &str) -> Self {
        let classic = Self {
            steps: 100_000,
            buffer_size: 100_000,
            learning_starts: 1000,
            batch_size: 128,
            n_steps: 5,
            lr: 2e-3,
            lr_decay: Decay::Linear,
            target_update_every: 500,
            double: true,
            exploration_fraction: 0.2,
            ..Self::default()
        };
        match task(env) {
            "CartPole-v1" | "Acrobot-v1" => classic,
            "MountainCar-v0" => {
                Self { learning_starts: 20_000, warmup_action_repeat: 25, ..classic }
            }
            _ if AtariConfig::applies_to(env) => Self {
                steps: 10_000_000,
                buffer_size: 100_000,
                learning_starts: 100_000,
                target_update_every: 1000,
                final_epsilon: 0.01,
                ..Self::default()
            },
            _ => Self::default(),
        }
    }
}
