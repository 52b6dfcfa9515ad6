//! Envs stepped in turn: all of a vector env on one thread, or one thread's share.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stoke_rng::derive_seed;
use stoke_spaces::{Batch, Sample, Space};

use super::check_env_count;
use crate::{Call, Env, Error, Frame, Observation, Result, VecStep};

#[derive(Debug)]
pub(super) struct Group {
    /// The index of the first env in the whole vector env.
    first: usize,
    /// Each env has its own buffer, and so finds there only what it wrote itself.
    envs: Vec<(Box<dyn Env>, Observation)>,
    action: Sample,
    pub(super) last: VecStep,
}

impl Group {
    pub(super) fn new(first: usize, envs: Vec<Box<dyn Env>>, spaces: &Spaces) -> Self {
        Self {
            first,
            action: Sample::zeros(&spaces.action),
            last: VecStep::new(&spaces.observation, &spaces.action, envs.len()),
            envs: envs
                .into_iter()
                .map(|env| (env, Observation::new(&spaces.observation)))
                .collect(),
        }
    }

    pub(super) fn reset(&mut self, seed: u64) -> Result<()> {
        self.advance_all(|this, index| {
            this.reset_env(index, Some(derive_seed(seed, (this.first + index) as u64)))
        })
    }

    /// Steps the envs with their rows of the whole vector env's `actions`.
    #[inline]
    pub(super) fn step(&mut self, actions: &Batch) -> Result<()> {
        self.advance_all(|this, index| {
            if this.last.is_paused(index) {
                return Ok(());
            }
            let (env, seen) = &mut this.envs[index];
            actions.read_row(this.first + index, &mut this.action)?;
            seen.clear_extras();
            let step = env.step(&this.action, seen)?;
            this.last.record_step(index, step, seen)?;
            if step.is_done() { this.reset_env(index, None) } else { Ok(()) }
        })
    }

    /// Continues from this group's part of the whole vector env's state.
    pub(super) fn restore(&mut self, saved: &[Saved]) -> Result<()> {
        self.advance_all(|this, index| {
            let (saved, (env, seen)) = (&saved[this.first + index], &mut this.envs[index]);
            // The copy is checked before the env's own buffer takes its shape.
            let mut restored = seen.clone();
            restored.clear_extras();
            restored.sample_mut().clone_from(&saved.observation);
            saved.mask.iter().for_each(|mask| restored.set_action_mask(mask));
            this.last.record_reset(index, &restored)?;
            *seen = restored;
            this.last.set_progress(index, f64::from_bits(saved.total_reward_bits), saved.length);
            if saved.paused {
                this.last.record_pause(index);
            }
            env.restore(&saved.env)
        })
    }

    fn save_env(&self, index: usize) -> Option<Saved> {
        let (env, seen) = &self.envs[index];
        let (total_reward, length) = self.last.progress(index);
        let mut observation = seen.sample().clone();
        self.last.observations().read_row(index, &mut observation).ok()?;
        Some(Saved {
            env: env.save()?,
            observation,
            mask: self.last.action_mask(index).map(<[bool]>::to_vec),
            total_reward_bits: total_reward.to_bits(),
            length,
            paused: self.last.is_paused(index),
        })
    }

    fn reset_env(&mut self, index: usize, seed: Option<u64>) -> Result<()> {
        let (env, seen) = &mut self.envs[index];
        seen.clear_extras();
        match env.reset(seed, seen) {
            Ok(()) => self.last.record_reset(index, seen),
            Err(Error::NoTasksLeft) => {
                self.last.record_pause(index);
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    /// Runs `advance` on every env. If one fails, the envs are out of step until the next reset.
    #[inline]
    fn advance_all(&mut self, advance: impl Fn(&mut Self, usize) -> Result<()>) -> Result<()> {
        self.last.clear();
        let mut index = 0;
        catch(|| {
            while index < self.envs.len() {
                advance(self, index)?;
                index += 1;
            }
            Ok(())
        })
        .map_err(|error| error.in_env(self.first + index))
    }
}

/// Turns a panic into an error.
#[inline]
pub(crate) fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(panicked(&*payload)))
}

#[cold]
fn panicked(payload: &(dyn Any + Send)) -> Error {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or(payload.downcast_ref::<&str>().copied());
    Error::Panicked(text.unwrap_or("no message").to_owned())
}

/// The spaces that all envs of a vector env share.
#[derive(Debug)]
pub(super) struct Spaces {
    pub(super) observation: Space,
    pub(super) action: Space,
    /// Where an action is put to be checked alone.
    scratch: Sample,
}

impl Spaces {
    pub(super) fn of(envs: &[Box<dyn Env>]) -> Result<Self> {
        check_env_count(envs.len())?;
        let observation = common_space("observation", envs, Env::observation_space)?;
        let action = common_space("action", envs, Env::action_space)?;
        Ok(Self { scratch: Sample::zeros(&action), observation, action })
    }

    /// Checks the actions of the envs that `last` has not paused.
    #[inline]
    pub(super) fn check(&mut self, actions: &Batch, last: &VecStep) -> Result<()> {
        let expected = last.rewards().len();
        if actions.len() != expected {
            return Err(Error::ActionCount { expected, found: actions.len() });
        }
        if last.num_paused() == 0 {
            return self.action.check_batch(actions).map_err(Error::InvalidAction);
        }
        (0..expected).filter(|&env| !last.is_paused(env)).try_for_each(|env| {
            let checked = actions.read_row(env, &mut self.scratch);
            checked
                .and_then(|()| self.action.check(&self.scratch))
                .map_err(|error| Error::InvalidAction(error).in_env(env))
        })
    }
}

fn common_space<E>(kind: &str, envs: &[E], space: fn(&E) -> Space) -> Result<Space> {
    let first = space(&envs[0]);
    match envs.iter().map(space).enumerate().skip(1).find(|(_, other)| *other != first) {
        None => Ok(first),
        Some((index, other)) => Err(Error::InvalidConfig(format!(
            "env {index} has the {kind} space {other}, but env 0 has {first}"
        ))),
    }
}

/// One env, and its episode so far.
#[derive(Serialize, Deserialize)]
pub(super) struct Saved {
    env: Value,
    observation: Sample,
    mask: Option<Vec<bool>>,
    /// JSON has no infinities.
    total_reward_bits: u64,
    length: u64,
    #[serde(default)]
    paused: bool,
}

/// The state of all envs, which does not depend on how they are grouped; null if one cannot save.
pub(super) fn save(groups: &[Group]) -> Value {
    let envs = groups.iter().flat_map(|group| (0..group.envs.len()).map(|i| group.save_env(i)));
    envs.collect::<Option<Vec<_>>>().and_then(crate::state::save).unwrap_or_default()
}

/// Reads what [`save`] wrote.
pub(super) fn read(state: &Value, num_envs: usize) -> Result<Option<Vec<Saved>>> {
    match crate::state::read::<Option<Vec<Saved>>>(state)? {
        Some(saved) if saved.len() != num_envs => {
            Err(Error::InvalidState(format!("it is of {} envs, not {num_envs}", saved.len())))
        }
        saved => Ok(saved),
    }
}

pub(super) fn call(groups: &mut [Group], call: &Call) -> Result<Vec<Value>> {
    let envs = groups.iter_mut().flat_map(|group| &mut group.envs).enumerate();
    envs.take(call.reach())
        .map(|(index, (env, _))| catch(|| env.call(call)).map_err(|error| error.in_env(index)))
        .collect()
}

pub(super) fn render(groups: &mut [Group], index: usize) -> Result<Option<Frame>> {
    let count: usize = groups.iter().map(|group| group.envs.len()).sum();
    match groups.iter_mut().flat_map(|group| &mut group.envs).nth(index) {
        Some((env, _)) => catch(|| env.render()).map_err(|error| error.in_env(index)),
        None => Err(Error::InvalidConfig(format!(
            "cannot render env {index}: there are only {count} envs"
        ))),
    }
}
