//! The plans of one function on the `cpu` device, and the choice of one for a call.

use std::sync::Arc;

use burn::backend::DispatchTensor;
use stoke_backend::random::Draw;
use stoke_backend::slots::Fingerprint;
use stoke_host::Array;

use crate::Snapshot;
use crate::budget::{Budget, Cost};
use crate::bundle::Packed;
use crate::call::{Call, Copying};
use crate::check::{self, Check};
use crate::plan::Workspace;
use crate::program::{Program, Replayed};
use crate::record::{Data, Numbers, Recording, Trace, Translation};
use crate::status::Refusal;
use crate::trial::Trial;
use crate::watch::{State, Watch};

/// The most plans that are kept. Past that, the one that was used longest ago makes room.
const MOST_PLANS: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Plans {
    /// The last one used is first.
    entries: Vec<Entry>,
    budget: Budget,
    has_running_state: bool,
    /// The values of the current call. They are let go at its end, so that an optimiser finds them unshared.
    tensors: Vec<Array>,
    /// The function's first run.
    first_trial: Option<Trial>,
    /// The state of the current call, kept for its capacity.
    state: State,
}

#[derive(Debug)]
struct Entry {
    fingerprint: Fingerprint,
    trace: Trace,
    program: Arc<Program>,
    workspace: Workspace,
    watch: Watch,
    /// The data of the last call, and the same as the floats that the plan reads.
    data: Data,
    numbers: Vec<f32>,
}

impl Plans {
    /// The program of the last call that had one.
    pub(crate) fn program(&self) -> Option<&Program> {
        self.entries.first().map(|entry| &*entry.program)
    }

    /// Replays the call, and replaces the inputs in `packed` by its outputs.
    pub(crate) fn replay(
        &mut self,
        call: &dyn Call,
        packed: &mut Packed,
        is_pure: bool,
    ) -> Result<Replayed, Refusal> {
        self.prepare(call, packed, is_pure)?;
        let Entry { program, workspace, data, numbers, .. } = &mut self.entries[0];
        self.tensors.extend(data.draws.iter().map(Draw::on_host));
        let sources = program.sources_of(&self.tensors, numbers);
        program.replay(workspace, &sources, data, packed).ok_or(Refusal::OutOfRange)
    }

    pub(crate) fn snapshot(
        &mut self,
        call: &dyn Call,
        inputs: &Packed,
        is_pure: bool,
    ) -> Result<Option<Snapshot>, Refusal> {
        self.prepare(call, inputs, is_pure)?;
        let Entry { program, data, numbers, .. } = &self.entries[0];
        let tensors = std::mem::take(&mut self.tensors);
        Ok(data
            .draws
            .is_empty()
            .then(|| Snapshot::new(Arc::clone(program), tensors, numbers.clone())))
    }

    /// The results of the function's first run, if it can stand for the call: it left no buffer or generator changed.
    ///
    /// A function whose recording has panicked may not run again, as when that has poisoned a lock.
    pub(crate) fn first_results(&mut self, packed: &mut Packed) -> Option<Replayed> {
        let Trial { after, has_drawn, .. } = self.first_trial.take()?;
        let is_unchanged = |(before, now)| check::is_unchanged(before, now);
        if has_drawn || after.has_changed_a_field {
            return None;
        }
        self.tensors.iter().zip(&after.slots).all(is_unchanged).then(|| {
            *packed = after.outputs;
            Replayed { grads: after.grads, buffers: Default::default() }
        })
    }

    /// Lets go of all that belongs to the current call.
    pub(crate) fn end_call(&mut self) {
        self.tensors.clear();
        self.first_trial = None;
    }

    /// Makes the call's plan the first entry, with the call's data, and gathers its tensors.
    fn prepare(&mut self, call: &dyn Call, inputs: &Packed, is_pure: bool) -> Result<(), Refusal> {
        self.budget.admit()?;
        let mut fingerprint = self.gather(call, inputs)?;
        if is_pure {
            inputs.numbers.iter().for_each(|&number| fingerprint.add(number));
        }
        match self.entries.iter().position(|entry| entry.fingerprint == fingerprint) {
            Some(at) if is_pure => {
                self.budget.earn();
                let entry = self.promote(at);
                return if entry.watch.is_due() { entry.audit(call, inputs) } else { Ok(()) };
            }
            None if !self.has_running_state && call.has_running_state() => {
                self.has_running_state = true;
                self.gather(call, inputs)?;
            }
            _ => {}
        }
        if self.entries.is_empty() && !is_pure {
            // Before the recording, so that a function which keeps a tensor for its next run never finds a placeholder.
            self.first_trial = Some(Trial::ordinary(call, inputs)?);
        }
        self.state.read(call, inputs);
        let is_deep = self.has_running_state || self.state.shows_a_tensor();
        let copying = if is_deep { Copying::Deep } else { Copying::Quick };
        let Recording { trace, data } = Recording::with(call, inputs, copying)?;
        self.state.add(&data.scalars);

        let fits = |entry: &Entry| entry.fingerprint == fingerprint && entry.trace == trace;
        let Some(at) = self.entries.iter().position(fits) else {
            return self.compile(fingerprint, Recording { trace, data }, call, inputs, is_pure);
        };
        self.promote(at);
        let entry = &mut self.entries[0];
        entry.set_data(data)?;
        if entry.watch.recognize(&self.state).is_none() {
            self.budget.spend(Cost::Check)?;
            entry.check(call, inputs, &self.tensors, false)?;
            entry.watch.learn(&self.state);
            return Ok(());
        }
        self.budget.earn();
        if entry.watch.is_due() { entry.check(call, inputs, &self.tensors, true) } else { Ok(()) }
    }

    fn gather(&mut self, call: &dyn Call, inputs: &Packed) -> Result<Fingerprint, Refusal> {
        if self.has_running_state {
            call.sync();
        }
        let (mut fingerprint, mut refusal) = (Fingerprint::default(), None);
        self.tensors.clear();
        let mut take = |tensor: &DispatchTensor| match stoke_host::as_floats(tensor) {
            Some(values) if !values.dims().contains(&0) => self.tensors.push(values),
            _ => refusal = Some(Refusal::of_tensor(tensor)),
        };
        call.scan(&mut fingerprint, &mut take);
        for input in &inputs.tensors {
            fingerprint.add_tensor(input);
            take(input);
        }
        let refusal = refusal.or(self.tensors.is_empty().then_some(Refusal::Elsewhere));
        refusal.map_or(Ok(fingerprint), Err)
    }

    /// Moves an entry to the front.
    fn promote(&mut self, at: usize) -> &mut Entry {
        self.entries[..=at].rotate_right(1);
        &mut self.entries[0]
    }

    fn compile(
        &mut self,
        fingerprint: Fingerprint,
        Recording { trace, data }: Recording,
        call: &dyn Call,
        inputs: &Packed,
        is_pure: bool,
    ) -> Result<(), Refusal> {
        self.first_trial = None;
        if !is_pure && trace.is_mostly_copying() {
            return Err(Refusal::LargeTensor);
        }
        self.budget.spend(Cost::Plan)?;
        let mut numbers = Vec::new();
        data.write(&mut numbers)?;
        // A pure function's numbers never change, so its plan may fold them.
        let kind = if is_pure { Numbers::Fixed(&numbers) } else { Numbers::Sources };
        let translation = Translation::of(&trace, kind)?;
        let mut program = Program::new(translation, &call.trained_slots());
        let (tensors, is_late) = (&self.tensors[..], false);
        let check = Check {
            call,
            inputs,
            tensors,
            trace: &trace,
            data: &data,
            numbers: &numbers,
            program: &program,
            is_late,
        };
        let (trial, newer) = check.run()?;
        program.complete(&trial.after);
        tracing::debug!("compiled a function:\n{}", program.plan.listing);

        let (workspace, program, watch) =
            (program.plan.workspace(), Arc::new(program), Watch::default());
        let mut entry = Entry { fingerprint, trace, program, workspace, watch, data, numbers };
        newer.map_or(Ok(()), |data| entry.set_data(data))?;
        entry.watch.learn(&self.state);
        self.entries.truncate(MOST_PLANS - 1);
        self.entries.insert(0, entry);
        Ok(())
    }
}

impl Entry {
    fn set_data(&mut self, data: Data) -> Result<(), Refusal> {
        self.data = data;
        self.data.write(&mut self.numbers)
    }

    /// Whether the function still does in eager Burn what was recorded.
    fn check(
        &mut self,
        call: &dyn Call,
        inputs: &Packed,
        tensors: &[Array],
        is_late: bool,
    ) -> Result<(), Refusal> {
        let Self { trace, data, numbers, program, .. } = &*self;
        match (Check { call, inputs, tensors, trace, data, numbers, program, is_late }).run() {
            Ok((_, newer)) => newer.map_or(Ok(()), |data| self.set_data(data)),
            // The next check will do, and an eager call in between would change the bits of the run.
            Err(Refusal::Contended) if is_late => Ok(()),
            Err(refusal) => Err(refusal),
        }
    }

    /// Whether a function that was promised to be pure still does what was recorded.
    fn audit(&self, call: &dyn Call, inputs: &Packed) -> Result<(), Refusal> {
        let Recording { trace, data } = Recording::of(call, inputs)?;
        match trace == self.trace && data.is_same(&self.data) {
            true => Ok(()),
            false => Err(Refusal::Late(Box::new(Refusal::Impure))),
        }
    }
}
