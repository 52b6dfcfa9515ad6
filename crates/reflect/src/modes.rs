//! Which of a module's layers are in training mode, and which of those draw random numbers.
//!
//! No visitor sees a layer's settings, but a module's `Debug` form has them.

use burn::module::{Flag, Module, ModuleMapper, ModuleVisitor, Param};

/// Burn's layers that draw random numbers in training, unless a `Dropout`'s probability or a `GaussianNoise`'s
/// deviation is zero.
const RANDOM_LAYERS: [&str; 3] = ["Dropout", "GaussianNoise", "RRelu"];

/// A layer that draws random numbers, if `module` has one in training mode.
pub fn random_layer(module: &impl Module) -> Option<&'static str> {
    let flags = Flags::of(module).flags;
    RANDOM_LAYERS.into_iter().find(|&layer| {
        let is_own = |owner: &str| owner.strip_prefix("Struct:") == Some(layer);
        flags.iter().any(|(owner, is_on)| *is_on && is_own(owner))
            && !are_all_harmless(module, layer)
    })
}

fn are_all_harmless(module: &impl Module, layer: &str) -> bool {
    let (text, opening) = (format!("{module:?}"), format!("{layer} {{ "));
    // The last is how the `Dropout` of `stoke-nn` starts, which a recording sees.
    let is_harmless = |fields: &str| {
        ["prob: 0.0,", "std: 0.0,", "probability:"].iter().any(|it| fields.starts_with(it))
    };
    text.contains(&opening) && text.split(&opening).skip(1).all(is_harmless)
}

/// `copy`, with each layer in the mode that it has in `original`.
pub(crate) fn with_flags_of<M: Module>(copy: M, original: &M) -> M {
    let mut flags = Flags::of(original);
    flags.flags.reverse();
    copy.map(&mut flags)
}

/// Collects a module's training flags with the types that hold them, and hands them out from the back.
#[derive(Default)]
struct Flags {
    flags: Vec<(String, bool)>,
    owner: String,
}

impl Flags {
    fn of(module: &impl Module) -> Self {
        let mut flags = Self::default();
        module.visit(&mut flags);
        flags
    }
}

impl ModuleVisitor for Flags {
    fn enter_module(&mut self, _: &str, container: &str) {
        container.clone_into(&mut self.owner);
    }

    fn visit_flag(&mut self, flag: &Param<Flag>) {
        self.flags.push((self.owner.clone(), flag.is_enabled()));
    }
}

impl ModuleMapper for Flags {
    fn map_flag(&mut self, flag: Param<Flag>) -> Param<Flag> {
        flag.with_value(self.flags.pop().is_some_and(|(_, is_on)| is_on))
    }
}
