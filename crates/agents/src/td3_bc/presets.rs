//! TD3+BC's tuned settings.

use stoke_learner::OfflineConfig;

use crate::Td3BcConfig;
use crate::shared::task;

pub(super) fn driver_defaults() -> OfflineConfig {
    let mut config = OfflineConfig::default();
    config.normalize_observations = true;
    config
}

impl Td3BcConfig {
    /// The tuned settings for the env with this id, or the defaults if it has none.
    pub fn preset(env: &str) -> Self {
        let mut config = Self::default();
        if task(env) == "Pendulum-v1" {
            (config.steps, config.lr, config.policy.hidden) = (30_000, 1e-3, Some(vec![64, 64]));
        }
        config
    }
}
