//! The multilayer perceptron.

mod config;
mod dense;

use burn::module::Module;
use burn::nn::LayerNorm;
use burn::tensor::Tensor;
use smallvec::SmallVec;

pub use config::{MlpConfig, SpectralLayers};
use dense::Dense;

use crate::fused::{self, Layer};
use crate::{Activation, Dropout};

/// A multilayer perceptron, made by [`MlpConfig`].
///
/// Its state is `layers.N.weight` (`[inputs, outputs]`) and `layers.N.bias`, with `layers.N.u` and
/// `layers.N.v` for a spectral layer, and `norms.N.gamma` and `norms.N.beta` for a layer norm.
#[derive(Module, Debug)]
pub struct Mlp {
    layers: Vec<Dense>,
    dropout: Option<Dropout>,
    /// One for each hidden layer, or none.
    norms: Vec<LayerNorm>,
    #[module(skip)]
    activation: Activation,
    #[module(skip)]
    output_activation: Activation,
    multiplier: f64,
}

impl Mlp {
    /// `[..., inputs]` to `[..., outputs]`.
    ///
    /// # Panics
    ///
    /// If the last dimension is not `inputs`, as Burn's layers do.
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        let layers = (0..self.layers.len()).map(|index| self.layer(index));
        if self.norms.is_empty() && self.dropout.is_none() {
            return fused::mlp(input, &layers.collect::<SmallVec<[_; 4]>>());
        }
        layers.enumerate().fold(input, |x, (index, layer)| {
            if index + 1 == self.layers.len() {
                return fused::mlp(x, &[layer]);
            }
            let x = fused::mlp(x, &[Layer { activation: Activation::Identity, ..layer }]);
            let x = self.dropout.iter().fold(x, |x, dropout| dropout.forward(x));
            fused::activate(
                self.norms.get(index).into_iter().fold(x, |x, norm| norm.forward(x)),
                self.activation,
            )
        })
    }

    fn layer(&self, index: usize) -> Layer {
        let (mut weight, mut bias) = self.layers[index].tensors();
        if self.multiplier != 1.0 {
            weight = weight * self.multiplier;
            bias = bias.map(|bias| bias * self.multiplier);
        }
        let is_last = index + 1 == self.layers.len();
        Layer {
            weight,
            bias,
            activation: if is_last { self.output_activation } else { self.activation },
        }
    }
}
