//! An update's function with its state, as the stages see it.

use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

use burn::backend::DispatchTensor;
use burn::tensor::Device;
use stoke_backend::Carried;
use stoke_host::Tape;
use stoke_reflect::carry::{self, Part, Stepping, visit_tensors};
use stoke_reflect::dry_run::{Observer, observe};
use stoke_reflect::recording::recorded_id;
use stoke_reflect::slots::Fingerprint;
use stoke_reflect::tensors::{Slot, StandIn, Tensors};
use stoke_reflect::walk;

use super::State;
use super::undo::Undo;
use crate::bundle::{Packed, without_autodiff};
use crate::call::{Call, DryRun, Mode, Pass};
use crate::gpu;
use crate::record::{Data, Recorder};
use crate::status::Refusal;

/// A state that can run its update.
pub(crate) trait Subject: Carried {
    /// `None` means that the function returned an error.
    fn call(&mut self, inputs: Packed) -> Option<Packed>;
}

/// What a state has besides tensors.
#[derive(Clone, Copy, Default)]
pub(crate) struct Survey {
    pub(crate) has_values: bool,
    pub(crate) is_stepped_by_hand: bool,
    /// Whether the host sees gradients before their step.
    pub(crate) has_hook: bool,
}

pub(crate) struct UpdateCall<'a> {
    subject: RefCell<&'a mut dyn Subject>,
    gpu: Option<&'a Device>,
    undo: Option<&'a Undo<'a>>,
    pub(crate) survey: Survey,
    /// The first slot of each module and tensor, as the last scan found them.
    starts: RefCell<Vec<usize>>,
}

impl<'a> UpdateCall<'a> {
    pub(super) fn new(
        subject: &'a mut dyn Subject,
        gpu: Option<&'a Device>,
        undo: Option<&'a Undo<'a>>,
    ) -> Self {
        let mut survey = Survey::default();
        carry::visit(subject, |part| match part {
            Part::Value(_) => survey.has_values = true,
            Part::Optimizer(_, Stepping::ByHand) => survey.is_stepped_by_hand = true,
            Part::Optimizer(_, Stepping::AfterHook) => survey.has_hook = true,
            Part::Optimizer(_, Stepping::WithModule) | Part::Tensors(_) => {}
        });
        Self { subject: subject.into(), gpu, undo, survey, starts: RefCell::default() }
    }

    /// The state itself, to be changed. It must have been scanned.
    pub(crate) fn state(&self, data: &Data) -> State<'_, 'a> {
        State {
            subject: self.subject.borrow_mut(),
            starts: self.starts.take(),
            has_hook: self.survey.has_hook,
            undo: self.undo.map(|undo| (undo, data.outputs.iter().copied().collect())),
        }
    }

    /// Has the modules that only updates use keep their tensors in lists. A hook would ask for the module at each step.
    pub(crate) fn list_unread(&self) {
        if self.gpu.is_none() && !self.survey.has_hook {
            self.visit(|part| part.list_if_unread());
        }
    }

    fn visit(&self, each: impl FnMut(&mut dyn Tensors)) {
        visit_tensors(*self.subject.borrow_mut(), each);
    }

    /// The `Debug` form of the modules.
    fn fields(&self) -> String {
        let mut text = String::new();
        self.visit(|part| part.describe(&mut text));
        text
    }

    /// Trades the state's parts for these copies.
    fn exchange(&self, tensors: &mut [Box<dyn Any>], values: &mut [Box<dyn Any + Send>]) {
        let (mut tensors, mut values) = (tensors.iter_mut(), values.iter_mut());
        carry::visit(*self.subject.borrow_mut(), |part| match part {
            Part::Tensors(part) => {
                tensors.next().into_iter().for_each(|copy| part.exchange(&mut **copy))
            }
            Part::Value(value) => {
                values.next().into_iter().for_each(|copy| value.exchange(&mut **copy))
            }
            Part::Optimizer(..) => {}
        });
    }

    fn run(&self, observer: Rc<dyn Observer>, inputs: Packed) -> Result<Packed, Refusal> {
        let call = || self.subject.borrow_mut().call(inputs);
        observe(observer, || gpu::inside(call)).ok_or(Refusal::Failed)
    }

    fn record(&self, inputs: Packed, device: &Device) -> Result<DryRun, Refusal> {
        let (recorder, mut ids) = (Rc::new(Recorder::new(device)), Vec::new());
        self.visit(|part| recorder.add(part));
        let mut after = DryRun::new(self.run(recorder.clone(), inputs)?, false);
        self.visit(|part| part.visit(&mut |tensor| ids.push(recorded_id(tensor))));
        let (journal, losses) = recorder.finish(&ids)?;
        after.journal = journal;
        after.outputs.tensors.extend(losses);
        Ok(after)
    }

    fn try_out(&self, inputs: Packed) -> Result<DryRun, Refusal> {
        let (passes, before) = (Rc::new(Passes::default()), self.fields());
        let mut outputs = self.run(passes.clone(), inputs)?;
        let (passes, losses): (_, Vec<_>) = passes.done.take().into_iter().unzip();
        outputs.tensors.extend(losses);
        let mut after = DryRun::new(outputs.map(without_autodiff), self.fields() != before);
        after.passes = passes;
        self.visit(|part| {
            part.visit_synced(&mut |tensor| after.slots.push(without_autodiff(tensor)))
        });
        Ok(after)
    }
}

impl Call for UpdateCall<'_> {
    fn scan(&self, fingerprint: &mut Fingerprint, each: &mut dyn FnMut(&DispatchTensor)) {
        let (mut starts, mut slots) = (self.starts.borrow_mut(), 0);
        starts.clear();
        self.visit(|part| {
            starts.push(slots);
            part.scan(fingerprint, &mut |tensor| {
                slots += 1;
                each(tensor);
            });
        });
    }

    fn describe(&self, text: &mut String) {
        carry::visit(*self.subject.borrow_mut(), |part| match part {
            Part::Tensors(tensors) => tensors.describe(text),
            Part::Value(value) => *text += &format!(" {value:?};"),
            Part::Optimizer(..) => {}
        });
    }

    fn slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        self.visit(|part| slots.extend(part.slots()));
        slots
    }

    fn is_update(&self) -> bool {
        true
    }

    fn gpu(&self) -> Option<&Device> {
        self.gpu
    }

    fn random_layer(&self) -> Option<&'static str> {
        let mut found = None;
        self.visit(|part| found = found.or_else(|| part.random_layer()));
        found
    }

    fn has_running_state(&self) -> bool {
        let mut found = false;
        self.visit(|part| found = found || part.has_running_state());
        found
    }

    fn sync(&self) {
        self.visit(|part| part.visit_synced(&mut |_| {}));
    }

    fn dry_run(&self, inputs: &Packed, stand_in: StandIn, mode: Mode) -> Result<DryRun, Refusal> {
        let (mut tensors, mut values) = (Vec::new(), Vec::new());
        let inputs = mode.shield(|| {
            carry::visit(*self.subject.borrow_mut(), |part| match part {
                Part::Tensors(part) => tensors.push(part.copy(stand_in, mode.copying())),
                Part::Value(value) => values.push(carry::Value::copy(&*value)),
                Part::Optimizer(..) => {}
            });
            Ok(inputs.map(stand_in))
        })?;
        self.exchange(&mut tensors, &mut values);
        let outcome = mode.shield(|| match mode {
            Mode::Record { device, .. } => self.record(inputs, device),
            Mode::Run | Mode::Trial => self.try_out(inputs),
        });
        self.exchange(&mut tensors, &mut values);
        let mut after = outcome?;
        after.journal.values = values;
        Ok(after)
    }
}

/// Makes a trial's backward passes in place of its steps.
#[derive(Default)]
struct Passes {
    /// The leaves of each module that was tracked.
    leaves: RefCell<Vec<Vec<Option<u64>>>>,
    /// Each pass with its loss.
    done: RefCell<Vec<(Pass, DispatchTensor)>>,
}

impl Observer for Passes {
    fn track(&self, module: &mut dyn Tensors) -> usize {
        let (mut all, mut leaves) = (self.leaves.borrow_mut(), Vec::new());
        module.visit(&mut |tensor| leaves.push(Tape::node(tensor)));
        all.push(leaves);
        all.len() - 1
    }

    fn step(&self, tracked: usize, module: &mut dyn Tensors, loss: DispatchTensor) {
        let pass = Tape::backward(loss.clone()).map(|(all, tape)| (module.grads(&all), tape));
        let (grads, tape) = pass.unwrap_or_default();
        let leaves = std::mem::take(&mut self.leaves.borrow_mut()[tracked]);
        // As after a real step, no later gradient flows into this graph.
        let renew = &mut |_, old| walk::revalue(old, |value| value);
        module.change(&|slot| leaves[slot].is_some(), renew);
        self.done.borrow_mut().push((Pass { grads, tape, leaves }, loss));
    }
}
