//! Numbers to and from tensors, without the conversions of `TensorData`.

use burn::backend::flex::{FlexTensor, Layout};
use burn::tensor::{Bytes, DType, Device, Tensor};

use super::{primitive, values, wrap};

pub(in crate::fused) fn from_host<const D: usize>(
    values: &mut Vec<f32>,
    shape: [usize; D],
    device: &Device,
) -> Option<Tensor<D>> {
    let suits = *device == Device::flex()
        && values.len() == shape.iter().product::<usize>()
        && DType::from(device.settings().float_dtype) == DType::F32;
    let bytes = suits.then(|| Bytes::from_elems(std::mem::take(values)))?;
    let tensor = FlexTensor::new(bytes, Layout::contiguous(shape.into()), DType::F32);
    Some(Tensor::from_dispatch(wrap(tensor)))
}

pub(in crate::fused) fn to_host<const D: usize>(tensor: &Tensor<D>) -> Option<Vec<f32>> {
    let tensor = tensor.clone().into_dispatch();
    Some(values(primitive(&tensor.kind).filter(|tensor| tensor.is_contiguous())?).to_vec())
}
