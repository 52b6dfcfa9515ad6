//! The soft update of one tensor.

use burn::backend::DispatchTensor;
use stoke_host::Array;

use crate::{AnyTensor, walk};

/// A tensor of the online network.
#[allow(clippy::large_enum_variant, reason = "a box would cost an allocation in every update")]
#[derive(Debug)]
pub enum Source {
    /// Floats on the `cpu` device.
    Host(Array),
    /// Any other.
    Elsewhere(AnyTensor),
}

impl Source {
    /// Shares the values of `tensor`.
    pub fn of(tensor: &DispatchTensor) -> Self {
        let elsewhere = || Self::Elsewhere(AnyTensor::detached(tensor.clone()));
        Array::of(tensor).map_or_else(elsewhere, Self::Host)
    }

    /// Moves `target` the fraction `weight` of the way to this.
    pub fn blend_into(&self, mut target: DispatchTensor, weight: f64) -> DispatchTensor {
        let source = match (self, stoke_host::values_mut(&mut target)) {
            (Self::Host(source), Some(values)) => {
                match weight {
                    1.0 => values.copy_from_slice(source.values()),
                    _ => stoke_kernels::lerp(values, source.values(), weight as f32),
                }
                return target;
            }
            (Self::Host(source), None) => AnyTensor::detached(source.clone().into_dispatch()),
            (Self::Elsewhere(source), _) => source.clone(),
        };
        walk::revalue(target, |target| {
            let (source, shape) = (source.like(&target), target.shape());
            if weight == 1.0 {
                return source;
            }
            let target = target.flat();
            AnyTensor::from_flat((source.flat() - target.clone()) * weight + target, shape)
        })
    }
}
