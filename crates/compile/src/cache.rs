//! What one function has compiled on any device, and what it tells its user about that.

use std::panic::Location;

use burn::backend::TensorMetadata;
use burn::tensor::Device;
use stoke_backend::Error;

use crate::Snapshot;
use crate::bundle::Packed;
use crate::call::Call;
use crate::gpu::{self, launch::Launcher};
use crate::notice::Notices;
use crate::plan::Plan;
use crate::plans::Plans;
use crate::program::Replayed;
use crate::status::{Refusal, Status};
use crate::update::UpdateCall;

#[derive(Debug)]
pub(crate) struct Cache {
    plans: Plans,
    graphs: Launcher,
    /// Why no call will be compiled.
    pub(crate) verdict: Option<Refusal>,
    pub(crate) is_pure: bool,
    pub(crate) status: Status,
    pub(crate) notices: Notices,
}

impl Cache {
    pub(crate) fn new(origin: &'static Location<'static>) -> Self {
        let (plans, graphs, verdict, is_pure) = Default::default();
        let (status, notices) = (Status::Unused, Notices::new(origin));
        Self { plans, graphs, verdict, is_pure, status, notices }
    }

    /// The plan that the last call replayed.
    pub(crate) fn last_plan(&self) -> Option<&Plan> {
        self.plans.program().filter(|_| self.status == Status::Compiled)?.plans().next()
    }

    /// Replays the call, and replaces the inputs in `packed` by its outputs. `None` leaves it to eager Burn.
    pub(crate) fn replay(&mut self, call: &dyn Call, packed: &mut Packed) -> Option<Replayed> {
        let is_on_gpu = packed.tensors.front().is_some_and(|input| {
            !stoke_host::holds(input) && stoke_graphs::has_graphs(&Device::new(input.device()))
        });
        let outcome = match self.verdict.clone() {
            Some(verdict) => Err(verdict),
            None if gpu::is_inside() => Err(Refusal::Inside),
            None if is_on_gpu => {
                assert!(stoke_graphs::set_up_fusion(), "{}", Error::LateDevice);
                // Those are for another device.
                self.plans = Plans::default();
                self.graphs.launch(call, packed, self.is_pure)
            }
            None => self.plans.replay(call, packed, self.is_pure),
        };
        let first_results = match outcome {
            Err(Refusal::Unrecordable) => self.plans.first_results(packed),
            _ => None,
        };
        self.settle(outcome).or(first_results)
    }

    /// Makes an update, and replaces the inputs in `packed` by its outputs. `None` leaves it to eager Burn.
    pub(crate) fn update(
        &mut self,
        call: &UpdateCall,
        packed: &mut Packed,
    ) -> Option<Result<(), Error>> {
        if let Some(Err(error)) = call.gpu().map(stoke_backend::check_device) {
            return Some(Err(error));
        }
        let outcome = match self.verdict.clone() {
            Some(verdict) => Err(verdict),
            None if gpu::is_inside() => Err(Refusal::Inside),
            None if call.survey.is_stepped_by_hand => Err(Refusal::StrayStep),
            None => self.plans.update(call, packed, self.is_pure && !call.survey.has_values),
        };
        if let Err(Refusal::Interrupted(cause)) = outcome {
            self.plans.end_call();
            return Some(Err(Error::Update(cause)));
        }
        self.settle(outcome)?.into_iter().for_each(|remark| self.refuse(remark));
        Some(Ok(()))
    }

    pub(crate) fn snapshot(&mut self, call: &dyn Call, inputs: &Packed) -> Option<Snapshot> {
        let outcome = match self.verdict.clone() {
            Some(verdict) => Err(verdict),
            None => self.plans.snapshot(call, inputs, self.is_pure),
        };
        self.settle(outcome)?
    }

    /// Notes that eager Burn has succeeded. If the recording failed, it would fail every time.
    pub(crate) fn note_success(&mut self) {
        if self.status == Refusal::Failed.into() {
            self.refuse(Refusal::Unrecordable);
        }
    }

    fn settle<T>(&mut self, outcome: Result<T, Refusal>) -> Option<T> {
        self.plans.end_call();
        self.status = Status::Compiled;
        outcome.map_err(|refusal| self.refuse(refusal)).ok()
    }

    fn refuse(&mut self, refusal: Refusal) {
        let (refusal, is_late) = match refusal {
            Refusal::Late(cause) => (*cause, true),
            refusal => (refusal, false),
        };
        if self.verdict.is_none() && !refusal.is_of_one_call() {
            self.verdict = Some(refusal.clone());
            (self.plans, self.graphs) = Default::default();
        }
        self.status = refusal.clone().into();
        if is_late {
            self.notices.fail(&refusal);
        }
        self.notices.fall_back(&refusal);
    }
}
