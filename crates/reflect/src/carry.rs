//! What an update carries from one call to the next.

use std::any::Any;
use std::fmt::{self, Debug};

use burn::module::Module;
use burn::tensor::Tensor;
use burn::tensor::kind::Basic;

use crate::parameter_list::Listable;
use crate::tensors::{Copying, Lone, OfModule, SAME_PARTS, Stepper, Tensors};

/// The state that an update reads and changes, listed so that the update can be recorded. See `Update` in
/// `stoke-compile`. `#[derive(State)]` of `stoke-learner` writes it.
///
/// A `Trained` module and a `Target` are carried, and so is a module beside something carried.
pub trait Carried {
    /// Shows `carrier` every module, tensor and value, always in one order.
    fn carry(&mut self, carrier: &mut Carrier);
}

impl<M: Module + 'static, C: Carried> Carried for (M, C) {
    fn carry(&mut self, carrier: &mut Carrier) {
        carrier.module(&mut self.0);
        self.1.carry(carrier);
    }
}

/// Reads or replaces the parts of a [`Carried`] state.
pub struct Carrier<'a> {
    each: &'a mut dyn FnMut(Part),
}

/// One thing that a state shows.
#[expect(missing_debug_implementations, reason = "it is only a view of the state, for a call")]
pub enum Part<'a> {
    /// A module or a tensor.
    Tensors(&'a mut dyn Tensors),
    /// A value on the host.
    Value(&'a mut dyn Value),
    /// An optimiser, which no recording looks into.
    Optimizer(&'a mut dyn Optimizer, Stepping),
}

/// Who steps an optimiser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stepping {
    /// The module before it does.
    WithModule,
    /// The optimiser steps with its module, after the host has seen the gradients.
    AfterHook,
    /// The update's own code does, which cannot be recorded.
    ByHand,
}

/// Anything that can be set aside and put back.
pub trait Value: Debug {
    /// A clone.
    fn copy(&self) -> Box<dyn Any + Send>;

    /// Trades places with a clone.
    fn exchange(&mut self, copy: &mut dyn Any);
}

impl<T: Clone + Debug + Send + 'static> Value for T {
    fn copy(&self) -> Box<dyn Any + Send> {
        Box::new(self.clone())
    }

    fn exchange(&mut self, copy: &mut dyn Any) {
        std::mem::swap(self, copy.downcast_mut().expect(SAME_PARTS));
    }
}

/// An optimiser whose step can be part of a hardware graph.
pub trait Optimizer: Value {
    /// Puts the host's numbers for the next step, such as its learning rate, into tensors.
    fn prepare(&mut self);

    /// Shows `each` all that a step reads or changes, always in one order.
    fn show(&mut self, each: &mut dyn FnMut(Piece));
}

/// One thing that an [`Optimizer`] shows.
#[derive(Debug)]
pub enum Piece<'a> {
    /// A tensor without autodiff.
    Tensor(&'a mut Tensor<1>),
    /// A counter on the host, which a step advances by one or leaves alone. No tensor depends on its value.
    Count(&'a mut u64),
    /// A number that decides what a step does. Each of its values gets a graph of its own.
    Setting(u64),
}

/// Shows `each` the parts of a state.
pub fn visit(state: &mut (impl Carried + ?Sized), mut each: impl FnMut(Part)) {
    state.carry(&mut Carrier { each: &mut each });
}

/// Shows `each` the modules and tensors of a state.
pub fn visit_tensors(state: &mut (impl Carried + ?Sized), mut each: impl FnMut(&mut dyn Tensors)) {
    visit(state, |part| {
        if let Part::Tensors(tensors) = part {
            each(tensors);
        }
    });
}

/// Shows `carrier` a module, with the `step` that trains it.
pub fn listable<M: Module + 'static>(
    carrier: &mut Carrier,
    module: &mut Listable<M>,
    step: Option<Stepper<Listable<M>>>,
) {
    (carrier.each)(Part::Tensors(&mut OfModule(module, step.map(|step| step as _))));
}

/// Shows `carrier` an optimiser.
pub fn optimizer(carrier: &mut Carrier, optimizer: &mut dyn Optimizer, stepping: Stepping) {
    (carrier.each)(Part::Optimizer(optimizer, stepping));
}

impl Carrier<'_> {
    /// A module's parameters and buffers.
    pub fn module(&mut self, module: &mut (impl Module + 'static)) {
        (self.each)(Part::Tensors(&mut OfModule(module, None)));
    }

    /// A tensor, which the update may replace.
    pub fn tensor<const D: usize, K: Basic + 'static>(&mut self, tensor: &mut Tensor<D, K>) {
        (self.each)(Part::Tensors(&mut Lone(tensor)));
    }

    /// A value on the host, such as a counter. An update that carries one is recorded at every call, even if it is
    /// promised to be pure.
    pub fn value(&mut self, value: &mut (impl Clone + Debug + Send + 'static)) {
        (self.each)(Part::Value(value));
    }
}

impl Debug for Carrier<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Carrier").finish_non_exhaustive()
    }
}

/// A state as it was at one moment. Its tensors are shared until either side changes them.
#[derive(Debug)]
pub struct Backup(Vec<Box<dyn Any>>);

impl Backup {
    /// Copies every part.
    pub fn of(state: &mut impl Carried) -> Self {
        let mut copies = Vec::<Box<dyn Any>>::new();
        visit(state, |part| match part {
            Part::Tensors(tensors) => copies.push(tensors.copy(&mut Clone::clone, Copying::Deep)),
            Part::Value(value) => copies.push(Value::copy(&*value)),
            Part::Optimizer(optimizer, _) => copies.push(Value::copy(&*optimizer)),
        });
        Self(copies)
    }

    /// Takes the state back to that moment.
    pub fn restore(self, state: &mut impl Carried) {
        let mut copies = self.0.into_iter();
        visit(state, |part| {
            let copy = &mut *copies.next().expect(SAME_PARTS);
            match part {
                Part::Tensors(tensors) => tensors.exchange(copy),
                Part::Value(value) => value.exchange(copy),
                Part::Optimizer(optimizer, _) => optimizer.exchange(copy),
            }
        });
    }
}
