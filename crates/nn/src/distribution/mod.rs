//! Action distributions, one for each row of a batch, with the numbers of `torch.distributions`.
//!
//! A log-probability, an entropy or a divergence is `[batch]`: summed over the action's dimensions.
//! Noise comes from your generator, so a seed gives the same actions on every backend, and nothing
//! is read back from the device. `log_prob` panics on actions of the wrong shape, as Burn's operations do.

mod bernoulli;
mod categorical;
mod gaussian;
mod multi_categorical;
mod squashed;

use burn::tensor::Tensor;

pub use bernoulli::Bernoulli;
pub use categorical::Categorical;
pub use gaussian::Gaussian;
pub use multi_categorical::MultiCategorical;
pub use squashed::SquashedGaussian;

use crate::error::{Result, require};

fn require_width(name: &str, tensor: &Tensor<2>) -> Result<()> {
    require(tensor.dims()[1] > 0, name, "[batch, width] with a width of at least 1", tensor.dims())
}

fn same_shape(name: &str, found: [usize; 2], expected: [usize; 2]) -> Result<()> {
    require(found == expected, name, format_args!("of shape {expected:?}"), found)
}

/// Sums `[batch, width]` to `[batch]`.
fn total(terms: Tensor<2>) -> Tensor<1> {
    terms.sum_dim(1).squeeze_dim(1)
}
