//! Updates of parameters, which run outside autodiff.

use std::borrow::Cow;

use burn::backend::flex::FlexTensor;
use burn::backend::{BackendTensor, DispatchTensorKind};
use burn::tensor::DType;

use super::buffer::Buffer;
use super::{dims, primitive, values, wrap};
use crate::fused::{AdamStep, IN_PLACE_LEN, Moments, Scalar};
use crate::{AnyTensor, Grads};

fn read(tensor: &AnyTensor) -> Option<Cow<'_, FlexTensor>> {
    let tensor = primitive(&tensor.0.kind)?;
    Some(if tensor.is_contiguous() {
        Cow::Borrowed(tensor)
    } else {
        Cow::Owned(tensor.to_contiguous())
    })
}

/// The elements, to be changed in place. They are copied first if another tensor shares them.
fn write(tensor: &mut AnyTensor) -> Option<&mut [f32]> {
    let DispatchTensorKind::Flex(BackendTensor::Float(tensor)) = &mut tensor.0.kind else {
        return None;
    };
    if tensor.dtype() != DType::F32 {
        return None;
    }
    if !tensor.is_contiguous() {
        *tensor = tensor.to_contiguous();
    }
    let (start, end) = tensor.layout().contiguous_offsets()?;
    tensor.storage_mut().get_mut(start..end)
}

pub(in crate::fused) fn norm(grads: &Grads) -> Option<Scalar> {
    let squares =
        grads.iter().map(|(_, grad)| Some(stoke_kernels::sum_of_squares(values(&*read(grad)?))));
    Some(Scalar::Host(squares.sum::<Option<f64>>()?.abs().sqrt()))
}

pub(in crate::fused) fn adamw(
    param: &mut AnyTensor,
    grad: &AnyTensor,
    moments: &mut Moments,
    scale: &Scalar,
    step: &AdamStep,
) -> Option<()> {
    let grad = read(grad)?;
    let step = stoke_kernels::AdamStep {
        grad_scale: scale.read() as f32,
        shrink: step.shrink() as f32,
        mean_weight: (1.0 - step.betas.0) as f32,
        square_weight: (1.0 - step.betas.1) as f32,
        step_size: step.step_size() as f32,
        root_correction: step.root_correction() as f32,
        eps: step.eps as f32,
    };
    let (mean, square) = (write(&mut moments.mean)?, write(&mut moments.square)?);
    let old = read(param)?;
    if old.is_unique() || old.layout().num_elements() >= IN_PLACE_LEN {
        stoke_kernels::adamw(write(param)?, mean, square, values(&grad), step);
    } else {
        // The model, or a graph that is still alive, shares the old parameter.
        *param = AnyTensor(wrap(Buffer::fill(dims(&old), |out| {
            out.copy_from_slice(values(&old));
            stoke_kernels::adamw(out, mean, square, values(&grad), step);
        })));
    }
    Some(())
}

pub(in crate::fused) fn lerp(
    target: &mut AnyTensor,
    source: &AnyTensor,
    weight: f64,
) -> Option<()> {
    let source = read(source)?;
    stoke_kernels::lerp(write(target)?, values(&source), weight as f32);
    Some(())
}
