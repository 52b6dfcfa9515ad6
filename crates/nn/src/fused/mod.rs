//! Stacks of layers as one node of the autodiff graph, which keeps them fast where nothing is compiled.
//!
//! Each function here runs a SIMD kernel if all its tensors are `f32` on the `cpu` device and their shapes
//! agree. Otherwise it runs its twin in [`plain`], which is what a recording sees, and what reports a wrong
//! shape.

mod activation;
mod mlp;
mod plain;
#[cfg(test)]
mod tests;

use burn::tensor::Tensor;

use crate::Activation;

/// One layer of [`mlp`](fn@mlp): `activation(x weight + bias)`.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    /// `[inputs, outputs]`.
    pub(crate) weight: Tensor<2>,
    pub(crate) bias: Option<Tensor<1>>,
    pub(crate) activation: Activation,
}

/// Applies the layers in turn to the last dimension of `input`.
pub(crate) fn mlp<const D: usize>(input: Tensor<D>, mut layers: &[Layer]) -> Tensor<D> {
    let mut x = input;
    while let Some((output, done)) = mlp::first_layers(&x, layers) {
        (x, layers) = (output, &layers[done..]);
    }
    plain::mlp(x, layers)
}

/// Applies an activation.
pub(crate) fn activate<const D: usize>(x: Tensor<D>, activation: Activation) -> Tensor<D> {
    activation::activate(&x, activation).unwrap_or_else(|| activation.plain(x))
}
