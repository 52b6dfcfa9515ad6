//! The twins of the fused operations, in ordinary Burn operations. They are the kernels' test oracle too.

use burn::tensor::ops::ConvOptions;
use burn::tensor::{Tensor, module};

use super::{Convolution, Layer};

pub(super) fn mlp<const D: usize>(input: Tensor<D>, layers: &[Layer]) -> Tensor<D> {
    layers.iter().fold(input, |x, layer| {
        layer.activation.plain(module::linear(x, layer.weight.clone(), layer.bias.clone()))
    })
}

pub(super) fn convolutions(images: Tensor<4>, layers: &[Convolution]) -> Tensor<4> {
    layers.iter().fold(images, |x, layer| {
        let options = ConvOptions::new(layer.stride, [0; 2], [1; 2], 1);
        layer.activation.plain(module::conv2d(x, layer.weight.clone(), layer.bias.clone(), options))
    })
}
