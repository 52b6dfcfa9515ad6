//! What a tensor is to its module.

/// What a [`Member`](crate::Member) is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// A nested module, or a vector, array or tuple of them.
    Module,
    /// A parameter that requires a gradient.
    Trainable,
    /// A parameter that requires none: it is frozen, in evaluation mode, or on a device without
    /// autodiff.
    Frozen,
    /// State that is saved and never learnt, such as BatchNorm's statistics.
    Buffer,
}
