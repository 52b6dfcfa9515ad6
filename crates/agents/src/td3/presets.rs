//! TD3's tuned settings.

use stoke_learner::OffPolicyConfig;

use crate::Td3Config;
use crate::shared::{is_locomotion, task};

pub(super) fn driver_defaults() -> OffPolicyConfig {
    let mut config = OffPolicyConfig::default();
    config.learning_starts = 1000;
    config
}

impl Td3Config {
    /// The tuned settings for the env with this id, or the defaults if it has none.
    pub fn preset(env: &str) -> Self {
        let mut config = Self::default();
        if task(env) == "Pendulum-v1" {
            (config.steps, config.batch_size, config.lr) = (20_000, 100, 1e-3);
            (config.tau, config.policy.hidden) = (0.01, Some(vec![64, 64]));
        } else if is_locomotion(env) {
            config.learning_starts = 25_000;
        }
        config
    }
}
