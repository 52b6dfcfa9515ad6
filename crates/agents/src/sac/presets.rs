//! SAC's tuned settings. They start from those of RL Baselines3 Zoo.

use crate::settings::{family, task};
use crate::{Decay, SacConfig, SacNetworksConfig};

impl SacConfig {
    /// The tuned settings for the env with this id, or the defaults if it has none.
    pub fn preset(env: &str) -> Self {
        let base = Self::default();
        let small = SacNetworksConfig { hidden: Some(vec![64, 64]), ..base.policy.clone() };
        match task(env) {
            "Pendulum-v1" => {
                Self { steps: 10_000, batch_size: 100, lr: 1e-3, policy: small, ..base }
            }
            "MountainCarContinuous-v0" => Self {
                steps: 40_000,
                learning_starts: 10_000,
                warmup_action_repeat: 25,
                batch_size: 128,
                n_steps: 3,
                lr: 1e-3,
                policy: small,
                ..base
            },
            _ => Self::from_the_zoo(family(env)),
        }
    }

    /// The Zoo explores BipedalWalker with gSDE, which Stoke lacks.
    fn from_the_zoo(family: &str) -> Self {
        let base = Self { learning_starts: 10_000, ..Self::default() };
        let policy = SacNetworksConfig { hidden: Some(vec![400, 300]), ..base.policy.clone() };
        let box2d = Self { steps: 500_000, lr: 7.3e-4, tau: 0.01, policy, ..base };
        match family {
            "Ant" | "HalfCheetah" | "Hopper" | "Walker2d" => base,
            "Humanoid" => Self { steps: 2_000_000, ..base },
            "Swimmer" => Self { gamma: 0.9999, ..base },
            "LunarLanderContinuous" => Self { lr_decay: Decay::Linear, ..box2d },
            "BipedalWalker" => Self {
                buffer_size: 300_000,
                gamma: 0.98,
                tau: 0.02,
                train_every: 64,
                gradient_steps: 64,
                ..box2d
            },
            _ => Self::default(),
        }
    }
}
