//! PQN's tuned settings. They start from the authors'.

use stoke_learner::{Decay, OnPolicyConfig};

use crate::shared::task;
use crate::{PqnConfig, QNetworkConfig};

pub(super) fn driver_defaults() -> OnPolicyConfig {
    let mut config = OnPolicyConfig::default();
    (config.num_envs, config.rollout_steps, config.batch_size) = (32, 32, 128);
    (config.update_epochs, config.gae_lambda, config.lr_decay) = (4, 0.65, Decay::Linear);
    config
}

pub(super) fn network_defaults() -> QNetworkConfig {
    QNetworkConfig { layer_norm: true, ..QNetworkConfig::default() }
}

impl PqnConfig {
    /// The tuned settings for the env with this id, or the defaults if it has none.
    pub fn preset(env: &str) -> Self {
        let mut config = Self::default();
        if matches!(task(env), "CartPole-v1" | "Acrobot-v1") {
            (config.steps, config.lr, config.gae_lambda) = (300_000, 1e-3, 0.95);
            (config.normalize_observations, config.normalize_returns) = (true, true);
        }
        config
    }
}
