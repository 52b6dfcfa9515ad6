//! What can go wrong.

use std::fmt::Debug;

use burn::tensor::Tensor;

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from this crate.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is impossible.
    #[error("`{key}` must be {expected}, but is {found}")]
    Setting {
        /// The setting's key.
        key: &'static str,
        /// What it has to be.
        expected: &'static str,
        /// What it is.
        found: String,
    },
    /// Training has diverged. The weights are lost, so do not save them.
    #[error("training diverged at step {step}: the {what} is {value}")]
    NotFinite {
        /// The quantity.
        what: &'static str,
        /// Its value.
        value: f64,
        /// The environment steps taken.
        step: u64,
    },
    /// A network could not be made.
    #[error(transparent)]
    Nn(#[from] stoke_nn::Error),
    /// The optimiser refused its settings or a step.
    #[error(transparent)]
    Optim(#[from] stoke_optim::Error),
    /// A checkpoint could not be written, or does not fit.
    #[error(transparent)]
    Checkpoint(#[from] stoke_ckpt::Error),
    /// A tensor does not fit.
    #[error(transparent)]
    Backend(#[from] stoke_backend::Error),
    /// The ranks could not exchange something.
    #[error(transparent)]
    Dist(#[from] stoke_dist::Error),
    /// The environments could not be wrapped.
    #[error(transparent)]
    Env(#[from] stoke_envs::Error),
    /// Collecting experience failed.
    #[error(transparent)]
    Rollout(#[from] stoke_rollout::Error),
}

/// Returns [`Error::Setting`] unless `valid`.
pub(crate) fn require(
    valid: bool,
    key: &'static str,
    expected: &'static str,
    found: impl Debug,
) -> Result<()> {
    if valid { Ok(()) } else { Err(Error::Setting { key, expected, found: format!("{found:?}") }) }
}

/// What a user's network returned, if it is there and of this shape.
pub(crate) fn shaped(
    key: &'static str,
    expected: &'static str,
    output: Option<Tensor<2>>,
    shape: [usize; 2],
) -> Result<Tensor<2>> {
    let found = match output {
        Some(output) if output.dims() == shape => return Ok(output),
        Some(output) => format!("{:?}", output.dims()),
        None => "missing".to_owned(),
    };
    Err(Error::Setting { key, expected, found })
}

/// Returns [`Error::NotFinite`] for the first of the named values that is not.
pub(crate) fn require_finite(values: &[(&'static str, f64)], step: u64) -> Result<()> {
    match values.iter().find(|(_, value)| !value.is_finite()) {
        Some(&(what, value)) => Err(Error::NotFinite { what, value, step }),
        None => Ok(()),
    }
}
