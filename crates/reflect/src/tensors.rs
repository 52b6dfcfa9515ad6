//! A module or a lone tensor, behind a face that hides its type.

use std::any::Any;
use std::fmt::Write;
use std::mem;

use burn::backend::DispatchTensor;
use burn::module::{Module, ParamId};
use burn::tensor::kind::Basic;
use burn::tensor::{Device, Gradients, Tensor};
use stoke_host::dispatch;

use crate::parameter_list::Parameters;
use crate::slots::{self, Fingerprint};
use crate::{Grads, Result, Role, modes, walk};

/// Gives the tensor that takes another's place in a copy.
pub type StandIn<'a> = &'a mut dyn FnMut(&DispatchTensor) -> DispatchTensor;

/// An optimiser's step on a module.
pub type Stepper<'a, P> = &'a mut dyn FnMut(&mut P, Grads) -> Result<()>;

/// One parameter or buffer.
#[derive(Clone, Debug)]
pub struct Slot {
    /// The tensor's dotted path within its module.
    pub path: String,
    /// Equal for tied weights.
    pub id: ParamId,
    /// Whether the tensor trains.
    pub role: Role,
}

impl Slot {
    /// The slots of a module, in order.
    pub fn all_of(module: &impl Module) -> Vec<Self> {
        let mut slots = Vec::new();
        walk::visit(module, |leaf, _| {
            slots.push(Self { path: leaf.place.path().to_owned(), id: leaf.id, role: leaf.role });
        });
        slots
    }
}

/// How a module is copied.
#[derive(Clone, Copy, Debug)]
pub enum Copying<'a> {
    /// A clone, which serves if the module holds no `RunningState` and no tensor in a plain field.
    Quick,
    /// A copy that shares no buffer with the original.
    Deep,
    /// Deeply, and with the tensors of its plain fields on this device.
    DeepOn(&'a Device),
}

/// A copy of `module` in the same mode, with `stand_in` of each of its tensors.
pub fn copy<M: Module>(module: &M, stand_in: StandIn, copying: Copying) -> M {
    if let Copying::Quick = copying {
        return slots::replace(module.clone(), stand_in);
    }
    let (copy, mut tensors) = (modes::with_flags_of(module.valid(), module), Vec::new());
    slots::visit(module, |tensor| tensors.push(stand_in(tensor)));
    let copy = slots::map(copy, |_| true, |slot, _| tensors[slot].clone());
    match copying {
        Copying::DeepOn(device) => copy.to_device(device),
        _ => copy,
    }
}

pub use modes::random_layer;

/// Tensors in numbered [slots].
pub trait Tensors {
    /// Adds all but the values to `fingerprint`, and shows `each` every tensor.
    fn scan(&self, fingerprint: &mut Fingerprint, each: &mut dyn FnMut(&DispatchTensor));

    /// Shows `each` every tensor.
    fn visit(&self, each: &mut dyn FnMut(&DispatchTensor));

    /// [`visit`](Self::visit), after running statistics are brought up to date.
    fn visit_synced(&self, each: &mut dyn FnMut(&DispatchTensor)) {
        self.visit(each);
    }

    /// What each tensor is.
    fn slots(&self) -> Vec<Slot>;

    /// Replaces the chosen tensors, as [`slots::map`] does.
    fn change(
        &mut self,
        wanted: &dyn Fn(usize) -> bool,
        change: &mut dyn FnMut(usize, DispatchTensor) -> DispatchTensor,
    );

    /// As [`Parameters::list_if_unread`].
    fn list_if_unread(&mut self) {}

    /// A [`copy`], for [`exchange`](Self::exchange).
    fn copy(&self, stand_in: StandIn, copying: Copying) -> Box<dyn Any>;

    /// Trades places with a copy.
    fn exchange(&mut self, copy: &mut dyn Any);

    /// Adds the `Debug` form, which shows plain fields.
    fn describe(&self, _text: &mut String) {}

    /// A layer that draws random numbers, as [`random_layer`] finds it.
    fn random_layer(&self) -> Option<&'static str> {
        None
    }

    /// Whether the module has a `RunningState`, as [`slots::has_running_state`] tells.
    fn has_running_state(&self) -> bool {
        false
    }

    /// The module's share of a backward pass.
    fn grads(&self, _gradients: &Gradients) -> Grads {
        Grads::default()
    }

    /// Whether an optimiser comes with it.
    fn has_optimizer(&self) -> bool {
        false
    }

    /// Takes a step of that optimiser.
    ///
    /// # Errors
    ///
    /// The optimiser's.
    fn step(&mut self, _grads: Grads) -> Result<()> {
        Ok(())
    }
}

pub(crate) const SAME_PARTS: &str = "a state shows the same parts each time";

/// A module as [`Tensors`].
#[expect(missing_debug_implementations, reason = "it holds a closure, and only for a call")]
pub struct OfModule<'a, P>(pub &'a mut P, pub Option<Stepper<'a, P>>);

impl<P: Parameters<Module: 'static>> Tensors for OfModule<'_, P> {
    fn scan(&self, fingerprint: &mut Fingerprint, each: &mut dyn FnMut(&DispatchTensor)) {
        fingerprint.add_part(self.0.scan(each));
    }

    fn visit(&self, each: &mut dyn FnMut(&DispatchTensor)) {
        self.0.visit_slots(each);
    }

    fn visit_synced(&self, each: &mut dyn FnMut(&DispatchTensor)) {
        match self.0.is_listed() {
            true => self.visit(each),
            false => slots::visit(&self.0.module().valid(), each),
        }
    }

    fn slots(&self) -> Vec<Slot> {
        Slot::all_of(self.0.module())
    }

    fn change(
        &mut self,
        wanted: &dyn Fn(usize) -> bool,
        change: &mut dyn FnMut(usize, DispatchTensor) -> DispatchTensor,
    ) {
        self.0.change_slots(wanted, change);
    }

    fn list_if_unread(&mut self) {
        self.0.list_if_unread();
    }

    fn copy(&self, stand_in: StandIn, copying: Copying) -> Box<dyn Any> {
        Box::new(copy(self.0.module(), stand_in, copying))
    }

    fn exchange(&mut self, copy: &mut dyn Any) {
        mem::swap(self.0.module_mut(), copy.downcast_mut().expect(SAME_PARTS));
    }

    fn describe(&self, text: &mut String) {
        write!(text, "{:?}", self.0.module()).ok();
    }

    fn random_layer(&self) -> Option<&'static str> {
        random_layer(self.0.module())
    }

    fn has_running_state(&self) -> bool {
        slots::has_running_state(self.0.module())
    }

    fn grads(&self, gradients: &Gradients) -> Grads {
        Grads::of(self.0.module(), gradients)
    }

    fn has_optimizer(&self) -> bool {
        self.1.is_some()
    }

    fn step(&mut self, grads: Grads) -> Result<()> {
        self.1.as_mut().map_or(Ok(()), |step| step(self.0, grads))
    }
}

/// One tensor as [`Tensors`].
pub(crate) struct Lone<'a, const D: usize, K: Basic>(pub(crate) &'a mut Tensor<D, K>);

impl<const D: usize, K: Basic + 'static> Tensors for Lone<'_, D, K> {
    fn scan(&self, fingerprint: &mut Fingerprint, each: &mut dyn FnMut(&DispatchTensor)) {
        fingerprint.add_tensor(dispatch(self.0));
        self.visit(each);
    }

    fn visit(&self, each: &mut dyn FnMut(&DispatchTensor)) {
        each(dispatch(self.0));
    }

    fn slots(&self) -> Vec<Slot> {
        vec![Slot { path: "a tensor".into(), id: ParamId::new(), role: Role::Buffer }]
    }

    fn change(
        &mut self,
        wanted: &dyn Fn(usize) -> bool,
        change: &mut dyn FnMut(usize, DispatchTensor) -> DispatchTensor,
    ) {
        if wanted(0) {
            let new = |old: Tensor<D, K>| Tensor::from_dispatch(change(0, old.into_dispatch()));
            replace_with::replace_with_or_abort(self.0, new);
        }
    }

    fn copy(&self, stand_in: StandIn, _: Copying) -> Box<dyn Any> {
        Box::new(Tensor::<D, K>::from_dispatch(stand_in(dispatch(self.0))))
    }

    fn exchange(&mut self, copy: &mut dyn Any) {
        mem::swap(self.0, copy.downcast_mut().expect(SAME_PARTS));
    }
}
