//! CrossQ's tuned settings.

use stoke_learner::OffPolicyConfig;

use crate::CrossQConfig;
use crate::shared::{is_locomotion, task};

pub(super) fn driver_defaults() -> OffPolicyConfig {
    let mut config = OffPolicyConfig::default();
    config.lr = 1e-3;
    config
}

impl CrossQConfig {
    /// The tuned settings for the env with this id, or the defaults if it has none.
    pub fn preset(env: &str) -> Self {
        let mut config = Self::default();
        if task(env) == "Pendulum-v1" {
            (config.steps, config.learning_starts, config.batch_size) = (15_000, 1000, 100);
            (config.policy.hidden, config.policy.critic_hidden) = (vec![64, 64], vec![64, 64]);
        } else if is_locomotion(env) {
            (config.learning_starts, config.policy.critic_hidden) = (5000, vec![256, 256]);
        }
        config
    }
}
