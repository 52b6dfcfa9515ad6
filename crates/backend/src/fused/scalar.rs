//! A number that is not read back from its device until someone asks.

use burn::tensor::{FloatDType, Tensor};

/// One number, where it was computed.
#[derive(Clone, Debug)]
pub enum Scalar {
    /// From a kernel on the CPU.
    Host(f64),
    /// Of shape `[1]`.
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
    pub(crate) fn times(&self, values: Tensor<1>) -> Tensor<1> {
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
