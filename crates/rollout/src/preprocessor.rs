//! From observations to what a network takes.

use std::fmt;
use std::sync::Arc;

use burn::tensor::{Device, Tensor};
use stoke_backend::fused;
use stoke_spaces::{Batch, Space};

use crate::Result;

type Step = Arc<dyn Fn(Tensor<2>) -> Tensor<2> + Send + Sync>;

/// Encodes observations onto a device, and runs a [collector's](crate::Collector::with_preprocessor)
/// chain of functions on them there.
///
/// A storage keeps observations as the env gave them, and a clone of this to prepare its samples alike.
#[derive(Clone)]
pub struct Preprocessor {
    space: Space,
    device: Device,
    chain: Vec<Step>,
}

impl Preprocessor {
    pub(crate) fn new(space: &Space, device: &Device) -> Self {
        Self { space: space.clone(), device: device.clone().without_autodiff(), chain: Vec::new() }
    }

    pub(crate) fn push(&mut self, step: Step) {
        self.chain.push(step);
    }

    /// The observations as `[batch, features]`.
    ///
    /// # Errors
    ///
    /// If they are of another space.
    pub fn apply(&self, observations: &Batch) -> Result<Tensor<2>> {
        let encoded = self.space.encode_on(observations, &self.device)?;
        Ok(self.chain.iter().fold(encoded, |x, step| step(x)))
    }

    pub(crate) fn space(&self) -> &Space {
        &self.space
    }

    /// Other numbers, on the same device.
    pub(crate) fn tensor<const D: usize>(&self, values: Vec<f32>, shape: [usize; D]) -> Tensor<D> {
        fused::from_host(values, shape, &self.device)
    }
}

impl fmt::Debug for Preprocessor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Preprocessor({} on {:?}, {} steps)", self.space, self.device, self.chain.len())
    }
}
