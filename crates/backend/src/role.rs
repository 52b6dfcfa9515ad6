//! What a tensor is to its module.

use std::sync::{OnceLock, PoisonError, RwLock};

use burn::module::Module;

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

static DECLARED: OnceLock<RwLock<Vec<(&str, &str)>>> = OnceLock::new();

/// Declares that whatever is in `field` of your module type `M` is a buffer: saved and copied to
/// targets, never trained, decayed or counted.
///
/// Burn shows a `RunningState` to visitors as an ordinary parameter, so buffers are known by their
/// owner's type and field. Those of Burn's and Stoke's own modules are known already. A declaration
/// holds for the whole process, and for every type of that name.
pub fn declare_buffer<M: Module>(field: &'static str) {
    let name = std::any::type_name::<M>();
    let name = name.split('<').next().and_then(|path| path.rsplit("::").next()).unwrap_or(name);
    if !is_buffer(name, field) {
        DECLARED
            .get_or_init(RwLock::default)
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .push((name, field));
    }
}

pub(crate) fn is_buffer(owner: &str, field: &str) -> bool {
    matches!(
        (owner, field),
        ("BatchNorm", "running_mean" | "running_var")
            | ("SpectralLinear" | "SpectralConv2d", "u" | "v")
            | ("Target", "target")
    ) || DECLARED.get().is_some_and(|all| {
        all.read().unwrap_or_else(PoisonError::into_inner).contains(&(owner, field))
    })
}
