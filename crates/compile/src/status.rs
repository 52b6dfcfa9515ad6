//! Whether a call was compiled, and why not.

use std::fmt;

/// How the last call of a [`Compiled`](crate::Compiled) function or an [`Update`](crate::Update) ran.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// There has been none.
    Unused,
    /// A plan was replayed, or a hardware graph.
    Compiled,
    /// It ran in plain Burn, for this reason.
    Eager(Reason),
}

/// Why a call ran in plain Burn. It prints as a sentence that names the cure, if there is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason(Refusal);

impl Reason {
    /// Whether nothing is amiss: compiling is off, the device has no graphs for an [`Update`](crate::Update), or a
    /// graph has the call in it or is yet to be recorded.
    pub fn is_expected(&self) -> bool {
        use Refusal::{DeviceWithoutGraphs, Inside, TurnedOff, Unfamiliar};
        matches!(self.0, TurnedOff | DeviceWithoutGraphs | Inside | Unfamiliar)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        Self::Eager(Reason(refusal))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unused => f.write_str("has not been called"),
            Self::Compiled => f.write_str("is compiled"),
            Self::Eager(reason) => write!(f, "runs eagerly: {reason}"),
        }
    }
}

/// Each [`Reason`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    TurnedOff,
    /// The tensors of this call are not ones that a plan takes.
    Elsewhere,
    /// A replay met a number that it cannot answer for.
    OutOfRange,
    /// The function returned an error.
    Failed,
    Unsupported(String),
    /// It panicked or failed only on the capture device, or returned a tensor of another.
    Unrecordable,
    /// The trained module holds this layer of Burn's.
    Random(&'static str),
    NotFinite,
    Output(usize),
    Gradient(String),
    Buffer(String),
    Drifted,
    /// It is recorded with the update that calls it.
    Inside,
    /// A hardware graph is recorded only for a call that comes again.
    Unfamiliar,
    RunningState,
    DeviceWithoutGraphs,
    /// There is no hardware graph, for this reason.
    NoGraph(String),
}

impl Refusal {
    /// Whether other numbers in the same shapes might not have had it.
    pub(crate) fn may_be_of_inputs(&self) -> bool {
        matches!(self, Self::NotFinite | Self::OutOfRange)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TurnedOff => f.write_str("compiling is turned off"),
            Self::Elsewhere => f.write_str(
                "plans take only tensors on the `cpu` device that are not empty, and hold `f32`s, \
                 booleans or integers below 2^24",
            ),
            Self::Inside => f.write_str("it is part of an `Update`"),
            Self::Unfamiliar => f.write_str("a graph is recorded once a call with these shapes comes again"),
            Self::RunningState => {
                f.write_str("a graph cannot update the statistics of Burn's `BatchNorm`. Use that of `stoke-nn`")
            }
            Self::DeviceWithoutGraphs => f.write_str("only `wgpu` and `cuda` have graphs"),
            Self::NoGraph(reason) => f.write_str(reason),
            Self::OutOfRange => f.write_str("an index is out of range, or an integer reaches 2^24"),
            Self::Failed => f.write_str("it returned an error while it was recorded or checked"),
            Self::Unsupported(what) => write!(f, "there is no kernel for {what}"),
            Self::Unrecordable => f.write_str(
                "it cannot be recorded, most likely because it reads a value back or uses a tensor that \
                 it has captured. Return the value as an output, and pass the tensor as an input",
            ),
            Self::Random("Dropout") => {
                f.write_str("Burn's `Dropout` leaves no trace in a recording. Use that of `stoke-nn`")
            }
            Self::Random(layer) => write!(
                f,
                "Burn's `{layer}` leaves no trace in a recording. Draw the noise outside, and pass it as \
                 an input"
            ),
            Self::NotFinite => f.write_str("it gives NaN, so its plan cannot be checked"),
            Self::Output(at) => write!(
                f,
                "its plan differs from eager Burn in output {at}, most likely because of Burn's `Dropout` \
                 or `BatchNorm`, or a value that changes from call to call. Use the layers of `stoke-nn`, and \
                 pass what changes as an input"
            ),
            Self::Gradient(path) => write!(
                f,
                "its plan differs from eager Burn in the gradient of `{path}`, most likely because of a \
                 `detach`, `without_autodiff` or `valid`, which leave no trace in a recording. Use \
                 `stop_gradient`, or pass the module by `&`"
            ),
            Self::Buffer(path) => write!(
                f,
                "its plan differs from eager Burn in the buffer `{path}`, most likely because Burn's \
                 `BatchNorm` is recorded in its evaluation form. Use that of `stoke-nn`"
            ),
            Self::Drifted => f.write_str(
                "it no longer does what was recorded, so its last calls may have used old values. A plain \
                 field of a module, or something that it has captured, has changed. Pass that as an input",
            ),
        }
    }
}
