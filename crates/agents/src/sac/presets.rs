//! SAC's tuned settings. They start from those of RL Baselines3 Zoo.

use stoke_learner::Decay;

use crate::SacConfig;
use crate::shared::{family, task};

impl SacConfig {
    /// The tuned settings for the env with this id, or the defaults if it has none.
    pub fn preset(env: &str) -> Self {
        let mut config = Self::default();
        match task(env) {
            "Pendulum-v1" => {
                (config.steps, config.learning_starts, config.batch_size) = (10_000, 1000, 100);
                (config.lr, config.tau, config.policy.hidden) = (1e-3, 0.01, Some(vec![64, 64]));
            }
            "MountainCarContinuous-v0" => {
                (config.steps, config.learning_starts, config.batch_size) = (40_000, 10_000, 128);
                (config.warmup_action_repeat, config.n_steps) = (25, 3);
                (config.lr, config.policy.hidden) = (1e-3, Some(vec![64, 64]));
            }
            // These three have a higher rate and a shorter warm-up than the Zoo's, to learn sooner.
            _ if matches!(family(env), "HalfCheetah" | "Hopper" | "Walker2d") => {
                (config.lr, config.learning_starts) = (1e-3, 5000);
            }
            _ => config.take_from_the_zoo(family(env)),
        }
        config
    }

    /// The Zoo explores BipedalWalker with gSDE, which Stoke lacks.
    fn take_from_the_zoo(&mut self, family: &str) {
        match family {
            "Ant" => {}
            "Humanoid" => self.steps = 2_000_000,
            "Swimmer" => self.gamma = 0.999,
            "LunarLanderContinuous" => {
                (self.steps, self.lr, self.policy.hidden) = (500_000, 7.3e-4, Some(vec![400, 300]));
                (self.tau, self.lr_decay) = (0.01, Decay::Linear);
            }
            "BipedalWalker" => {
                (self.steps, self.lr, self.policy.hidden) = (500_000, 7.3e-4, Some(vec![400, 300]));
                (self.tau, self.gamma, self.buffer_size) = (0.02, 0.98, 300_000);
                (self.train_every, self.gradient_steps) = (64, 64);
            }
            _ => return,
        }
        self.learning_starts = 10_000;
    }
}
