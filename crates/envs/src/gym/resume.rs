//! Saving Python envs and bringing them back. `python/journal.py` keeps each env's record, and plays it again.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stoke_rng::derive_seed;

use super::pool::Pool;
use super::protocol::{RESTORE, SAVE, Start};
use crate::{Call, EnvConfig, Error, Result, VecStep};

/// How long a worker may replay the episodes of all its envs.
const REPLAY_TIME: Duration = Duration::from_secs(600);

pub(super) struct Resumer {
    /// The seed of the last reset. With `steps`, it gives those of the episodes that must start again.
    pub(super) seed: u64,
    pub(super) steps: u64,
    envs: usize,
    max_bytes: usize,
    trusted_calls: Vec<Call>,
    trusts_call: Option<fn(&Call) -> bool>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    seed: u64,
    steps: u64,
    /// Null if the observations were too large.
    last: Value,
    /// The envs' journals. Of those that one vector env holds, only the first has one.
    journals: Vec<Option<Journal>>,
}

#[derive(Serialize, Deserialize)]
struct Journal {
    calls: Vec<Call>,
    /// The rest, which only the worker reads.
    text: String,
}

impl Resumer {
    pub(super) fn new(config: &EnvConfig, envs: usize) -> Self {
        let (max_bytes, trusted_calls) = (config.replay.bytes, config.trusted_calls.clone());
        Self { seed: 0, steps: 0, envs, max_bytes, trusted_calls, trusts_call: config.trusts_call }
    }

    pub(super) fn save(&self, pool: &Pool, last: &VecStep) -> Value {
        let leaves = last.observations().leaves().filter_map(|leaf| leaf.as_bytes().ok());
        let in_base64: usize = leaves.map(|bytes| bytes.len().div_ceil(3) * 4).sum();
        let room = self.max_bytes.checked_sub(in_base64);
        let last = room.map(|_| last.save()).unwrap_or_default();
        match pool.ask(SAVE, Duration::ZERO, |_| room.unwrap_or(0) / self.envs) {
            Ok(journals) => {
                crate::state::save(Saved { seed: self.seed, steps: self.steps, last, journals })
            }
            Err(error) => {
                tracing::warn!("the envs' episodes are not saved: {error}");
                None
            }
        }
        .unwrap_or_default()
    }

    /// Brings back the envs that can be, and returns the resets that the others need.
    pub(super) fn restore(
        &mut self,
        state: &Value,
        pool: &mut Pool,
        last: &mut VecStep,
    ) -> Result<Vec<Start>> {
        let saved: Saved = crate::state::read(state)?;
        if saved.journals.len() != self.envs {
            let (saved, own) = (saved.journals.len(), self.envs);
            return Err(Error::InvalidState(format!("it is of {saved} envs, not {own}")));
        }
        last.clear();
        if !saved.last.is_null() {
            last.restore(&saved.last)?;
            pool.restore_screens(last.observations())?;
        }
        let mut problems: Vec<Option<String>> =
            pool.ask(RESTORE, REPLAY_TIME, |env| self.question(saved.journals[env].as_ref()))?;
        if saved.last.is_null() {
            problems.fill(Some(format!("the observations were over {} bytes", self.max_bytes)));
        }
        warn_of(&problems);

        (self.seed, self.steps) = (saved.seed, saved.steps);
        let seed = derive_seed(self.seed, !self.steps);
        let start = |(env, problem): (usize, &Option<_>)| match problem {
            Some(_) => Start::Seeded(derive_seed(seed, env as u64)),
            None => Start::Skipped,
        };
        Ok(problems.iter().enumerate().map(start).collect())
    }

    /// The state may be a stranger's, so a call that names code is made only if the user trusts it.
    fn question(&self, journal: Option<&Journal>) -> Value {
        let is_refused = |call: &&Call| {
            let is_trusted = self.trusts_call.is_some_and(|trusts| trusts(call));
            call.names_code() && !is_trusted && !self.trusted_calls.contains(call)
        };
        let problem = match journal.map(|journal| journal.calls.iter().find(is_refused)) {
            Some(None) => return json!({ "journal": journal, "seconds": REPLAY_TIME.as_secs() }),
            Some(Some(call)) => {
                format!("its calls are lost, as the one to {:?} names code", call.name())
            }
            None => "it was saved with another number of workers".into(),
        };
        json!({ "journal": null, "problem": problem })
    }
}

fn warn_of(problems: &[Option<String>]) {
    let mut found = problems.iter().enumerate().filter_map(|(env, it)| Some((env, it.as_ref()?)));
    if let Some((env, problem)) = found.next() {
        tracing::warn!(
            "in {} of {} envs the episodes start again, so the run differs from one that never stopped. In env {env}, {problem}",
            found.count() + 1,
            problems.len()
        );
    }
}
