use serde_json::Value;
use stoke_spaces::Sample;

use crate::{Env, Error, Observation, Result, Step};

/// Truncates an env's episodes after a number of steps.
///
/// As in Gymnasium, a last step that also terminates has both flags set.
#[derive(Clone, Debug)]
pub struct TimeLimit<E> {
    env: E,
    max_steps: u64,
    /// Zero while no episode is running.
    steps_left: u64,
}

accessors!(TimeLimit);

impl<E: Env> TimeLimit<E> {
    /// Limits episodes to `max_steps`, which must be at least 1.
    pub fn new(env: E, max_steps: u64) -> Result<Self> {
        if max_steps == 0 {
            return Err(Error::InvalidConfig("a time limit must be at least 1 step".into()));
        }
        Ok(Self { env, max_steps, steps_left: 0 })
    }
}

impl<E: Env> Env for TimeLimit<E> {
    forward!(observation_space, action_space, call, render);

    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<()> {
        self.steps_left = 0;
        self.env.reset(seed, out)?;
        self.steps_left = self.max_steps;
        Ok(())
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
        if self.steps_left == 0 {
            return Err(Error::NeedsReset);
        }
        let mut step = self.env.step(action, out)?;
        step.truncated |= self.steps_left == 1;
        self.steps_left = if step.is_done() { 0 } else { self.steps_left - 1 };
        Ok(step)
    }

    fn save(&self) -> Option<Value> {
        crate::state::save((self.steps_left, self.env.save()?))
    }

    fn restore(&mut self, state: &Value) -> Result<()> {
        let (steps_left, inner): (u64, Value) = crate::state::read(state)?;
        self.env.restore(&inner)?;
        self.steps_left = steps_left.min(self.max_steps);
        Ok(())
    }
}
