//! A function with its modules, behind a face that hides their types from the stages.

use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};

use burn::backend::{DispatchTensor, TensorMetadata};
use burn::module::{Module, ParamId};
use burn::tensor::{Device, Tensor, TensorId};
use stoke_backend::recording::{recorded_id, stop_gradient};
use stoke_backend::slots::{self, Fingerprint, has_running_state};
use stoke_backend::{Grads, Role, walk};
use stoke_host::Tape;

use crate::bundle::{Bundle, Packed, without_autodiff};
use crate::layers;
use crate::modules::Modules;
use crate::status::Refusal;

/// What a call on copies of the modules is for.
#[derive(Clone, Copy)]
pub(crate) enum Mode<'a> {
    /// To record its forward pass on this capture device.
    Record(&'a Device, Copying),
    /// To get its outputs and gradients.
    Run,
    /// To get those, and see what else it does.
    Trial,
}

/// How the modules are copied for a recording.
#[derive(Clone, Copy)]
pub(crate) enum Copying {
    /// By a clone, which serves for those that hold no `RunningState` and no tensor in a plain field.
    Quick,
    Deep,
}

/// What a call on copies of the modules gave.
#[derive(Debug)]
pub(crate) struct Rehearsal {
    pub(crate) outputs: Packed,
    pub(crate) grads: Grads,
    /// The tensors of the trained copy afterwards.
    pub(crate) slots: Vec<DispatchTensor>,
    /// What a recording has in their place.
    pub(crate) recorded_slots: Vec<Option<TensorId>>,
    /// The nodes of a trial's backward pass.
    pub(crate) tape: Tape,
    /// Whether a trial changed a plain field of the trained copy.
    pub(crate) has_changed_a_field: bool,
}

impl Rehearsal {
    fn new(outputs: Packed, has_changed_a_field: bool) -> Self {
        let (grads, slots, recorded_slots, tape) = Default::default();
        Self { outputs, grads, slots, recorded_slots, tape, has_changed_a_field }
    }
}

/// One slot of the trained module.
pub(crate) struct Slot {
    pub(crate) path: String,
    pub(crate) id: ParamId,
    pub(crate) is_trainable: bool,
    pub(crate) is_buffer: bool,
}

pub(crate) trait Call {
    /// Adds the modules to `fingerprint`, and shows `each` the tensor of every slot.
    fn scan(&self, fingerprint: &mut Fingerprint, each: &mut dyn FnMut(&DispatchTensor));

    /// Adds the `Debug` form of the modules.
    fn describe(&self, text: &mut String);

    fn trained_slots(&self) -> Vec<Slot>;

    /// One of Burn's layers that draw random numbers, if the trained module has one at work.
    fn random_layer(&self) -> Option<&'static str>;

    fn has_running_state(&self) -> bool;

    /// Brings running statistics up to date, which a scan otherwise sees one update late.
    fn sync(&self);

    /// Calls the function on copies of the modules and inputs, in which `stand_in` has replaced each tensor
    /// in the order of the sources. The modules themselves are left as they were.
    fn rehearse(
        &self,
        inputs: &Packed,
        stand_in: &mut dyn FnMut(&DispatchTensor) -> DispatchTensor,
        mode: Mode,
    ) -> Result<Rehearsal, Refusal>;
}

/// `split` tells the function's outputs from its error.
pub(crate) struct Typed<'a, F, M: Modules<F, I>, I, O, E> {
    pub(crate) function: &'a F,
    pub(crate) modules: M,
    pub(crate) split: fn(M::Output) -> Result<O, E>,
    pub(crate) inputs: PhantomData<I>,
}

impl<F, M: Modules<F, I>, I: Bundle, O: Bundle, E> Typed<'_, F, M, I, O, E> {
    /// The call in plain Burn, on the modules themselves.
    pub(crate) fn eagerly(&self, inputs: &mut Packed) -> Result<(O, Grads), E> {
        // No gradient flows back through an input, just as in a plan.
        for input in inputs.tensors.iter_mut().filter(|input| is_tracked(input)) {
            *input = stop_gradient(Tensor::<1>::from_dispatch(input.clone())).into_dispatch();
        }
        let outputs = self.on(self.modules.trained(), &self.modules.read(), inputs)?;
        let grads = gradients(self.modules.trained(), &outputs);
        Ok((O::unpack(&mut outputs.map(without_autodiff)), grads))
    }

    fn on(&self, trained: &M::Trained, read: &M::Read, inputs: &mut Packed) -> Result<Packed, E> {
        (self.split)(M::call(self.function, trained, read, I::unpack(inputs))).map(Packed::of)
    }
}

/// The gradients of the first output.
fn gradients(trained: &impl Module, outputs: &Packed) -> Grads {
    match outputs.tensors.front().filter(|loss| is_tracked(loss)) {
        Some(loss) => Grads::of(trained, &Tensor::<1>::from_dispatch(loss.clone()).backward()),
        None => Grads::default(),
    }
}

fn is_tracked(tensor: &DispatchTensor) -> bool {
    tensor.dtype().is_float() && Tensor::<1>::from_dispatch(tensor.clone()).is_tracked()
}

impl<F, M: Modules<F, I>, I: Bundle, O: Bundle, E> Call for Typed<'_, F, M, I, O, E> {
    fn scan(&self, fingerprint: &mut Fingerprint, each: &mut dyn FnMut(&DispatchTensor)) {
        self.modules.scan(fingerprint, each);
    }

    fn describe(&self, text: &mut String) {
        self.modules.describe(text);
    }

    fn trained_slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        walk::visit(self.modules.trained(), |leaf, _| {
            let (path, is_trainable) = (leaf.place.path().to_owned(), leaf.role == Role::Trainable);
            slots.push(Slot {
                path,
                id: leaf.id,
                is_trainable,
                is_buffer: leaf.role == Role::Buffer,
            });
        });
        slots
    }

    fn random_layer(&self) -> Option<&'static str> {
        layers::random_layer(self.modules.trained())
    }

    fn has_running_state(&self) -> bool {
        has_running_state(self.modules.trained()) || has_running_state(&self.modules.read())
    }

    fn sync(&self) {
        drop((self.modules.trained().valid(), self.modules.read()));
    }

    fn rehearse(
        &self,
        inputs: &Packed,
        stand_in: &mut dyn FnMut(&DispatchTensor) -> DispatchTensor,
        mode: Mode,
    ) -> Result<Rehearsal, Refusal> {
        let attempt = || {
            let mut trained = match mode {
                Mode::Record(_, Copying::Quick) => {
                    slots::replace(self.modules.trained().clone(), stand_in)
                }
                _ => with_tensors(self.modules.trained(), stand_in),
            };
            let mut read = slots::replace(self.modules.read(), stand_in);
            let mut inputs = inputs.map(stand_in);
            if let Mode::Record(device, Copying::Deep) = mode {
                // This moves the tensors that are plain fields, with their values.
                (trained, read) = (trained.to_device(device), read.to_device(device));
            }
            let fields = || matches!(mode, Mode::Trial).then(|| format!("{trained:?}"));
            let before = fields();
            let outputs = self.on(&trained, &read, &mut inputs).map_err(|_| Refusal::Failed)?;
            let mut after = Rehearsal::new(outputs, fields() != before);
            if let Mode::Record(..) = mode {
                slots::visit(&trained, |tensor| after.recorded_slots.push(recorded_id(tensor)));
                return Ok(after);
            }
            (after.grads, after.tape) = match (mode, after.outputs.tensors.front()) {
                (Mode::Trial, Some(loss)) => Tape::backward(loss.clone())
                    .map(|(all, tape)| (Grads::of(&trained, &all), tape))
                    .unwrap_or_default(),
                _ => (gradients(&trained, &after.outputs), Tape::default()),
            };
            after.outputs = after.outputs.map(without_autodiff);
            // A running statistic shows its new value only in the `valid()` form.
            slots::visit(&trained.valid(), |tensor| after.slots.push(tensor.clone()));
            Ok(after)
        };
        panic::catch_unwind(AssertUnwindSafe(attempt)).unwrap_or(Err(match mode {
            Mode::Record(..) => Refusal::Unrecordable,
            _ => Refusal::Failed,
        }))
    }
}

/// A copy in the same mode that shares no buffer with `module`, with `stand_in` of each of its tensors.
fn with_tensors<M: Module>(
    module: &M,
    stand_in: &mut dyn FnMut(&DispatchTensor) -> DispatchTensor,
) -> M {
    let (copy, mut tensors) = (layers::with_flags_of(module.valid(), module), Vec::new());
    slots::visit(module, |tensor| tensors.push(stand_in(tensor)));
    slots::map(copy, |_| true, |slot, _| tensors[slot].clone())
}
