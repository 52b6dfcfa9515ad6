//! The settings of the default policy.

use std::f64::consts::SQRT_2;

use burn::module::Param;
use burn::nn::LstmConfig;
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};
use stoke_nn::{Activation, Init, MlpConfig, init_lstm, init_lstm_uniform};
use stoke_rng::Rng;
use stoke_rollout::ObservationEncoder;
use stoke_spaces::{DType, Space};

use super::{ActorCritic, Choices};
use crate::error::{Result, require};
use crate::settings;

/// The settings of an [`ActorCritic`]. The defaults are those of SB3's policies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ActorCriticConfig {
    /// The widths of the hidden layers, in the actor and in the critic: at most 64 layers of at most
    /// 16,384. If unset, there are two of 64, or none after the CNN of a lone image.
    pub hidden: Option<Vec<usize>>,
    /// The critic's own widths, if they are not those.
    pub critic_hidden: Option<Vec<usize>>,
    /// The size of an LSTM before the actor's MLP and of another before the critic's: at most 4,096.
    pub lstm: Option<usize>,
    /// Whether the LSTMs start as PyTorch's and sb3-contrib's do, and not by [`init_lstm`].
    pub uniform_lstm: bool,
    /// The activation after each hidden layer.
    pub activation: Activation,
    /// Whether each hidden layer has a LayerNorm before its activation.
    pub layer_norm: bool,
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
            hidden: None,
            critic_hidden: None,
            lstm: None,
            uniform_lstm: true,
            activation: Activation::Tanh,
            layer_norm: false,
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
    /// If a setting is impossible, or the actions are nested or a Box of integers.
    pub fn init(
        &self,
        observations: &Space,
        actions: &Space,
        device: &Device,
        rng: &mut Rng,
    ) -> Result<ActorCritic> {
        self.check()?;
        let (choices, continuous) = match actions {
            Space::MultiDiscrete(space) => (Choices::Several(space.nvec().to_vec()), false),
            Space::MultiBinary(_) => (Choices::Binary, false),
            Space::Box(space) if matches!(space.dtype(), DType::F32 | DType::F64) => {
                (Choices::One, true)
            }
            _ => {
                let expected = "Discrete, MultiDiscrete, MultiBinary or a Box of floats";
                require(
                    matches!(actions, Space::Discrete(_)),
                    "action space",
                    expected,
                    format_args!("{actions}"),
                )?;
                (Choices::One, false)
            }
        };
        let init = |gain| if self.orthogonal_init { Init::Orthogonal(gain) } else { Init::Uniform };
        let encoder = ObservationEncoder::new(observations, init(SQRT_2), device, rng)?;
        let (features, hidden) = (encoder.features(), settings::widths(&self.hidden, &encoder));

        let mut lstms = Vec::new();
        if let Some(size) = self.lstm {
            lstms.extend([(); 2].map(|()| LstmConfig::new(features, size, true).init(device)));
            let draw = if self.uniform_lstm { init_lstm_uniform } else { init_lstm };
            draw(&mut lstms, rng)?;
        }
        let mut network = |hidden: &[usize], outputs, output_gain, dropout| {
            MlpConfig::new(self.lstm.unwrap_or(features), outputs)
                .with_hidden(hidden.iter().copied())
                .with_layer_norm(self.layer_norm)
                .with_activation(self.activation)
                .with_dropout(dropout)
                .with_init(init(SQRT_2))
                .with_output_init(init(output_gain))
                .init(device, rng)
        };
        let width = actions.flat_size();
        Ok(ActorCritic {
            encoder,
            lstms,
            actor: network(&hidden, width, 0.01, 0.0)?,
            critic: network(
                self.critic_hidden.as_ref().unwrap_or(&hidden),
                1,
                1.0,
                self.critic_dropout,
            )?,
            log_std: continuous.then(|| {
                Param::from_tensor(Tensor::full([1, width], self.initial_std.ln(), device))
            }),
            choices,
        })
    }

    fn check(&self) -> Result<()> {
        settings::hidden("policy.hidden", &self.hidden)?;
        settings::hidden("policy.critic_hidden", &self.critic_hidden)?;
        let (lstm, std, dropout) = (self.lstm.unwrap_or(1), self.initial_std, self.critic_dropout);
        require((1..=4096).contains(&lstm), "policy.lstm", "from 1 to 4096", lstm)?;
        settings::positive("policy.initial_std", std)?;
        require(
            (0.0..1.0).contains(&dropout),
            "policy.critic_dropout",
            "at least 0 and below 1",
            dropout,
        )
    }
}
