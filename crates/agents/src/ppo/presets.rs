//! PPO's tuned settings. They start from those of RL Baselines3 Zoo.

use stoke_envs::AtariConfig;
use stoke_nn::Activation;

use crate::settings::{family, task};
use crate::{ActorCriticConfig, Decay, PpoConfig};

impl PpoConfig {
    /// The tuned settings for the env with this id, or the defaults if it has none.
    pub fn preset(env: &str) -> Self {
        let base = Self::default();
        match task(env) {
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
                    ..base.policy.clone()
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
            _ => Self::from_the_zoo(family(env)),
        }
    }

    fn from_the_zoo(family: &str) -> Self {
        let base =
            Self { normalize_observations: true, normalize_returns: true, ..Self::default() };
        let wide = ActorCriticConfig {
            hidden: Some(vec![256, 256]),
            activation: Activation::Relu,
            orthogonal_init: false,
            initial_std: (-2_f64).exp(),
            ..base.policy.clone()
        };
        // The Zoo's search covered these ten settings.
        let tuned = |[rollout_steps, batch_size, update_epochs]: [usize; 3], numbers: [f64; 7]| {
            let [lr, gamma, gae_lambda, clip_range, ent_coef, vf_coef, max_grad_norm] = numbers;
            let sizes = Self { rollout_steps, batch_size, update_epochs, ..base.clone() };
            Self { lr, gamma, gae_lambda, clip_range, ent_coef, vf_coef, max_grad_norm, ..sizes }
        };
        let humanoid = |config: Self| Self { steps: 10_000_000, policy: wide.clone(), ..config };
        match family {
            // With the Zoo's own, these often settle for standing still or for a poor gait.
            "HalfCheetah" | "Hopper" | "Walker2d" => Self {
                num_envs: 8,
                rollout_steps: 256,
                lr_decay: Decay::Linear,
                vf_coef: 0.25,
                policy: ActorCriticConfig { initial_std: 0.5, ..base.policy.clone() },
                ..base
            },
            "Humanoid" => humanoid(tuned(
                [512, 256, 5],
                [3.56987e-5, 0.95, 0.9, 0.3, 2.38306e-3, 0.431892, 2.0],
            )),
            "HumanoidStandup" => humanoid(tuned(
                [512, 32, 20],
                [2.55673e-5, 0.99, 0.9, 0.3, 3.62109e-6, 0.430793, 0.7],
            )),
            "InvertedPendulum" => {
                tuned([32, 64, 5], [2.22425e-4, 0.999, 0.9, 0.4, 1.37976e-7, 0.19816, 0.3])
            }
            "InvertedDoublePendulum" => {
                tuned([128, 512, 10], [1.55454e-4, 0.98, 0.8, 0.4, 1.05057e-6, 0.695929, 0.5])
            }
            "Reacher" => {
                tuned([512, 32, 5], [1.04019e-4, 0.9, 1.0, 0.3, 7.52585e-8, 0.950368, 0.9])
            }
            "Ant" => base,
            "Swimmer" => Self { gamma: 0.9999, ..base },
            "BipedalWalker" => {
                Self { steps: 5_000_000, num_envs: 32, gamma: 0.999, clip_range: 0.18, ..base }
            }
            "LunarLander" | "LunarLanderContinuous" => Self {
                num_envs: 16,
                rollout_steps: 1024,
                update_epochs: 4,
                gamma: 0.999,
                gae_lambda: 0.98,
                ent_coef: 0.01,
                ..Self::default()
            },
            _ if family.starts_with("MiniGrid-") => {
                Self { steps: 100_000, num_envs: 8, rollout_steps: 128, lr: 2.5e-4, ..base }
            }
            _ => Self::default(),
        }
    }
}
