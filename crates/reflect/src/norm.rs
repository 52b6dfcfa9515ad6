//! The norm of gradients, which is not read back from its device until someone asks. For Stoke's own
//! crates only.

use burn::tensor::{FloatDType, Tensor};
use stoke_host::Array;

use crate::AnyTensor;

/// One number, where it was computed.
#[derive(Clone, Debug)]
pub enum Scalar {
    /// A number from a kernel on the CPU.
    Host(f64),
    /// A tensor of shape `[1]`.
    Device(Box<Tensor<1>>),
}

impl Scalar {
    /// The number. This waits for the device.
    pub fn read(&self) -> f64 {
        match self {
            Self::Host(number) => *number,
            Self::Device(tensor) => Tensor::clone(tensor).into_scalar(),
        }
    }

    /// What gradients of this norm are multiplied by, to clip them to `max`. NaN stays NaN.
    #[must_use]
    pub fn clip_factor(&self, max: f64) -> Self {
        const EPS: f64 = 1e-6;
        let max = max.max(0.0);
        match self {
            Self::Host(norm) => {
                let factor = max / (norm + EPS);
                Self::Host(if factor > 1.0 { 1.0 } else { factor })
            }
            Self::Device(norm) => {
                let factor = (Tensor::clone(norm) + EPS).recip() * max;
                Self::Device(factor.clone().mask_fill(factor.greater_elem(1.0), 1.0).into())
            }
        }
    }

    /// `values` times this number, whose device and precision may differ.
    pub fn times(&self, values: Tensor<1>) -> Tensor<1> {
        match self {
            Self::Host(1.0) => values,
            Self::Host(factor) => values * *factor,
            Self::Device(factor) => {
                let factor = Tensor::clone(factor).cast(FloatDType::from(values.dtype()));
                let device = values.device();
                values * factor.to_device(&device)
            }
        }
    }
}

/// The L2 norm of float tensors as one vector.
pub fn norm<'a>(tensors: impl Iterator<Item = &'a AnyTensor> + Clone) -> Scalar {
    let on_host = |tensor: &AnyTensor| match stoke_host::values(&tensor.0) {
        Some(values) => Some(stoke_kernels::sum_of_squares(values)),
        None => Some(stoke_kernels::sum_of_squares(Array::of(&tensor.0)?.values())),
    };
    if let Some(squares) = tensors.clone().map(on_host).sum::<Option<f64>>() {
        // An empty sum is -0.
        return Scalar::Host(squares.abs().sqrt());
    }
    let filled = tensors.filter(|tensor| tensor.shape().num_elements() > 0);
    let Some(first) = filled.clone().next() else {
        return Scalar::Host(0.0);
    };
    let device = first.device();
    let is_wide = FloatDType::from(first.dtype()) == FloatDType::F64;
    let dtype = if is_wide { FloatDType::F64 } else { FloatDType::F32 };
    let flat = |tensor: &AnyTensor| tensor.clone().flat().cast(dtype).to_device(&device).into();
    let all = AnyTensor::join_rows(filled.map(flat));
    let [len] = all.dims();
    let rows = if len.is_multiple_of(AnyTensor::ROW) { len / AnyTensor::ROW } else { 1 };
    let all = all.reshape([rows, len / rows]);
    // Divided by the largest first, so that the squares neither overflow nor underflow.
    let largest = all.clone().max_abs_dim(1).max_dim(0).clamp(f32::MIN_POSITIVE, 1e37);
    let squares = (all / largest.clone()).square().sum_dim(1).sum_dim(0);
    Scalar::Device((squares.sqrt() * largest).reshape([1]).into())
}
