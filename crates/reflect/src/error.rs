//! What can go wrong.

use std::fmt;

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from this crate.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The text is not the name of a device.
    #[error(
        "unknown device `{0}`: expected auto, cpu, wgpu[:N], cuda[:N], tch, tch-cuda[:N] or tch-mps"
    )]
    UnknownDevice(String),
    /// The device's backend is not part of this build.
    #[error("device `{name}` is not compiled in: build with the feature `{feature}`")]
    NotCompiled {
        /// The device asked for.
        name: String,
        /// The Cargo feature that adds it.
        feature: &'static str,
    },
    /// The backend is compiled in, and this machine lacks the device.
    #[error(
        "device `{name}` is not available: the `{feature}` backend finds {found} such devices on this machine"
    )]
    MissingDevice {
        /// The device asked for.
        name: String,
        /// The Cargo feature of its backend.
        feature: &'static str,
        /// How many devices of its kind there are.
        found: usize,
    },
    /// Burn has run on a GPU before Stoke could set up its fusion.
    #[error(
        "Burn has used a GPU already, and would get a `gather` wrong there. Call `stoke_backend::device` before the first operation on a GPU"
    )]
    LateDevice,
    /// Two sets of tensors by path do not fit each other.
    #[error(transparent)]
    Mismatch(#[from] Mismatch),
    /// A tensor cannot be read, or cannot become what was asked for.
    #[error("{0}")]
    Tensor(String),
    /// A compiled update failed after it had begun to change its state, as when an optimiser refuses its step.
    #[error("{0}")]
    Update(String),
}

/// Every difference between the paths and shapes that were expected and those that were given.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Mismatch {
    /// Paths that were expected and not given.
    pub missing: Vec<String>,
    /// Paths that were given and not expected.
    pub unexpected: Vec<String>,
    /// The paths of the wrong shape or kind, each with what was expected and what was given.
    pub misshapen: Vec<[String; 3]>,
}

impl Mismatch {
    /// Adds a path that has the wrong shape, kind or value.
    pub fn add_misshapen(&mut self, path: &str, expected: impl ToString, given: impl ToString) {
        self.misshapen.push([path.to_owned(), expected.to_string(), given.to_string()]);
    }

    /// `Ok` if there is no difference.
    pub fn into_result(self) -> Result<(), Self> {
        if self == Self::default() { Ok(()) } else { Err(self) }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let missing = self.missing.iter().map(|path| format!("`{path}` is missing"));
        let unexpected = self.unexpected.iter().map(|path| format!("`{path}` is unexpected"));
        let misshapen = self
            .misshapen
            .iter()
            .map(|[path, expected, given]| format!("`{path}` is {given}, expected {expected}"));
        f.write_str(&missing.chain(unexpected).chain(misshapen).collect::<Vec<_>>().join("; "))
    }
}
