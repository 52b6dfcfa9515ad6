//! SAC's default actor and critics.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};
use stoke_nn::distribution::SquashedGaussian;
use stoke_nn::{Activation, Init, Mlp, MlpConfig, SpectralLayers, ops};
use stoke_rng::Rng;
use stoke_rollout::{ObservationEncoder, Policy, PolicyInput, PolicyOutput};
use stoke_spaces::Space;

use crate::{Result, settings};

/// Estimates of the return after an action. [`Sac`](crate::Sac) trains each, and trusts the least.
pub trait Critics {
    /// One `[batch, 1]` for each critic, from encoded observations and from actions within [-1, 1].
    ///
    /// # Errors
    ///
    /// If the input does not fit the networks.
    fn values(&self, observations: Tensor<2>, actions: Tensor<2>) -> Result<Vec<Tensor<2>>>;

    /// As [`Policy::is_pure`].
    fn is_pure(&self) -> bool {
        false
    }
}

/// The settings of a [`SacActor`] and its [`SacCritics`]. The defaults are those of SB3's policies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SacNetworksConfig {
    /// The widths of the hidden layers, in the actor and in each critic: at most 64 layers of at most
    /// 16,384. If unset, there are two of 256.
    pub hidden: Option<Vec<usize>>,
    /// The critics' own widths, if they are not those.
    pub critic_hidden: Option<Vec<usize>>,
    /// The activation after each hidden layer.
    pub activation: Activation,
    /// Whether each hidden layer has a LayerNorm before its activation.
    pub layer_norm: bool,
    /// Whether the critics' layers between the first and the last have spectral norm, as in Bjorck et
    /// al. (2021). It needs two hidden layers.
    pub spectral_critics: bool,
}

impl Default for SacNetworksConfig {
    fn default() -> Self {
        Self {
            hidden: None,
            critic_hidden: None,
            activation: Activation::Relu,
            layer_norm: false,
            spectral_critics: false,
        }
    }
}

impl SacNetworksConfig {
    /// Creates the networks for these spaces, drawing their weights from `rng`.
    ///
    /// # Errors
    ///
    /// If a setting is impossible, or the actions are not a bounded Box of floats.
    pub fn init(
        &self,
        observations: &Space,
        actions: &Space,
        device: &Device,
        rng: &mut Rng,
    ) -> Result<(SacActor, SacCritics)> {
        settings::hidden("policy.hidden", &self.hidden)?;
        settings::hidden("policy.critic_hidden", &self.critic_hidden)?;
        let width = super::action_width(actions)?;
        let hidden = self.hidden.as_deref().unwrap_or(&[256, 256]);
        let mlp = |inputs, hidden: &[usize], outputs| {
            MlpConfig::new(inputs, outputs)
                .with_hidden(hidden.iter().copied())
                .with_activation(self.activation)
                .with_layer_norm(self.layer_norm)
        };

        let encoder = ObservationEncoder::new(observations, Init::Uniform, device, rng)?;
        let features = encoder.features();
        let network = mlp(features, hidden, 2 * width).init(device, rng)?;
        let actor = SacActor { encoder, network };

        let hidden = self.critic_hidden.as_deref().unwrap_or(hidden);
        let mut critic = mlp(features + width, hidden, 1);
        if self.spectral_critics {
            let expected = "at least two widths for spectral critics";
            crate::error::require(hidden.len() > 1, "policy.hidden", expected, hidden)?;
            critic = critic.with_spectral_norm(SpectralLayers::Chosen((1..hidden.len()).collect()));
        }
        let encoder = ObservationEncoder::new(observations, Init::Uniform, device, rng)?;
        let networks = vec![critic.init(device, rng)?, critic.init(device, rng)?];
        Ok((actor, SacCritics { encoder, networks }))
    }
}

/// An MLP that gives the mean and the log deviation of a squashed Gaussian, made by
/// [`SacNetworksConfig`]. Images pass through a Nature CNN first.
#[derive(Module, Debug)]
pub struct SacActor {
    encoder: ObservationEncoder,
    network: Mlp,
}

impl Policy for SacActor {
    fn forward(&self, input: &PolicyInput) -> stoke_rollout::Result<PolicyOutput> {
        let output = self.network.forward(self.encoder.forward(input.observations())?);
        Ok(PolicyOutput::new(SquashedGaussian::from_output(output)?))
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// Two MLPs over an observation and an action, made by [`SacNetworksConfig`]. Images pass through a
/// Nature CNN that the two share.
#[derive(Module, Debug)]
pub struct SacCritics {
    encoder: ObservationEncoder,
    networks: Vec<Mlp>,
}

impl Critics for SacCritics {
    fn values(&self, observations: Tensor<2>, actions: Tensor<2>) -> Result<Vec<Tensor<2>>> {
        let features = self.encoder.forward(observations)?;
        let input = ops::concat(features, actions);
        Ok(self.networks.iter().map(|network| network.forward(input.clone())).collect())
    }

    fn is_pure(&self) -> bool {
        true
    }
}
