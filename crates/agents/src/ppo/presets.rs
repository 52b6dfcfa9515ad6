//! PPO's tuned settings. They start from those of RL Baselines3 Zoo.

use stoke_envs::AtariConfig;
use stoke_nn::Activation;

use crate::{ActorCriticConfig, Decay, PpoConfig};

impl PpoConfig {
    /// The tuned settings for the env with this id, or the defaults if it has none.
    pub fn preset(env: &str) -> Self {
        let base = Self::default();
        match env {
            "CartPole-v1" => Self {
                steps: 100_000,
                num_envs: 8,
                rollout_steps: 32,
                batch_size: 256,
                update_epochs: 20,
                lr: 1e-3,
                lr_decay: Decay::Linear,
                gamma: 0.98,
                gae_lambda: 0.8,
                clip_range_decay: Decay::Linear,
                ..base
            },
            "Pendulum-v1" => Self {
                steps: 300_000,
                num_envs: 4,
                rollout_steps: 1024,
                batch_size: 256,
                update_epochs: 2,
                lr: 1e-3,
                gamma: 0.9,
                policy: ActorCriticConfig {
                    activation: Activation::Relu,
                    initial_std: 2.0,
                    ..base.policy
                },
                ..base
            },
            "Acrobot-v1" => Self {
                num_envs: 16,
                rollout_steps: 256,
                batch_size: 256,
                update_epochs: 4,
                lr: 1e-3,
                lr_decay: Decay::Linear,
                gae_lambda: 0.94,
                normalize_observations: true,
                normalize_returns: true,
                ..base
            },
            "MountainCar-v0" => Self {
                num_envs: 16,
                rollout_steps: 16,
                update_epochs: 4,
                gae_lambda: 0.98,
                normalize_observations: true,
                normalize_returns: true,
                ..base
            },
            "MountainCarContinuous-v0" => Self {
                steps: 200_000,
                num_envs: 16,
                rollout_steps: 256,
                batch_size: 256,
                lr_decay: Decay::Linear,
                normalize_observations: true,
                normalize_returns: true,
                ..base
            },
            _ if AtariConfig::applies_to(env) => Self {
                steps: 10_000_000,
                num_envs: 8,
                rollout_steps: 128,
                batch_size: 256,
                update_epochs: 4,
                lr: 2.5e-4,
                lr_decay: Decay::Linear,
                clip_range: 0.1,
                clip_range_decay: Decay::Linear,
                ent_coef: 0.01,
                ..base
            },
            _ => base,
        }
    }
}
