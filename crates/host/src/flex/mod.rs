//! Flex's tensors inside Burn's dispatch layer.

mod graph;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use burn::backend::flex::{FlexTensor, Layout};
use burn::backend::ops::FloatTensorOps;
use burn::backend::{
    AutodiffBackend, BackendTensor, Dispatch, DispatchAutodiffContext, DispatchDevice,
    DispatchTensor, DispatchTensorKind,
};
use burn::tensor::{DType, Device, Tensor};

pub(crate) use graph::Parents;

use crate::{Array, Buffer, access};

/// The `cpu` device, without autodiff.
pub fn device() -> Option<Device> {
    Some(Device::flex())
}

/// Whether this is flex, with or without autodiff.
pub fn is_host(device: &Device) -> bool {
    matches!(device.clone().without_autodiff().as_dispatch(), DispatchDevice::Flex(_))
}

/// The flex tensor inside, of any dtype.
fn primitive(kind: &DispatchTensorKind) -> Option<&FlexTensor> {
    use BackendTensor::{Autodiff, Bool, Float, Int};
    match kind {
        DispatchTensorKind::Autodiff(inner) => primitive(inner),
        DispatchTensorKind::Flex(Float(tensor) | Int(tensor) | Bool(tensor)) => Some(tensor),
        DispatchTensorKind::Flex(Autodiff(tensor)) => Some(tensor.primitive()),
        _ => None,
    }
}

fn floats(tensor: &DispatchTensor) -> Option<&FlexTensor> {
    primitive(&tensor.kind).filter(|tensor| tensor.dtype() == DType::F32)
}

/// Whether this is an `f32` tensor on the host.
pub fn holds(tensor: &DispatchTensor) -> bool {
    floats(tensor).is_some()
}

/// The elements, if they are `f32`s that lie in host memory in row-major order.
pub fn values(tensor: &DispatchTensor) -> Option<&[f32]> {
    let tensor = floats(tensor)?;
    let range = dense_range(tensor.layout())?;
    // Empty storage need not be aligned for floats.
    Some(if range.is_empty() { &[] } else { &bytemuck::cast_slice(tensor.bytes())[range] })
}

/// Where the elements lie in their storage, if they do so in row-major order. Burn's `contiguous_offsets` makes a call for each axis.
#[inline]
pub(crate) fn dense_range(layout: &Layout) -> Option<Range<usize>> {
    let (mut len, mut is_dense) = (1, true);
    for (&dim, &stride) in layout.shape().iter().zip(layout.strides()).rev() {
        is_dense &= dim == 1 || stride.cast_unsigned() == len;
        len *= dim;
    }
    match len {
        // An empty view may start past the end of its storage.
        0 => Some(0..0),
        _ => is_dense.then(|| layout.start_offset()..layout.start_offset() + len),
    }
}

/// The elements of an `f32` tensor on the host that has no autodiff, to be changed in place. They are
/// copied first if another tensor shares them, or if they lie in another order.
pub fn values_mut(tensor: &mut DispatchTensor) -> Option<&mut [f32]> {
    floats(tensor)?;
    let DispatchTensorKind::Flex(BackendTensor::Float(tensor)) = &mut tensor.kind else {
        return None;
    };
    let range = dense_range(tensor.layout());
    if range.as_ref().is_some_and(Range::is_empty) {
        return Some(&mut []);
    }
    let range = range.filter(|_| tensor.is_unique()).unwrap_or_else(|| {
        // Not from the pool of buffers, whose own handle would keep the values shared for good.
        let old = to_array(tensor);
        *tensor = from_array(Array::from_vec(old.values().to_vec(), old.dims()));
        0..old.values().len()
    });
    tensor.storage_mut().get_mut(range)
}

/// The elements of a tensor on the host as `f32`s, if it is of those, of booleans, or of 32-bit or 64-bit
/// integers that are all exact as an `f32`.
pub fn as_floats(tensor: &DispatchTensor) -> Option<Array> {
    fn convert<T: bytemuck::Pod + Into<i64>>(tensor: &FlexTensor) -> Option<Array> {
        let Some(range) = dense_range(tensor.layout()) else {
            return convert::<T>(&tensor.to_contiguous());
        };
        let numbers = bytemuck::cast_slice::<u8, T>(tensor.bytes()).get(range)?;
        let is_exact = |&number: &T| number.into().unsigned_abs() < 1 << f32::MANTISSA_DIGITS;
        numbers.iter().all(is_exact).then(|| {
            Buffer::fill(tensor.layout().shape().clone(), |out| {
                out.iter_mut().zip(numbers).for_each(|(out, &number)| *out = number.into() as f32);
            })
        })
    }
    let tensor = primitive(&tensor.kind)?;
    match tensor.dtype() {
        DType::F32 => Some(to_array(tensor)),
        DType::I64 => convert::<i64>(tensor),
        DType::I32 => convert::<i32>(tensor),
        dtype @ DType::Bool(_) if dtype.size() == 1 => convert::<u8>(tensor),
        _ => None,
    }
}

/// Whether this is an `f32` tensor on the host whose values no other tensor shares.
pub fn is_sole(tensor: &DispatchTensor) -> bool {
    floats(tensor).is_some_and(FlexTensor::is_unique)
}

/// Changes a parameter's values, in place if no other tensor shares them. With `keep_leaf` it then also
/// stays the same leaf of the autodiff graph. Otherwise it becomes a new one.
///
/// # Panics
///
/// If it is not an `f32` tensor on the host.
pub fn modify(
    mut tensor: DispatchTensor,
    keep_leaf: bool,
    change: impl FnOnce(&mut [f32]),
) -> DispatchTensor {
    const ON_HOST: &str = "the parameter is f32 on the host";
    floats(&tensor).expect(ON_HOST);
    let DispatchTensorKind::Autodiff(inner) = &mut tensor.kind else {
        change(values_mut(&mut tensor).expect(ON_HOST));
        return tensor;
    };
    if let DispatchTensorKind::Flex(BackendTensor::Autodiff(leaf)) = &mut **inner
        && let Some(values) = access::leaf_values(leaf).filter(|_| keep_leaf)
    {
        change(values);
        return tensor;
    }
    let (autodiff, require_grad) = (tensor.autodiff, Dispatch::float_is_require_grad(&tensor));
    let mut tensor = Dispatch::inner(tensor);
    change(values_mut(&mut tensor).expect(ON_HOST));
    forget_old_leaves();
    let tensor = DispatchTensor { autodiff, ..Dispatch::from_inner(tensor) };
    Dispatch::float_set_require_grad(tensor, require_grad)
}

/// Burn keeps a record of each leaf until the next backward pass, and a compiled loop makes none. So one
/// is made here now and then.
fn forget_old_leaves() {
    static LEAVES: AtomicUsize = AtomicUsize::new(1);
    if LEAVES.fetch_add(1, Ordering::Relaxed).is_multiple_of(512) {
        Tensor::<1>::zeros([1], &Device::flex().autodiff()).require_grad().backward();
    }
}

impl Array {
    /// The values of an `f32` tensor on the host. They are copied only if they lie in another order.
    pub fn of(tensor: &DispatchTensor) -> Option<Self> {
        floats(tensor).map(to_array)
    }

    /// A tensor on the host, without autodiff.
    pub fn into_dispatch(self) -> DispatchTensor {
        DispatchTensor {
            kind: DispatchTensorKind::Flex(BackendTensor::Float(from_array(self))),
            autodiff: DispatchAutodiffContext::Disabled,
        }
    }
}

fn to_array(tensor: &FlexTensor) -> Array {
    match dense_range(tensor.layout()) {
        Some(range) => Array::new(tensor.data_arc(), range, tensor.layout().shape().clone()),
        None => to_array(&tensor.to_contiguous()),
    }
}

fn from_array(Array { values, start, shape }: Array) -> FlexTensor {
    let mut strides = vec![1; shape.len()];
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis] * shape[axis].cast_signed();
    }
    FlexTensor::from_arc(values.into_storage(), Layout::new(shape, strides, start), DType::F32)
}

#[cfg(test)]
mod tests {
    use burn::tensor::Bytes;

    use super::*;

    #[test]
    fn an_empty_tensor_has_no_values_wherever_its_storage_lies() {
        let storage = Bytes::from_elems(Vec::<u8>::new());
        let mut tensor = Array::new(storage.into(), 0..0, [0, 3].into()).into_dispatch();
        assert_eq!(values(&tensor), Some(&[][..]));
        assert_eq!(values_mut(&mut tensor), Some(&mut [][..]));
    }
}
