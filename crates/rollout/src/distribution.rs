//! The distributions that a policy can act by.

use burn::tensor::Tensor;
use stoke_nn::distribution::{Categorical, Gaussian};
use stoke_rng::Rng;

/// A batch of distributions over flat actions.
///
/// A flat action is a row of floats, `[batch, width]`: a class's index for a Discrete space, the
/// elements for a Box.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "a box would cost an allocation in every step")]
pub enum ActionDistribution {
    /// For a Discrete space.
    Categorical(Categorical),
    /// For a Box space. Actions are clipped to the bounds on their way to the environment.
    Gaussian(Gaussian),
}

impl ActionDistribution {
    /// Draws flat actions, with no gradient.
    pub fn sample(&self, rng: &mut Rng) -> Tensor<2> {
        match self {
            Self::Categorical(distribution) => distribution.sample(rng).float().unsqueeze_dim(1),
            Self::Gaussian(distribution) => distribution.sample(rng),
        }
    }

    /// The likeliest flat actions.
    pub fn mode(&self) -> Tensor<2> {
        match self {
            Self::Categorical(distribution) => distribution.mode().float().unsqueeze_dim(1),
            Self::Gaussian(distribution) => distribution.mode(),
        }
    }

    /// The log-probability of flat actions, `[batch]`.
    pub fn log_prob(&self, actions: Tensor<2>) -> Tensor<1> {
        match self {
            Self::Categorical(distribution) => {
                distribution.log_prob(actions.squeeze_dim::<1>(1).int())
            }
            Self::Gaussian(distribution) => distribution.log_prob(actions),
        }
    }

    /// The entropy, `[batch]`.
    pub fn entropy(&self) -> Tensor<1> {
        match self {
            Self::Categorical(distribution) => distribution.entropy(),
            Self::Gaussian(distribution) => distribution.entropy(),
        }
    }
}

impl From<Categorical> for ActionDistribution {
    fn from(distribution: Categorical) -> Self {
        Self::Categorical(distribution)
    }
}

impl From<Gaussian> for ActionDistribution {
    fn from(distribution: Gaussian) -> Self {
        Self::Gaussian(distribution)
    }
}
