//! What can go wrong.

use std::fmt::Debug;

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
