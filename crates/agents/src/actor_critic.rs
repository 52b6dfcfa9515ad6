//! PPO's default policy.

use std::f64::consts::SQRT_2;

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};
use stoke_nn::distribution::{Categorical, Gaussian};
use stoke_nn::{Activation, Init, Mlp, MlpConfig};
use stoke_rng::Rng;
use stoke_rollout::{ActionDistribution, Policy, PolicyInput, PolicyOutput};
use stoke_spaces::{DType, Space};

use crate::error::{Result, require};

/// The settings of an [`ActorCritic`]. The defaults are those of SB3's `MlpPolicy`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ActorCriticConfig {
    /// The widths of the hidden layers, in the actor and in the critic: at most 64 layers of at most
    /// 16,384.
    pub hidden: Vec<usize>,
    /// The activation after each hidden layer.
    pub activation: Activation,
    /// Whether weights start orthogonal, and not as PyTorch's default.
    pub orthogonal_init: bool,
    /// The standard deviation of continuous actions at the start.
    pub initial_std: f64,
    /// The probability with which the critic drops each hidden unit in training.
    pub critic_dropout: f64,
}

impl Default for ActorCriticConfig {
    fn default() -> Self {
        Self {
            hidden: vec![64, 64],
            activation: Activation::Tanh,
            orthogonal_init: true,
            initial_std: 1.0,
            critic_dropout: 0.0,
        }
    }
}

impl ActorCriticConfig {
    /// Creates the policy for these spaces, drawing its weights from `rng`.
    ///
    /// # Errors
    ///
    /// If a setting is impossible, or the actions are neither Discrete nor a Box of floats.
    pub fn init(
        &self,
        observations: &Space,
        actions: &Space,
        device: &Device,
        rng: &mut Rng,
    ) -> Result<ActorCritic> {
        let fits =
            self.hidden.len() <= 64 && self.hidden.iter().all(|width| (1..=16_384).contains(width));
        require(fits, "policy.hidden", "at most 64 widths from 1 to 16384", &self.hidden)?;
        require(
            self.initial_std > 0.0 && self.initial_std.is_finite(),
            "policy.initial_std",
            "finite and above 0",
            self.initial_std,
        )?;
        let dropout = self.critic_dropout;
        require(
            (0.0..1.0).contains(&dropout),
            "policy.critic_dropout",
            "at least 0 and below 1",
            dropout,
        )?;
        let continuous = matches!(actions, Space::Box(space) if matches!(space.dtype(), DType::F32 | DType::F64));
        let supported = continuous || matches!(actions, Space::Discrete(_));
        require(
            supported,
            "action space",
            "Discrete or a Box of floats",
            format_args!("{actions}"),
        )?;

        let init = |gain| if self.orthogonal_init { Init::Orthogonal(gain) } else { Init::Uniform };
        let mut network = |outputs, output_gain, dropout| {
            MlpConfig::new(observations.flat_size(), outputs)
                .with_hidden(self.hidden.iter().copied())
                .with_activation(self.activation)
                .with_dropout(dropout)
                .with_init(init(SQRT_2))
                .with_output_init(init(output_gain))
                .init(device, rng)
        };
        let width = actions.flat_size();
        Ok(ActorCritic {
            actor: network(width, 0.01, 0.0)?,
            critic: network(1, 1.0, self.critic_dropout)?,
            log_std: continuous.then(|| {
                Param::from_tensor(Tensor::full([1, width], self.initial_std.ln(), device))
            }),
        })
    }
}

/// Separate actor and critic networks over flat observations, made by [`ActorCriticConfig`].
#[derive(Module, Debug)]
pub struct ActorCritic {
    actor: Mlp,
    critic: Mlp,
    /// `[1, actions]`, for continuous actions.
    log_std: Option<Param<Tensor<2>>>,
}

impl Policy for ActorCritic {
    fn forward(&self, input: &PolicyInput) -> stoke_rollout::Result<PolicyOutput> {
        Ok(PolicyOutput::new(self.distribution(input)?, self.value(input)?))
    }

    fn distribution(&self, input: &PolicyInput) -> stoke_rollout::Result<ActionDistribution> {
        let output = self.actor.forward(input.observations());
        Ok(match &self.log_std {
            Some(log_std) => Gaussian::new(output, log_std.val())?.into(),
            None => Categorical::new(output)?.into(),
        })
    }

    fn value(&self, input: &PolicyInput) -> stoke_rollout::Result<Tensor<2>> {
        Ok(self.critic.forward(input.observations()))
    }
}
