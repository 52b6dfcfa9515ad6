//! The plans of one function, and the decision whether a call can use one.

use std::panic::Location;
use std::sync::Arc;

use burn::backend::{DispatchTensor, TensorMetadata};
use burn::tensor::Device;
use stoke_backend::random::Mask;
use stoke_backend::slots::Fingerprint;
use stoke_host::Array;

use crate::bundle::Packed;
use crate::call::Call;
use crate::check::{check, complete};
use crate::gpu::Graphs;
use crate::gpu::launch::Meaning;
use crate::plan::Workspace;
use crate::program::{Program, Replayed};
use crate::record::Recording;
use crate::status::{Refusal, Status};

/// The most plans that are kept. Past that, the one that was used longest ago makes room.
const MOST_PLANS: usize = 16;
/// A plan is recorded again after this many calls, and at a few of the first, to see that it still holds.
const AUDIT_EVERY: u64 = 4096;
/// At this call a plan is checked once more, since its first inputs may have hidden a gradient that should not flow.
const SECOND_CHECK: u64 = 256;
/// How many times the inputs may keep a plan from being checked, before the function is given up.
const MOST_BAD_INPUTS: usize = 3;

#[derive(Debug)]
pub(crate) struct Cache {
    /// Where the function was given to be compiled, by which the log knows it.
    origin: &'static Location<'static>,
    /// The last one used is first.
    entries: Vec<Entry>,
    graphs: Graphs<Meaning>,
    /// Why no call will be compiled.
    pub(crate) verdict: Option<Refusal>,
    pub(crate) status: Status,
    evictions: usize,
    bad_inputs: usize,
    has_missed_gradients: bool,
    /// The values of the current call. They are let go at its end, so that an optimiser finds them unshared.
    pub(crate) sources: Vec<Array>,
}

#[derive(Debug)]
struct Entry {
    fingerprint: Fingerprint,
    program: Arc<Program>,
    workspace: Workspace,
    /// That of the recording.
    digest: u64,
    calls: u64,
    has_running_state: bool,
}

impl Cache {
    pub(crate) fn new(origin: &'static Location<'static>) -> Self {
        let (entries, verdict, sources) = Default::default();
        Self {
            origin,
            entries,
            graphs: Graphs::default(),
            verdict,
            status: Status::Unused,
            evictions: 0,
            bad_inputs: 0,
            has_missed_gradients: false,
            sources,
        }
    }

    pub(crate) fn last_program(&self) -> Option<&Arc<Program>> {
        self.entries.first().filter(|_| self.status == Status::Compiled).map(|entry| &entry.program)
    }

    /// Replays the call, and replaces the inputs in `packed` by its outputs. `None` leaves it to eager Burn.
    pub(crate) fn replay(&mut self, call: &dyn Call, packed: &mut Packed) -> Option<Replayed> {
        let has_graphs = |input: &DispatchTensor| {
            !stoke_host::holds(input) && stoke_host::has_graphs(&Device::new(input.device()))
        };
        if self.verdict.is_none() && packed.tensors.front().is_some_and(has_graphs) {
            return self.launch(call, packed);
        }
        self.prepare(call, packed)?;
        let Entry { program, workspace, .. } = &mut self.entries[0];
        self.sources.extend(program.masks.iter().map(Mask::on_host));
        let replayed = program.replay(workspace, &self.sources, packed);
        self.sources.clear();
        replayed.or_else(|| self.refuse(Refusal::OutOfRange))
    }

    fn launch(&mut self, call: &dyn Call, packed: &mut Packed) -> Option<Replayed> {
        // Those are for another device.
        self.entries.clear();
        match self.graphs.launch(call, packed) {
            Ok(replayed) => {
                self.status = Status::Compiled;
                Some(replayed)
            }
            Err(refusal @ (Refusal::Inside | Refusal::Unfamiliar)) => self.refuse(refusal),
            Err(refusal) => {
                self.give_up(refusal.clone());
                self.refuse(refusal)
            }
        }
    }

    /// Makes the call's plan the first entry, and gathers its sources.
    pub(crate) fn prepare(&mut self, call: &dyn Call, inputs: &Packed) -> Option<()> {
        if let Some(verdict) = self.verdict.clone() {
            return self.refuse(verdict);
        }
        let Some(fingerprint) = self.gather(call, inputs) else {
            return self.refuse(Refusal::Elsewhere);
        };
        if let Err(refusal) = self.find(fingerprint, call, inputs) {
            // Some causes may be this call's alone. The others cast doubt on every plan.
            self.bad_inputs += usize::from(refusal.may_be_of_inputs());
            let is_excused = refusal.may_be_of_inputs() && self.bad_inputs < MOST_BAD_INPUTS;
            if refusal != Refusal::Failed && !is_excused {
                self.give_up(refusal.clone());
            }
            return self.refuse(refusal);
        }
        self.status = Status::Compiled;
        Some(())
    }

    fn refuse<T>(&mut self, refusal: Refusal) -> Option<T> {
        self.sources.clear();
        self.status = refusal.into();
        None
    }

    /// To be called when eager Burn has succeeded. If the recording failed, it would fail every time.
    pub(crate) fn note_success(&mut self) {
        if self.verdict.is_none() && self.status == Refusal::Failed.into() {
            self.give_up(Refusal::Unrecordable);
            self.refuse::<()>(Refusal::Unrecordable);
        }
    }

    /// To be called when a loss has given no gradient at all.
    pub(crate) fn note_no_gradients(&mut self) {
        if !std::mem::replace(&mut self.has_missed_gradients, true) {
            tracing::warn!(
                "the loss at {} gives no gradients. Make the module on a device with `.autodiff()`, and see that \
                 the first output depends on a parameter that is not frozen",
                self.origin
            );
        }
    }

    fn give_up(&mut self, refusal: Refusal) {
        match refusal {
            Refusal::Unsupported(_) => {
                tracing::debug!("the function at {} runs eagerly: {refusal}", self.origin)
            }
            _ => tracing::warn!("the function at {} runs eagerly: {refusal}", self.origin),
        }
        (self.verdict, self.entries, self.graphs) = (Some(refusal), Vec::new(), Graphs::default());
    }

    fn gather(&mut self, call: &dyn Call, inputs: &Packed) -> Option<Fingerprint> {
        let (mut fingerprint, mut all_suit) = (Fingerprint::default(), true);
        self.sources.clear();
        let mut take = |tensor: &DispatchTensor| {
            let values = stoke_host::as_floats(tensor).filter(|it| !it.dims().contains(&0));
            all_suit &= values.is_some();
            self.sources.extend(values);
        };
        call.scan(&mut fingerprint, &mut take);
        for input in &inputs.tensors {
            fingerprint.add_tensor(input);
            take(input);
        }
        inputs.numbers.iter().for_each(|&number| fingerprint.add(number));
        (all_suit && !self.sources.is_empty()).then_some(fingerprint)
    }

    fn find(
        &mut self,
        fingerprint: Fingerprint,
        call: &dyn Call,
        inputs: &Packed,
    ) -> Result<(), Refusal> {
        let at = match self.entries.iter().position(|entry| entry.fingerprint == fingerprint) {
            Some(at) => at,
            None => {
                let entry = self.compile(fingerprint, call, inputs)?;
                self.make_room();
                self.entries.push(entry);
                self.entries.len() - 1
            }
        };
        self.entries[..=at].rotate_right(1);
        let entry = &mut self.entries[0];
        entry.calls += 1;
        let is_due = matches!(entry.calls, 2 | 16 | 256) || entry.calls.is_multiple_of(AUDIT_EVERY);
        if is_due && Recording::of(call, inputs)?.digest() != entry.digest {
            return Err(Refusal::Drifted);
        }
        if entry.has_running_state {
            call.sync();
            self.gather(call, inputs).ok_or(Refusal::Elsewhere)?;
        }
        let Entry { calls, program, .. } = &self.entries[0];
        if *calls == SECOND_CHECK
            && !program.paths.is_empty()
            && let Err(refusal @ Refusal::Gradient(_)) =
                check(program, call, &call.trained_slots(), &self.sources, inputs)
        {
            return Err(refusal);
        }
        Ok(())
    }

    fn make_room(&mut self) {
        if self.entries.len() == MOST_PLANS {
            self.entries.pop();
            self.evictions += 1;
            if self.evictions == 4 * MOST_PLANS {
                tracing::warn!(
                    "the function at {} keeps being compiled again, since its calls have more than \
                     {MOST_PLANS} different sets of modules, shapes and plain numbers. Pad the batches, and pass \
                     numbers that change as tensors",
                    self.origin
                );
            }
        }
    }

    fn compile(
        &self,
        fingerprint: Fingerprint,
        call: &dyn Call,
        inputs: &Packed,
    ) -> Result<Entry, Refusal> {
        // This is known before the check, whose draws would leave a trace in the device's generator.
        if let Some(layer) = call.random_layer() {
            return Err(Refusal::Random(layer));
        }
        let has_running_state = call.has_running_state();
        let recording = Recording::of(call, inputs)?;
        let (digest, trained) = (recording.digest(), call.trained_slots());
        let mut program = Program::new(recording, &trained, inputs.tensors.len());
        let eager = check(&program, call, &trained, &self.sources, inputs)?;
        complete(&mut program, &eager);
        tracing::debug!("compiled the function at {}:\n{}", self.origin, program.plan.listing);
        let (workspace, program) = (program.plan.workspace(), Arc::new(program));
        Ok(Entry { fingerprint, program, workspace, digest, calls: 0, has_running_state })
    }
}
