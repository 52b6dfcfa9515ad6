//! What can go wrong.

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from this crate.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument, or what a policy returned, does not fit.
    #[error("{0}")]
    Invalid(String),
    /// An environment failed.
    #[error(transparent)]
    Env(#[from] stoke_envs::Error),
    /// An observation or an action does not fit its space.
    #[error(transparent)]
    Space(#[from] stoke_spaces::Error),
    /// A distribution could not be made.
    #[error(transparent)]
    Nn(#[from] stoke_nn::Error),
    /// The device failed.
    #[error(transparent)]
    Backend(#[from] stoke_backend::Error),
}
