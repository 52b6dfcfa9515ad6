//! What acts in an environment.

use burn::tensor::{Device, Tensor, TensorData};
use stoke_spaces::{Batch, Space};

use crate::{ActionDistribution, Error, Result};

/// Maps observations to a distribution over actions, and to their value.
///
/// A policy knows nothing of the algorithm that trains it.
pub trait Policy {
    /// The distribution and the value.
    ///
    /// # Errors
    ///
    /// If the input does not fit the policy.
    fn forward(&self, input: &PolicyInput) -> Result<PolicyOutput>;

    /// The distribution alone. Override this if that is cheaper.
    ///
    /// # Errors
    ///
    /// As [`forward`](Self::forward).
    fn distribution(&self, input: &PolicyInput) -> Result<ActionDistribution> {
        Ok(self.forward(input)?.distribution)
    }

    /// The value alone, `[batch, 1]`. Override this if that is cheaper.
    ///
    /// # Errors
    ///
    /// As [`forward`](Self::forward).
    fn value(&self, input: &PolicyInput) -> Result<Tensor<2>> {
        Ok(self.forward(input)?.value)
    }
}

/// A batch of what a [`Policy`] sees.
#[derive(Clone, Debug)]
pub struct PolicyInput {
    observations: Tensor<2>,
}

impl PolicyInput {
    /// Encodes observations onto a device.
    ///
    /// # Errors
    ///
    /// If they are not of `space`.
    pub fn new(space: &Space, observations: &Batch, device: &Device) -> Result<Self> {
        let mut flat = Vec::new();
        space.encode(observations, &mut flat)?;
        Ok(Self { observations: tensor(flat, [observations.len(), space.flat_size()], device) })
    }

    /// The encoded observations, `[batch, flat_size]`.
    pub fn observations(&self) -> Tensor<2> {
        self.observations.clone()
    }
}

/// What a [`Policy`] makes of its input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PolicyOutput {
    /// What to do.
    pub distribution: ActionDistribution,
    /// The expected return, `[batch, 1]`.
    pub value: Tensor<2>,
}

impl PolicyOutput {
    /// Pairs a distribution with a value of shape `[batch, 1]`.
    pub fn new(distribution: impl Into<ActionDistribution>, value: Tensor<2>) -> Self {
        Self { distribution: distribution.into(), value }
    }
}

pub(crate) fn tensor<const D: usize>(
    values: Vec<f32>,
    shape: [usize; D],
    device: &Device,
) -> Tensor<D> {
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// Reads what a policy returned, which must be of this shape.
pub(crate) fn read<const D: usize>(
    what: &str,
    tensor: Tensor<D>,
    shape: [usize; D],
) -> Result<Vec<f32>> {
    if tensor.dims() != shape {
        return Err(Error::Invalid(format!(
            "the policy's {what} have shape {:?}, expected {shape:?}",
            tensor.dims()
        )));
    }
    Ok(tensor.try_into_vec_as()?)
}
