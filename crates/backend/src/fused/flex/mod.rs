//! The fused operations on the flex backend. Each returns `None` for tensors that it cannot serve.

mod buffer;
mod conv;
mod elements;
mod extension;
mod host;
mod means;
mod mlp;
mod optim;
mod sample;
mod terms;

use burn::backend::flex::FlexTensor;
use burn::backend::{BackendTensor, DispatchAutodiffContext, DispatchTensor, DispatchTensorKind};
use burn::tensor::DType;
use stoke_kernels::Activation as Kernel;

use super::Activation;

pub(super) use conv::convolutions;
pub(super) use elements::{activate, columns, concat, minimum};
pub(super) use host::{from_host, to_host};
pub(super) use means::{clipped_surrogate, huber, mse, weighted_means};
pub(super) use mlp::mlp;
pub(super) use optim::{adamw, lerp, norm};
pub(super) use sample::{gaussian_sample, squashed_log_prob};
pub(super) use terms::{categorical_entropy, categorical_log_prob, gaussian_log_prob};

/// The flex tensor inside, if it is one of `f32`.
fn primitive(kind: &DispatchTensorKind) -> Option<&FlexTensor> {
    let tensor = match kind {
        DispatchTensorKind::Autodiff(inner) => return primitive(inner),
        DispatchTensorKind::Flex(BackendTensor::Float(tensor)) => tensor,
        DispatchTensorKind::Flex(BackendTensor::Autodiff(tensor)) => tensor.primitive(),
        _ => return None,
    };
    (tensor.dtype() == DType::F32).then_some(tensor)
}

pub(super) fn host_bytes(tensor: &crate::AnyTensor) -> Option<&[u8]> {
    let tensor = primitive(&tensor.0.kind).filter(|tensor| tensor.is_contiguous())?;
    Some(bytemuck::cast_slice(values(tensor)))
}

fn wrap(tensor: FlexTensor) -> DispatchTensor {
    DispatchTensor {
        kind: DispatchTensorKind::Flex(BackendTensor::Float(tensor)),
        autodiff: DispatchAutodiffContext::Disabled,
    }
}

/// The tensor, copied only if its elements are not in row-major order.
fn dense(tensor: FlexTensor) -> FlexTensor {
    if tensor.is_contiguous() { tensor } else { tensor.to_contiguous() }
}

/// The elements of a [`dense`] tensor.
fn values(tensor: &FlexTensor) -> &[f32] {
    // An empty view may start past the end of its storage.
    if tensor.layout().num_elements() == 0 {
        return &[];
    }
    tensor.as_slice().expect("operands are contiguous f32")
}

fn dims(tensor: &FlexTensor) -> &[usize] {
    tensor.layout().shape()
}

/// The kernel of an activation, if it has one.
fn kernel(activation: Activation) -> Option<Kernel> {
    match activation {
        Activation::Identity => Some(Kernel::Identity),
        Activation::Relu => Some(Kernel::Relu),
        Activation::LeakyRelu => Some(Kernel::LeakyRelu),
        Activation::Tanh => Some(Kernel::Tanh),
        Activation::Elu => Some(Kernel::Elu),
        Activation::Silu | Activation::Gelu => None,
    }
}
