//! The twins of the fused operations, in ordinary Burn operations. They are the kernels' test oracle too.

use burn::tensor::{Tensor, module};

use super::Layer;

pub(super) fn mlp<const D: usize>(input: Tensor<D>, layers: &[Layer]) -> Tensor<D> {
    layers.iter().fold(input, |x, layer| {
        layer.activation.plain(module::linear(x, layer.weight.clone(), layer.bias.clone()))
    })
}
