//! Behaviour cloning's tuned settings.

use stoke_learner::OfflineConfig;

use crate::BcConfig;
use crate::shared::task;

pub(super) fn driver_defaults() -> OfflineConfig {
    let mut config = OfflineConfig::default();
    (config.steps, config.normalize_observations) = (100_000, true);
    config
}

impl BcConfig {
    /// The tuned settings for the env with this id, or the defaults if it has none.
    pub fn preset(env: &str) -> Self {
        let mut config = Self::default();
        if matches!(task(env), "Pendulum-v1" | "CartPole-v1" | "Acrobot-v1") {
            (config.steps, config.lr, config.policy.hidden) = (10_000, 3e-3, vec![64, 64]);
        }
        config
    }
}
