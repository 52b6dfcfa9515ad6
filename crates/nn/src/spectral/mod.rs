//! Spectral normalisation (Miyato et al., 2018).

mod power;

use burn::module::{Flag, Module, Param};
use burn::nn::conv::Conv2d;
use burn::nn::{Linear, PaddingConfig2d};
use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};
use stoke_reflect::recording::is_recorded;
use stoke_rng::Rng;

pub(crate) use power::singular_vectors;

use crate::error::require;
use crate::estimate::Estimate;
use crate::fused::{self, Layer};
use crate::{Activation, Result};

/// Divides a layer's weight by its largest singular value, as
/// `torch.nn.utils.parametrizations.spectral_norm` does.
///
/// The singular vectors `u` and `v` get 15 power iterations at creation, and more in each forward pass
/// in training mode. After `valid()` or `freeze()` they are left alone. They are buffers: saved, copied
/// to targets, and never trained, decayed or counted. A clone has its own.
///
/// A weight of zero gives zeros, where PyTorch gives NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpectralNormConfig {
    power_iterations: usize,
}

impl Default for SpectralNormConfig {
    fn default() -> Self {
        Self::new()
    }
}

impl SpectralNormConfig {
    /// One power iteration in each forward pass.
    pub fn new() -> Self {
        Self { power_iterations: 1 }
    }

    /// Sets the power iterations in each forward pass: from 1 to 1,000.
    #[must_use]
    pub fn with_power_iterations(self, power_iterations: usize) -> Self {
        Self { power_iterations }
    }

    /// Normalises a Linear layer.
    ///
    /// # Errors
    ///
    /// If the number of iterations is out of range, or the weight is empty.
    pub fn linear(&self, layer: Linear, rng: &mut Rng) -> Result<SpectralLinear> {
        let Linear { weight, bias } = layer;
        let [u, v] = self.estimates(weight.val().transpose(), rng)?;
        let (training, power_iterations) = (Param::from_bool(true), self.power_iterations);
        Ok(SpectralLinear { weight, bias, u, v, training, power_iterations })
    }

    /// Normalises a convolution, whose weight counts as a matrix with a row for each output channel.
    ///
    /// # Errors
    ///
    /// As [`linear`](Self::linear).
    pub fn conv2d(&self, layer: Conv2d, rng: &mut Rng) -> Result<SpectralConv2d> {
        let Conv2d { weight, bias, stride, dilation, groups, padding, .. } = layer;
        let [u, v] = self.estimates(weight.val().flatten(1, 3), rng)?;
        let (training, power_iterations) = (Param::from_bool(true), self.power_iterations);
        Ok(SpectralConv2d {
            weight,
            bias,
            u,
            v,
            training,
            power_iterations,
            stride,
            dilation,
            groups,
            padding,
        })
    }

    pub(crate) fn check(&self) -> Result<()> {
        let count = self.power_iterations;
        require((1..=1000).contains(&count), "power_iterations", "from 1 to 1000", count)
    }

    fn estimates(&self, matrix: Tensor<2>, rng: &mut Rng) -> Result<[Estimate; 2]> {
        self.check()?;
        require(!matrix.dims().contains(&0), "weight", "not empty", matrix.dims())?;
        Ok(singular_vectors(matrix, rng).map(Estimate::new))
    }
}

/// The iterations of one forward pass. Like Burn's layers, one outside autodiff does not train.
fn iterations<const D: usize>(weight: &Param<Tensor<D>>, training: &Flag, count: usize) -> usize {
    if training.is_enabled() && (weight.is_autodiff() || is_recorded(weight)) { count } else { 0 }
}

/// A spectrally normalised Linear layer, made by [`SpectralNormConfig::linear`].
///
/// Its state is the raw `weight` (`[inputs, outputs]`), `bias`, `u` (`[outputs]`) and `v` (`[inputs]`).
#[derive(Module, Debug)]
pub struct SpectralLinear {
    weight: Param<Tensor<2>>,
    bias: Option<Param<Tensor<1>>>,
    u: Estimate,
    v: Estimate,
    training: Param<Flag>,
    power_iterations: usize,
}

impl SpectralLinear {
    /// `[..., inputs]` to `[..., outputs]`.
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        let (weight, bias) = self.tensors();
        fused::mlp(input, &[Layer { weight, bias, activation: Activation::Identity }])
    }

    /// The normalised weight, `[inputs, outputs]`, from `u` and `v` as they are.
    pub fn weight(&self) -> Tensor<2> {
        self.weight_after(0)
    }

    /// The weight and the bias for one forward pass.
    pub(crate) fn tensors(&self) -> (Tensor<2>, Option<Tensor<1>>) {
        let iterations = iterations(&self.weight, &self.training, self.power_iterations);
        (self.weight_after(iterations), self.bias.as_ref().map(Param::val))
    }

    fn weight_after(&self, iterations: usize) -> Tensor<2> {
        let raw = self.weight.val();
        raw.clone() / power::sigma(raw.transpose(), &self.u, &self.v, iterations).unsqueeze()
    }
}

/// A spectrally normalised 2D convolution, made by [`SpectralNormConfig::conv2d`].
///
/// Its state is the raw `weight`, `bias`, `u` and `v`, with PyTorch's shapes.
#[derive(Module, Debug)]
pub struct SpectralConv2d {
    weight: Param<Tensor<4>>,
    bias: Option<Param<Tensor<1>>>,
    u: Estimate,
    v: Estimate,
    training: Param<Flag>,
    power_iterations: usize,
    stride: [usize; 2],
    dilation: [usize; 2],
    groups: usize,
    #[module(skip)]
    padding: PaddingConfig2d,
}

impl SpectralConv2d {
    /// `[batch, channels, height, width]` to the same form.
    pub fn forward(&self, input: Tensor<4>) -> Tensor<4> {
        let weight =
            self.weight_after(iterations(&self.weight, &self.training, self.power_iterations));
        let [.., height, width] = weight.dims();
        let conv = Conv2d {
            weight: Param::initialized(self.weight.id, weight),
            bias: self.bias.clone(),
            stride: self.stride,
            kernel_size: [height, width],
            dilation: self.dilation,
            groups: self.groups,
            padding: self.padding.clone(),
        };
        conv.forward(input)
    }

    /// The normalised weight, from `u` and `v` as they are.
    pub fn weight(&self) -> Tensor<4> {
        self.weight_after(0)
    }

    fn weight_after(&self, iterations: usize) -> Tensor<4> {
        let raw = self.weight.val();
        raw.clone() / power::sigma(raw.flatten(1, 3), &self.u, &self.v, iterations).unsqueeze()
    }
}
