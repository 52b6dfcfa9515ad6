//! The multilayer perceptron.

use burn::module::Module;
use burn::nn::Linear;
use burn::tensor::{Device, Tensor};
use serde::{Deserialize, Serialize};
use stoke_backend::fused;
use stoke_rng::Rng;

use crate::init::Fans;
use crate::{Activation, Init, Result};

/// The settings of an [`Mlp`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MlpConfig {
    inputs: usize,
    outputs: usize,
    hidden: Vec<usize>,
    activation: Activation,
    init: Init,
    output_init: Option<Init>,
}

impl MlpConfig {
    /// One linear layer, initialised as PyTorch's. Hidden layers get ReLU.
    pub fn new(inputs: usize, outputs: usize) -> Self {
        Self {
            inputs,
            outputs,
            hidden: Vec::new(),
            activation: Activation::Relu,
            init: Init::Uniform,
            output_init: None,
        }
    }

    /// Sets the widths of the hidden layers.
    #[must_use]
    pub fn with_hidden(self, widths: impl IntoIterator<Item = usize>) -> Self {
        Self { hidden: widths.into_iter().collect(), ..self }
    }

    /// Sets the activation after each hidden layer.
    #[must_use]
    pub fn with_activation(self, activation: Activation) -> Self {
        Self { activation, ..self }
    }

    /// Sets how the layers are initialised.
    #[must_use]
    pub fn with_init(self, init: Init) -> Self {
        Self { init, ..self }
    }

    /// Initialises the last layer differently from the others.
    #[must_use]
    pub fn with_output_init(self, init: Init) -> Self {
        Self { output_init: Some(init), ..self }
    }

    /// Creates the network, drawing its weights from `rng`.
    ///
    /// # Errors
    ///
    /// If a width is zero.
    pub fn init(&self, device: &Device, rng: &mut Rng) -> Result<Mlp> {
        let widths = [&[self.inputs], &self.hidden[..], &[self.outputs]].concat();
        let mut layers = Vec::new();
        for (index, pair) in widths.windows(2).enumerate() {
            let fans = Fans::linear(pair[0], pair[1]);
            let init = self.output_init.filter(|_| index == self.hidden.len()).unwrap_or(self.init);
            init.check()?;
            fans.check(&format!("layers.{index}"))?;
            layers.push(init.linear(fans, device, rng));
        }
        Ok(Mlp { layers, activation: self.activation })
    }
}

/// A multilayer perceptron, made by [`MlpConfig`].
#[derive(Module, Debug)]
pub struct Mlp {
    layers: Vec<Linear>,
    #[module(skip)]
    activation: Activation,
}

impl Mlp {
    /// `[..., inputs]` to `[..., outputs]`.
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        let layers: Vec<_> = (self.layers.iter().enumerate())
            .map(|(index, layer)| fused::Layer {
                weight: layer.weight.val(),
                bias: layer.bias.as_ref().map(|bias| bias.val()),
                activation: if index + 1 < self.layers.len() {
                    self.activation
                } else {
                    Activation::Identity
                },
            })
            .collect();
        fused::mlp(input, &layers)
    }
}
