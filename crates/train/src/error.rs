//! What can go wrong.

use std::fmt;

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from this crate. Its message has all of its causes.
pub struct Error {
    kind: ErrorKind,
    chain: anyhow::Error,
}

/// What an [`Error`] means for the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The settings or the paths are wrong. Nothing was written.
    BadInput,
    /// The run is complete, and was not asked for more steps.
    Over,
    /// Anything else.
    Failed,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<anyhow::Error>) -> Self {
        Self { kind, chain: cause.into() }
    }

    /// What it means for the run.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

pub(crate) fn bad_input(cause: impl Into<anyhow::Error>) -> Error {
    Error::new(ErrorKind::BadInput, cause)
}

/// An error that has a kind already keeps it.
pub(crate) fn failed(cause: impl Into<anyhow::Error>) -> Error {
    cause.into().downcast().unwrap_or_else(|chain| Error::new(ErrorKind::Failed, chain))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.chain)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl std::error::Error for Error {}
