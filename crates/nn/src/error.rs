//! What can go wrong.

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from this crate.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or an argument is impossible.
    #[error("`{name}` must be {expected}, but is {found}")]
    Invalid {
        /// The setting, argument or path.
        name: String,
        /// What it has to be.
        expected: String,
        /// What it is.
        found: String,
    },
    /// An initialiser found no layer of the kind that it draws.
    #[error("the module has no {0} to initialise, or the filter picked none")]
    NothingToInitialise(&'static str),
    /// Tensors do not fit each other, or cannot be made.
    #[error(transparent)]
    Backend(#[from] stoke_backend::Error),
}

/// Returns [`Error::Invalid`] unless `valid`.
pub(crate) fn require(
    valid: bool,
    name: &str,
    expected: impl std::fmt::Display,
    found: impl std::fmt::Debug,
) -> Result<()> {
    if valid {
        return Ok(());
    }
    Err(Error::Invalid {
        name: name.to_owned(),
        expected: expected.to_string(),
        found: format!("{found:?}"),
    })
}
