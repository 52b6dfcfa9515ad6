//! Whether a call was compiled, and why not.

use std::fmt;

use burn::backend::{DispatchTensor, TensorMetadata};
use burn::tensor::Device;

/// How the last call of a [`Compiled`](crate::Compiled) function or an [`Update`](crate::Update) ran.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// There has been none.
    Unused,
    /// A plan was replayed, or a hardware graph.
    Compiled,
    /// The call ran in plain Burn, for this reason.
    Eager(Reason),
}

/// Why a call ran in plain Burn. It prints as a sentence that names the cure, if there is one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason(Refusal);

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
    /// The tensors of this call are on a device that has no plans.
    Elsewhere,
    /// A tensor of this call is on the `cpu` device, but not one that a plan takes.
    OddTensor,
    /// A replay met a number that it cannot answer for.
    OutOfRange,
    /// The function returned an error, or panicked in eager Burn.
    Failed,
    /// The function's calls keep needing new plans or checks.
    Unsettled,
    Unsupported(String),
    /// The function panicked or failed only on the capture device, or returned a tensor of another.
    Unrecordable,
    /// The trained module holds this layer of Burn's.
    Random(&'static str),
    /// The gradient of this parameter has other routes than were recorded.
    Gradient(String),
    /// The function takes more from the device's generator than was recorded.
    Unseen,
    /// Other threads kept that from being checked.
    Contended,
    LargeTensor,
    Output(usize),
    Buffer(String),
    ChangesItself,
    /// No trial took the branch that was recorded.
    Unsteady,
    Impure,
    /// A refusal that was found after calls that it may have spoilt.
    Late(Box<Refusal>),
    /// The function is recorded with the update that calls it.
    Inside,
    /// A hardware graph is recorded only for a call that comes again.
    Unfamiliar,
    RunningState,
    /// An update steps an optimiser in a way that cannot be recorded.
    StrayStep,
    /// An update failed with this message when it had changed its state, so eager Burn cannot take it over.
    Interrupted(String),
    /// There is no hardware graph, for this reason.
    NoGraph(String),
}

impl Refusal {
    /// Why a plan does not take this tensor.
    pub(crate) fn of_tensor(tensor: &DispatchTensor) -> Self {
        match stoke_host::is_host(&Device::new(tensor.device())) {
            true => Self::OddTensor,
            false => Self::Elsewhere,
        }
    }

    /// Whether a later call may not have it.
    pub(crate) fn is_of_one_call(&self) -> bool {
        use Refusal::*;
        matches!(
            self,
            Elsewhere
                | OddTensor
                | OutOfRange
                | Failed
                | Unsettled
                | Contended
                | Inside
                | Unfamiliar
        )
    }

    pub(crate) fn is_expected(&self) -> bool {
        use Refusal::*;
        matches!(self, TurnedOff | Elsewhere | Inside | Unfamiliar)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TurnedOff => f.write_str("compiling is turned off"),
            Self::Elsewhere => f.write_str("only `cpu`, `wgpu` and `cuda` compile, with all tensors on one device"),
            Self::OddTensor => f.write_str(
                "plans take only tensors that are not empty, and hold `f32`s, booleans or integers below 2^24",
            ),
            Self::OutOfRange => f.write_str("an index is out of range, or an integer reaches 2^24"),
            Self::Failed => f.write_str("it failed while it was recorded or checked"),
            Self::Unsettled => f.write_str(
                "its calls are too seldom alike for compiling to pay. Pad the batches to a few shapes, and keep \
                 the ranges of slices and the text of the modules' plain fields the same. On a GPU, pass numbers that \
                 change as tensors",
            ),
            Self::Unsupported(what) => write!(
                f,
                "there is no kernel for {what}. Compute that outside and pass it as an input, or write it with \
                 other operations"
            ),
            Self::Unrecordable => f.write_str(
                "it cannot be recorded, most likely because it reads a value back, as `into_scalar` and Burn's \
                 `one_hot` do, or uses a tensor that it has captured. Return the value as an output, use the \
                 `one_hot` of `stoke-nn`, or pass the tensor as an input. If it calls `backward`, note that Burn has no \
                 second derivatives",
            ),
            Self::Random("Dropout") => {
                f.write_str("Burn's `Dropout` leaves no trace in a recording. Use that of `stoke-nn`")
            }
            Self::Random(layer) => write!(
                f,
                "Burn's `{layer}` leaves no trace in a recording. Draw the noise with `random_like`"
            ),
            Self::Gradient(path) => write!(
                f,
                "a `detach`, `without_autodiff` or `valid` cuts the gradient of `{path}`, and leaves no trace \
                 in a recording. Use `stop_gradient`, or pass the module by `&`"
            ),
            Self::Unseen => f.write_str(
                "it draws random numbers that leave no trace in a recording, as Burn's `Dropout` does. Use that \
                 of `stoke-nn`, and no branch on `is_autodiff`",
            ),
            Self::Contended => f.write_str(
                "other threads drew from the device's generator while its own draws were checked",
            ),
            Self::LargeTensor => f.write_str(
                "a module has a large tensor in a plain field, which each recording would copy. Make that a \
                 frozen `Param`, or use `assume_pure`",
            ),
            Self::Output(at) => write!(
                f,
                "its plan differs from eager Burn in output {at}, most likely because of a branch on \
                 `is_autodiff`, as in Burn's `Dropout` and `BatchNorm`. Use the layers of `stoke-nn`, on inputs that \
                 have autodiff"
            ),
            Self::Buffer(path) => write!(
                f,
                "its plan differs from eager Burn in the buffer `{path}`, most likely because Burn's \
                 `BatchNorm` is recorded in its evaluation form. Use that of `stoke-nn`"
            ),
            Self::ChangesItself => f.write_str(
                "it changes a cell in its module, which a plan would not. Change that between calls",
            ),
            Self::Unsteady => f.write_str(
                "it takes a random branch that its check could not follow. Choose the branch outside, and pass \
                 that as an input",
            ),
            Self::Impure => f.write_str(
                "it reads something that has changed, though it was promised to be pure. Remove `assume_pure`",
            ),
            Self::Late(cause) => cause.fmt(f),
            Self::Inside => f.write_str("it is part of an `Update`, or of another compiled function"),
            Self::Unfamiliar => f.write_str("a graph is recorded once the same call comes again"),
            Self::RunningState => {
                f.write_str("a graph cannot update the statistics of Burn's `BatchNorm`. Use that of `stoke-nn`")
            }
            Self::StrayStep => f.write_str(
                "it steps an optimiser by hand, or a module that it does not carry or has just changed. Put each \
                 module with its optimiser in a `Trained`, carry that, and call `minimize`",
            ),
            Self::NoGraph(reason) | Self::Interrupted(reason) => f.write_str(reason),
        }
    }
}
