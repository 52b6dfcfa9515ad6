//! Turns observations into a network's input.

use std::fmt;
use std::sync::Arc;

use burn::tensor::{DType, Device, Tensor, TensorData};
use stoke_host::{Array, Buffer};
use stoke_spaces::{Batch, Space};

use crate::Result;

type Transform = Arc<dyn Fn(Tensor<2>) -> Tensor<2> + Send + Sync>;

/// Encodes observations onto a device, and runs a [collector's](crate::Collector::with_preprocessor)
/// chain of functions on them there.
///
/// A storage keeps observations as the env gave them, and a clone of this to prepare its samples alike.
#[derive(Clone)]
pub struct Preprocessor {
    space: Space,
    device: Device,
    /// Whether a vector of floats becomes a tensor of the device as it is.
    is_host: bool,
    chain: Vec<Transform>,
}

impl Preprocessor {
    pub(crate) fn new(space: &Space, device: &Device) -> Self {
        let is_host =
            stoke_host::is_host(device) && DType::from(device.settings().float_dtype) == DType::F32;
        let (space, device) = (space.clone(), device.clone().without_autodiff());
        Self { space, device, is_host, chain: Vec::new() }
    }

    pub(crate) fn push(&mut self, step: Transform) {
        self.chain.push(step);
    }

    /// The observations as `[batch, features]`.
    ///
    /// # Errors
    ///
    /// If they are of another space.
    pub fn apply(&self, observations: &Batch) -> Result<Tensor<2>> {
        let encoded = match observations.as_slice::<u8>() {
            // A batch of images is many megabytes, whose fresh pages would cost more than filling them.
            Ok(bytes) if self.is_host && matches!(self.space, Space::Box(_)) => {
                // With no rows, this checks the shape and the dtype alone.
                self.space.encode(&observations.select(0..0)?, &mut Vec::new())?;
                let pixels = Buffer::fill([observations.len(), self.space.flat_size()], |floats| {
                    stoke_kernels::floats_of_bytes(floats, bytes);
                });
                Tensor::from_dispatch(pixels.into_dispatch())
            }
            _ if self.is_host => {
                let shape @ [rows, width] = [observations.len(), self.space.flat_size()];
                let mut floats = Vec::with_capacity(rows * width);
                self.space.encode(observations, &mut floats)?;
                self.tensor(floats, shape)
            }
            _ => self.space.encode_on(observations, &self.device)?,
        };
        Ok(self.run_chain(encoded))
    }

    pub(crate) fn run_chain(&self, encoded: Tensor<2>) -> Tensor<2> {
        self.chain.iter().fold(encoded, |x, step| step(x))
    }

    pub(crate) fn is_host(&self) -> bool {
        self.is_host
    }

    /// Whether some of an observation travels as bytes.
    pub(crate) fn has_bytes(&self) -> bool {
        let is_bytes = |space: &Space| matches!(space, Space::Box(it) if it.dtype() == stoke_spaces::DType::U8);
        self.space.leaves().into_iter().any(|(_, leaf)| is_bytes(leaf))
    }

    pub(crate) fn device(&self) -> &Device {
        &self.device
    }

    /// Whether [`apply`](Self::apply) gives just the floats of [`Space::encode`], in host memory.
    pub(crate) fn only_encodes(&self) -> bool {
        self.is_host && self.chain.is_empty()
    }

    pub(crate) fn has_steps(&self) -> bool {
        !self.chain.is_empty()
    }

    pub(crate) fn space(&self) -> &Space {
        &self.space
    }

    /// Other numbers, on the same device.
    pub(crate) fn tensor<const D: usize>(&self, values: Vec<f32>, shape: [usize; D]) -> Tensor<D> {
        match self.is_host {
            true => Tensor::from_dispatch(Array::from_vec(values, shape).into_dispatch()),
            false => Tensor::from_data(TensorData::new(values, shape), &self.device),
        }
    }
}

impl fmt::Debug for Preprocessor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Preprocessor({} on {:?}, {} steps)", self.space, self.device, self.chain.len())
    }
}
