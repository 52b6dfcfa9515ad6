//! Reading tensors back.

use burn::tensor::Tensor;

use crate::{Error, Result};

/// Reads what a policy returned, which must be of this shape.
pub(crate) fn read<const D: usize>(
    what: &str,
    tensor: Tensor<D>,
    shape: [usize; D],
) -> Result<Vec<f32>> {
    if tensor.dims() != shape {
        let found = tensor.dims();
        return Err(Error::Invalid(format!(
            "the policy's {what} have shape {found:?}, expected {shape:?}"
        )));
    }
    to_host(&tensor)
}

/// The tensor's values. This waits for the device.
pub(crate) fn to_host<const D: usize>(tensor: &Tensor<D>) -> Result<Vec<f32>> {
    if let Some(values) = stoke_host::values(stoke_host::dispatch(tensor)) {
        return Ok(values.to_vec());
    }
    let unreadable = |error| stoke_backend::Error::Tensor(format!("cannot read a tensor: {error}"));
    Ok(tensor.try_to_vec_as().map_err(unreadable)?)
}

pub(crate) fn read_memory(
    memory: Option<Tensor<2>>,
    shape @ [_, size]: [usize; 2],
) -> Result<Vec<f32>> {
    match memory {
        Some(memory) => read("memories", memory, shape),
        None if size == 0 => Ok(Vec::new()),
        None => Err(Error::Invalid("a policy with a memory_size must return its memory".into())),
    }
}
