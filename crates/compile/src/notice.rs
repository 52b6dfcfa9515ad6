//! What a compiled function says to its user.

use std::fmt;
use std::mem::{Discriminant, discriminant};
use std::panic::Location;

use tracing::subscriber::NoSubscriber;

use crate::status::Refusal;

/// Says each thing once.
#[derive(Debug)]
pub(crate) struct Notices {
    /// Where the function was given to be compiled.
    origin: &'static Location<'static>,
    refusals: Vec<Discriminant<Refusal>>,
    has_missed_gradients: bool,
}

impl Notices {
    pub(crate) fn new(origin: &'static Location<'static>) -> Self {
        Self { origin, refusals: Vec::new(), has_missed_gradients: false }
    }

    /// A call runs in plain Burn.
    pub(crate) fn fall_back(&mut self, refusal: &Refusal) {
        // The caller gets the function's own error.
        let is_news = !refusal.is_expected() && *refusal != Refusal::Failed;
        if is_news && !self.refusals.contains(&discriminant(refusal)) {
            self.refusals.push(discriminant(refusal));
            warn(format_args!("the function at {} runs eagerly: {refusal}", self.origin));
        }
    }

    /// A loss has given no gradient at all.
    pub(crate) fn miss_gradients(&mut self) {
        if !std::mem::replace(&mut self.has_missed_gradients, true) {
            warn(format_args!(
                "the loss at {} gives no gradients. Make the module on a device with `.autodiff()`, and see that \
                 the first output depends on a parameter that is not frozen",
                self.origin
            ));
        }
    }

    /// A function no longer does what was compiled, and nothing showed when it changed.
    pub(crate) fn fail(&self, refusal: &Refusal) -> ! {
        panic!(
            "the function at {} has changed since its last check, so some results since then were wrong: {refusal}",
            self.origin
        )
    }
}

/// Through `tracing`, or on the standard error of a program that has no subscriber.
#[expect(clippy::print_stderr, reason = "a fallback must not go unseen")]
fn warn(message: fmt::Arguments) {
    match tracing::dispatcher::get_default(|dispatch| dispatch.is::<NoSubscriber>()) {
        true => eprintln!("warning: {message}"),
        false => tracing::warn!("{message}"),
    }
}
