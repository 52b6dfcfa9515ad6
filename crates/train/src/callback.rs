//! What a callback can do to a run.

use std::fmt;

use serde_json::Value;
use stoke_envs::Call;
use stoke_log::{Logger, Row};

use crate::algorithm::Learner;
use crate::error::{Result, failed};
use crate::{AgentResult, trust};

pub(crate) type Callback<'a> = &'a mut dyn FnMut(&mut Visit) -> AgentResult<()>;

/// A callback's hold on a [`Run`](crate::Run::train_with), just before a row of its log is written.
pub struct Visit<'a> {
    pub(crate) row: Row,
    pub(crate) logger: &'a mut Logger,
    pub(crate) agent: &'a mut dyn Learner,
    /// The calls that the other ranks are yet to make.
    pub(crate) calls: &'a mut Vec<Call>,
    pub(crate) ends: bool,
}

impl Visit<'_> {
    /// The row, without what the callback has logged.
    pub fn row(&self) -> &Row {
        &self.row
    }

    /// Adds a number to the row.
    pub fn log(&mut self, key: &str, value: f64) {
        self.logger.log(key, value);
    }

    /// Gives a call to every training env, on every rank, and returns the results of this rank's. A resume keeps what it changes.
    ///
    /// # Errors
    ///
    /// If the envs lack the name, or one fails.
    pub fn call_envs(&mut self, call: &Call) -> Result<Vec<Value>> {
        let results = self.agent.call_envs(call).map_err(failed)?;
        if !matches!(call, Call::Get { .. }) {
            trust::allow_call(call);
            self.calls.push(call.clone());
        }
        Ok(results)
    }

    /// Makes this row the last. The run is then complete, with its final evaluation, its summary and its plots.
    pub fn end(&mut self) {
        self.ends = true;
    }
}

impl fmt::Debug for Visit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Visit").field("row", &self.row).finish_non_exhaustive()
    }
}
