//! What can go wrong.

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from this crate.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting is out of range.
    #[error("`{name}` must be {expected}, but is {found}")]
    Invalid {
        /// The setting.
        name: &'static str,
        /// What it has to be.
        expected: &'static str,
        /// What it is.
        found: f64,
    },
    /// The model has nothing to optimise.
    #[error("the model has no parameters")]
    NoParameters,
    /// A group or an exclusion names no part of the model.
    #[error("no parameter lies at or under `{0}`")]
    EmptyGroup(String),
    /// A step had nothing to do.
    #[error(
        "no parameter has a gradient: is the model on an autodiff device and in training mode, was it moved with `fork` and not `to_device`, and did this version of it compute the loss?"
    )]
    NoGradients,
    /// The model or its gradients are not those that the optimiser was made for.
    #[error("the optimiser does not fit the model or its gradients: {0}")]
    Mismatch(#[from] stoke_backend::Mismatch),
    /// A step was asked for while an `Update` was only recorded or checked.
    #[error("only `Trained::minimize` can step an optimiser in a recorded update")]
    Rehearsed,
    /// An `Update` failed.
    #[error(transparent)]
    Backend(#[from] stoke_backend::Error),
}

/// Refuses a setting that is negative or not finite.
pub(crate) fn non_negative(name: &'static str, found: f64) -> Result<()> {
    if (0.0..f64::INFINITY).contains(&found) {
        Ok(())
    } else {
        Err(Error::Invalid { name, expected: "finite and at least 0", found })
    }
}
