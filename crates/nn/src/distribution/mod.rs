//! Action distributions, one for each row of a batch, with the numbers of `torch.distributions`.
//!
//! A log-probability, an entropy or a divergence is `[batch]`: summed over the action's dimensions.
//! Noise comes from your generator, so a seed gives the same actions on every backend, and nothing
//! is read back from the device.

mod categorical;
mod gaussian;

use burn::tensor::{Tensor, TensorData};

pub use categorical::Categorical;
pub use gaussian::Gaussian;

/// Constants drawn by `draw`, with the shape, dtype and device of `like`.
fn noise(like: &Tensor<2>, mut draw: impl FnMut() -> f64) -> Tensor<2> {
    let shape @ [rows, cols] = like.dims();
    let values = (0..rows * cols).map(|_| draw() as f32).collect();
    Tensor::from_data(
        TensorData::new(values, shape),
        (&like.device().without_autodiff(), like.dtype()),
    )
}
