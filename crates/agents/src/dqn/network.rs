//! What DQN learns, and its default network.

use burn::module::{Devices, Module, ModuleMapper, ModuleVisitor};
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};
use stoke_nn::distribution::Categorical;
use stoke_nn::{Activation, Init, Mlp, MlpConfig};
use stoke_rng::Rng;
use stoke_rollout::{ActionDistribution, ObservationEncoder, Policy, PolicyInput, PolicyOutput};
use stoke_spaces::Space;

use crate::{Result, settings};

/// An estimate of the return after each action.
pub trait QFunction {
    /// `[batch, actions]`, from encoded observations.
    ///
    /// # Errors
    ///
    /// If they do not fit the network.
    fn values(&self, observations: Tensor<2>) -> stoke_rollout::Result<Tensor<2>>;

    /// As [`Policy::is_pure`].
    fn is_pure(&self) -> bool {
        false
    }
}

impl QFunction for Mlp {
    fn values(&self, observations: Tensor<2>) -> stoke_rollout::Result<Tensor<2>> {
        Ok(self.forward(observations))
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// A [`QFunction`] as a [`Policy`], whose likeliest action is the allowed one of the highest value.
#[derive(Clone, Debug)]
pub struct Greedy<Q>(pub Q);

impl<Q: QFunction> Policy for Greedy<Q> {
    fn forward(&self, input: &PolicyInput) -> stoke_rollout::Result<PolicyOutput> {
        let choices = Categorical::new(self.0.values(input.observations())?)?;
        Ok(PolicyOutput::new(ActionDistribution::from(choices).with_mask(input.action_mask())?))
    }

    fn is_pure(&self) -> bool {
        self.0.is_pure()
    }
}

/// It has the paths of the network inside.
impl<Q: Module> Module for Greedy<Q> {
    fn collect_devices(&self, devices: Devices) -> Devices {
        self.0.collect_devices(devices)
    }

    fn fork(self, device: &Device) -> Self {
        Self(self.0.fork(device))
    }

    fn to_device(self, device: &Device) -> Self {
        Self(self.0.to_device(device))
    }

    fn train(self) -> Self {
        Self(self.0.train())
    }

    fn valid(&self) -> Self {
        Self(self.0.valid())
    }

    fn materialize(self) -> Self {
        Self(self.0.materialize())
    }

    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        self.0.visit(visitor);
    }

    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        Self(self.0.map(mapper))
    }
}

/// The settings of a [`QNetwork`]. The defaults are those of SB3's policies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct QNetworkConfig {
    /// The widths of the hidden layers: at most 64 layers of at most 16,384. If unset, there are two of
    /// 64, or none after the CNN of a lone image.
    pub hidden: Option<Vec<usize>>,
    /// The activation after each hidden layer.
    pub activation: Activation,
    /// Whether each hidden layer has a LayerNorm before its activation.
    pub layer_norm: bool,
}

impl Default for QNetworkConfig {
    fn default() -> Self {
        Self { hidden: None, activation: Activation::Relu, layer_norm: false }
    }
}

impl QNetworkConfig {
    /// Creates the network for these spaces, drawing its weights from `rng`.
    ///
    /// # Errors
    ///
    /// If a setting is impossible, or the actions are not Discrete.
    pub fn init(
        &self,
        observations: &Space,
        actions: &Space,
        device: &Device,
        rng: &mut Rng,
    ) -> Result<QNetwork> {
        settings::hidden("policy.hidden", &self.hidden)?;
        let actions = super::action_count(actions)?;
        let encoder = ObservationEncoder::new(observations, Init::Uniform, device, rng)?;
        let network = MlpConfig::new(encoder.features(), actions)
            .with_hidden(settings::widths(&self.hidden, &encoder))
            .with_activation(self.activation)
            .with_layer_norm(self.layer_norm)
            .init(device, rng)?;
        Ok(QNetwork { encoder, network })
    }
}

/// An MLP with one output for each action, made by [`QNetworkConfig`]. Images pass through a Nature CNN
/// first.
#[derive(Module, Debug)]
pub struct QNetwork {
    encoder: ObservationEncoder,
    network: Mlp,
}

impl QFunction for QNetwork {
    fn values(&self, observations: Tensor<2>) -> stoke_rollout::Result<Tensor<2>> {
        Ok(self.network.forward(self.encoder.forward(observations)?))
    }

    fn is_pure(&self) -> bool {
        true
    }
}
