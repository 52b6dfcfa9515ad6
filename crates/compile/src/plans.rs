//! The plans of one function, and the choice of one for a call.

use std::sync::Arc;

use burn::backend::{DispatchTensor, TensorMetadata};
use burn::tensor::DType;
use stoke_host::Array;
use stoke_reflect::random::Draw;
use stoke_reflect::slots::Fingerprint;

use crate::Snapshot;
use crate::budget::{Budget, Cost};
use crate::bundle::Packed;
use crate::call::Call;
use crate::check::{self, Check};
use crate::gpu::update::UpdateGraphs;
use crate::plan::Workspace;
use crate::program::{Holder, Kernels, Program, Replayed, Results};
use crate::record::{Data, Numbers, Recording, Trace, Translation};
use crate::status::Refusal;
use crate::trial::Trial;
use crate::update::UpdateCall;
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
    /// What the program works in: these on the `cpu` device, and the next on a GPU.
    workspaces: Vec<Workspace>,
    graphs: UpdateGraphs,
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
        let mut replayed = Replayed::default();
        self.execute(packed, &mut replayed).map(|()| replayed)
    }

    /// Makes an update, and replaces the inputs in `packed` by its outputs. On a GPU, it may return why that was not one launch.
    pub(crate) fn update(
        &mut self,
        call: &UpdateCall,
        packed: &mut Packed,
        is_pure: bool,
    ) -> Result<Option<Refusal>, Refusal> {
        // Any other function is recorded at each call, for which it needs its modules.
        if is_pure {
            call.list_unread();
        }
        self.prepare(call, packed, is_pure)?;
        self.first_trial = None;
        let Entry { program, graphs, data, numbers, .. } = &mut self.entries[0];
        let (values, state) = (std::mem::take(&mut data.values), &mut call.state(data));
        let remark = match call.gpu() {
            Some(device) => {
                state.foresee(None);
                graphs.run(program, state, packed, (data, numbers), device)?
            }
            None => self.execute(packed, state).map(|()| None)?,
        };
        state.set_values(values);
        Ok(remark)
    }

    /// Runs the first entry on the CPU's kernels.
    fn execute(&mut self, packed: &mut Packed, holder: &mut dyn Holder) -> Result<(), Refusal> {
        let Entry { program, workspaces, data, numbers, .. } = &mut self.entries[0];
        let mut given: Results<_> = self.tensors.drain(program.slots..).collect();
        given.extend(data.draws.iter().map(Draw::on_host));
        let mut kernels = Kernels { workspaces, numbers, given: &given };
        packed.set_outputs(
            program.execute(&mut kernels, &mut self.tensors, &data.rates, holder)?,
            data,
        );
        Ok(())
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
        let Trial { mut after, has_drawn, .. } = self.first_trial.take()?;
        let is_unchanged = |(before, now)| check::is_unchanged(before, now);
        if has_drawn || after.has_changed_a_field {
            return None;
        }
        self.tensors.iter().zip(&after.slots).all(is_unchanged).then(|| {
            let grads = after.take_grads();
            *packed = after.outputs;
            Replayed { grads, buffers: Default::default() }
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
        let Recording { trace, data } = Recording::with(call, inputs, is_deep)?;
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
        let mut is_empty = true;
        let mut take = |tensor: &DispatchTensor| match stoke_host::as_floats(tensor) {
            _ if call.gpu().is_some() => {
                let (dtype, shape) = (tensor.dtype(), tensor.shape());
                let is_odd = dtype.is_float() && dtype != DType::F32 || shape.contains(&0);
                (refusal, is_empty) =
                    (refusal.take().or(is_odd.then_some(Refusal::OddTensor)), false);
            }
            Some(values) if !values.dims().contains(&0) => self.tensors.push(values),
            _ => refusal = Some(Refusal::of_tensor(tensor)),
        };
        call.scan(&mut fingerprint, &mut take);
        for input in &inputs.tensors {
            fingerprint.add_tensor(input);
            take(input);
        }
        let refusal =
            refusal.or((is_empty && self.tensors.is_empty()).then_some(Refusal::Elsewhere));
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
        let mut program = Program::new(translation, call)?;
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
        program.plans().for_each(|plan| tracing::debug!("compiled a function:\n{}", plan.listing));

        let (workspaces, program) = (program.workspaces(), Arc::new(program));
        let (graphs, watch) = Default::default();
        let mut entry =
            Entry { fingerprint, trace, program, workspaces, graphs, watch, data, numbers };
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
