//! Several envs stepped as one.

mod group;
mod step;
mod sync;
mod threaded;

use std::fmt;

pub(crate) use group::catch;
use serde_json::Value;
pub use step::{Episode, VecStep};
use stoke_spaces::{Batch, Space};
pub use sync::SyncVecEnv;
pub use threaded::ThreadedVecEnv;

use crate::{Call, Error, Frame, Normalization, Result};

/// Several envs with equal spaces, which take a batch of actions and give a batch of observations.
///
/// An env resets in the step that ends its episode, so every step of every env is a real
/// transition. [`VecStep`] keeps the final observations.
///
/// An env whose reset returns [`Error::NoTasksLeft`] [pauses](VecStep::is_paused) until the next
/// [`reset`](Self::reset). It keeps its row, and its action is neither checked nor used.
pub trait VecEnv: Send {
    /// The number of envs.
    fn num_envs(&self) -> usize;

    /// The names of each game's agents, if the envs are the seats of games with several. Env `i` is then agent
    /// `i % agents().len()` of game `i / agents().len()`. It [pauses](VecStep::is_paused) while its agent is out of the
    /// game, and wakes by itself.
    fn agents(&self) -> &[String] {
        &[]
    }

    /// The observation space of one env.
    fn observation_space(&self) -> &Space;

    /// The action space of one env.
    fn action_space(&self) -> &Space;

    /// Begins new episodes, seeding env `i` with [`derive_seed(seed, i)`](stoke_rng::derive_seed).
    /// Unfinished episodes are dropped unreported.
    fn reset(&mut self, seed: u64) -> Result<&VecStep>;

    /// Gives row `i` of `actions` to env `i`.
    ///
    /// # Errors
    ///
    /// If any action is outside the action space, no env moves: [clip](Space::clip) continuous
    /// actions first. If an env fails, the error names it, and the vector env needs a reset.
    fn step(&mut self, actions: &Batch) -> Result<&VecStep>;

    /// What the latest `reset` or `step` returned. Its contents mean nothing before the first
    /// reset, or after an env has failed.
    fn last_step(&self) -> &VecStep;

    /// Gives a call to every env, and returns the result of each, or of each game.
    ///
    /// # Errors
    ///
    /// If the envs lack the name, or one fails. Those before it have had the call.
    fn call(&mut self, call: &Call) -> Result<Vec<Value>> {
        Err(Error::no_such_name(call))
    }

    /// The names and versions of the outside software that runs the envs: for Gymnasium envs,
    /// Python and the packages in use.
    fn versions(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// All that can be saved of the envs, with the observations that they last gave.
    fn save(&self) -> Value {
        Value::Null
    }

    /// Takes back what [`save`](Self::save) returned, and tells whether the episodes go on. If not, because
    /// an env cannot save its state, [`reset`](Self::reset) must come next. Where only some could not go on, those are
    /// [`restarted`](VecStep::restarted).
    ///
    /// # Errors
    ///
    /// If the state is not one of these envs.
    fn restore(&mut self, _state: &Value) -> Result<bool> {
        Ok(false)
    }

    /// A picture of one env, or `None` if it has none to give.
    fn render(&mut self, _env: usize) -> Result<Option<Frame>> {
        Ok(None)
    }

    /// The statistics by which the envs are [normalised](crate::Normalize), if they are.
    fn normalization(&self) -> Option<&Normalization> {
        None
    }

    /// Replaces those statistics, and normalises the last step anew.
    ///
    /// # Errors
    ///
    /// If it has none, or they are of other settings or spaces.
    fn set_normalization(&mut self, _statistics: &Normalization) -> Result<()> {
        Err(Error::InvalidState("the envs do not normalise".into()))
    }

    /// The envs inside the [normalisation](crate::Normalize), if there is one.
    fn unnormalized(&self) -> Option<&dyn VecEnv> {
        None
    }
}

impl<V: VecEnv + ?Sized> VecEnv for Box<V> {
    fn num_envs(&self) -> usize {
        (**self).num_envs()
    }

    fn agents(&self) -> &[String] {
        (**self).agents()
    }

    fn observation_space(&self) -> &Space {
        (**self).observation_space()
    }

    fn action_space(&self) -> &Space {
        (**self).action_space()
    }

    fn reset(&mut self, seed: u64) -> Result<&VecStep> {
        (**self).reset(seed)
    }

    fn step(&mut self, actions: &Batch) -> Result<&VecStep> {
        (**self).step(actions)
    }

    fn last_step(&self) -> &VecStep {
        (**self).last_step()
    }

    fn call(&mut self, call: &Call) -> Result<Vec<Value>> {
        (**self).call(call)
    }

    fn versions(&self) -> Vec<(String, String)> {
        (**self).versions()
    }

    fn save(&self) -> Value {
        (**self).save()
    }

    fn restore(&mut self, state: &Value) -> Result<bool> {
        (**self).restore(state)
    }

    fn render(&mut self, env: usize) -> Result<Option<Frame>> {
        (**self).render(env)
    }

    fn normalization(&self) -> Option<&Normalization> {
        (**self).normalization()
    }

    fn set_normalization(&mut self, statistics: &Normalization) -> Result<()> {
        (**self).set_normalization(statistics)
    }

    fn unnormalized(&self) -> Option<&dyn VecEnv> {
        (**self).unnormalized()
    }
}

impl fmt::Debug for dyn VecEnv {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (observations, actions) = (self.observation_space(), self.action_space());
        write!(f, "VecEnv({} x {observations} -> {actions})", self.num_envs())
    }
}

pub(crate) fn check_env_count(count: usize) -> Result<()> {
    let max = SyncVecEnv::MAX_ENVS;
    if (1..=max).contains(&count) {
        Ok(())
    } else {
        Err(Error::InvalidConfig(format!("a vector env needs 1 to {max} envs, not {count}")))
    }
}
