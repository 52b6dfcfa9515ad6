//! TQC's tuned settings. Those for MuJoCo drop as many atoms as the paper does.

use crate::TqcConfig;
use crate::shared::{family, is_locomotion, task};

impl TqcConfig {
    /// The tuned settings for the env with this id, or the defaults if it has none.
    pub fn preset(env: &str) -> Self {
        let mut config = Self::default();
        if task(env) == "Pendulum-v1" {
            (config.steps, config.learning_starts, config.batch_size) = (10_000, 1000, 100);
            (config.lr, config.tau, config.policy.hidden) = (1e-3, 0.01, Some(vec![64, 64]));
        } else if is_locomotion(env) {
            config.learning_starts = 10_000;
            match family(env) {
                "Hopper" => config.top_quantiles_to_drop_per_net = 5,
                "HalfCheetah" => config.top_quantiles_to_drop_per_net = 0,
                _ => {}
            }
        }
        config
    }
}
