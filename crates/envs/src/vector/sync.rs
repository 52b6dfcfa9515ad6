use std::slice;

use serde_json::Value;
use stoke_spaces::{Batch, Space};

use super::group::{self, Group, Spaces};
use crate::{Call, Env, Error, Frame, Result, VecEnv, VecStep};

/// A vector env that steps its envs in turn on the caller's thread, without allocating.
///
/// A panic in an env comes back as an error that names the env.
#[derive(Debug)]
pub struct SyncVecEnv {
    group: Group,
    spaces: Spaces,
    running: bool,
}

impl SyncVecEnv {
    /// The most envs in one vector env, 2²⁰.
    pub const MAX_ENVS: usize = 1 << 20;

    /// Joins from 1 to [`MAX_ENVS`](Self::MAX_ENVS) envs, whose spaces must be equal.
    pub fn new<E: Env + 'static>(envs: Vec<E>) -> Result<Self> {
        Self::from_boxed(envs.into_iter().map(|env| Box::new(env) as _).collect())
    }

    pub(crate) fn from_boxed(envs: Vec<Box<dyn Env>>) -> Result<Self> {
        let spaces = Spaces::of(&envs)?;
        Ok(Self { group: Group::new(0, envs, &spaces), spaces, running: false })
    }

    #[inline]
    fn advance(&mut self, advance: impl FnOnce(&mut Group) -> Result<()>) -> Result<&VecStep> {
        self.running = false;
        advance(&mut self.group)?;
        self.running = true;
        Ok(&self.group.last)
    }
}

impl VecEnv for SyncVecEnv {
    fn num_envs(&self) -> usize {
        self.group.last.rewards().len()
    }

    fn observation_space(&self) -> &Space {
        &self.spaces.observation
    }

    fn action_space(&self) -> &Space {
        &self.spaces.action
    }

    fn reset(&mut self, seed: u64) -> Result<&VecStep> {
        self.advance(|group| group.reset(seed))
    }

    fn step(&mut self, actions: &Batch) -> Result<&VecStep> {
        if !self.running {
            return Err(Error::NeedsReset);
        }
        self.spaces.check(actions, &self.group.last)?;
        self.advance(|group| group.step(actions))
    }

    fn last_step(&self) -> &VecStep {
        &self.group.last
    }

    fn call(&mut self, call: &Call) -> Result<Vec<Value>> {
        group::call(slice::from_mut(&mut self.group), call)
    }

    fn save(&self) -> Value {
        if self.running { group::save(slice::from_ref(&self.group)) } else { Value::Null }
    }

    fn restore(&mut self, state: &Value) -> Result<bool> {
        let Some(saved) = group::read(state, self.num_envs())? else {
            return Ok(false);
        };
        self.advance(|group| group.restore(&saved))?;
        Ok(true)
    }

    fn render(&mut self, env: usize) -> Result<Option<Frame>> {
        group::render(slice::from_mut(&mut self.group), env)
    }
}
