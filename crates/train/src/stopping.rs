//! Early stopping: why a run is complete before its last step.

use serde::{Deserialize, Serialize};

use crate::run_settings::RunSettings;

/// The value of `ended_by` in a summary.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    StopAtReturn,
    StopPatience,
    Callback,
}

/// What the evaluations along a run have shown.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Stopping {
    highest: Option<f64>,
    without_gain: u64,
    pub(crate) cause: Option<Cause>,
}

impl Stopping {
    /// Notes an evaluation's mean return.
    pub(crate) fn judge(&mut self, mean: f64, run: &RunSettings) {
        if self.highest.is_none_or(|highest| mean > highest) {
            (self.highest, self.without_gain) = (Some(mean), 0);
        } else {
            self.without_gain += 1;
        }
        if run.stop_at_return.is_some_and(|target| mean >= target) {
            self.cause = Some(Cause::StopAtReturn);
        } else if run.stop_patience.is_some_and(|patience| self.without_gain >= patience) {
            self.cause = Some(Cause::StopPatience);
        }
    }

    /// Lets a run that has ended early go on, with all its patience.
    pub(crate) fn take_back(&mut self) {
        if self.cause.take().is_some() {
            self.without_gain = 0;
        }
    }
}
