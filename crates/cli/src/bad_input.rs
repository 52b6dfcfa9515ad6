//! The errors that end the command with exit code 2.

use std::fmt;

use stoke_train::ErrorKind;

/// An error in the arguments or the config, found before anything was written.
#[derive(Debug)]
struct BadInput(anyhow::Error);

impl fmt::Display for BadInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", self.0)
    }
}

impl std::error::Error for BadInput {}

pub(crate) fn bad_input(error: impl Into<anyhow::Error>) -> anyhow::Error {
    BadInput(error.into()).into()
}

pub(crate) fn is_bad_input(error: &anyhow::Error) -> bool {
    error.is::<BadInput>()
        || error.downcast_ref().map(stoke_train::Error::kind) == Some(ErrorKind::BadInput)
}
