use serde_json::Value;
use stoke_spaces::{Sample, Space};

use crate::{Call, Error, Frame, Observation, Result};

/// An environment, with Gymnasium's `reset` and `step`.
///
/// Both write what the agent sees into `out`, a buffer that the caller made for the observation
/// space, so that a step need not allocate. The env overwrites the whole sample, and may add info
/// and an action mask; the caller removes those between calls with [`Observation::clear_extras`].
/// The [crate's front page](crate) has a whole example.
pub trait Env: Send {
    /// The space of observations. It never changes.
    fn observation_space(&self) -> Space;

    /// The space of actions. It never changes.
    fn action_space(&self) -> Space;

    /// Begins an episode.
    ///
    /// With a seed, the env reseeds its generator, and all that follows depends only on the seed
    /// and the actions. Without one, the generator carries on.
    ///
    /// An env with a finite list of tasks returns [`Error::NoTasksLeft`] after the last.
    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<()>;

    /// Takes one action. Once a step [is done](Step::is_done), the next call is to `reset`.
    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step>;

    /// All that decides the env's future, in mid-episode too: its generator, counters and physics. An env
    /// that cannot tell returns `None`, and a run that resumes starts its episode again.
    fn save(&self) -> Option<Value> {
        None
    }

    /// Continues from what [`save`](Self::save) returned.
    ///
    /// # Errors
    ///
    /// If the state is not one of this env.
    fn restore(&mut self, _state: &Value) -> Result<()> {
        Err(Error::InvalidState("the env cannot restore a state".into()))
    }

    /// Answers a [`Call`], as from a [curriculum](crate::EnvSchedule). Answer [`Call::Get`] for every name that you take, with
    /// null for a method, and let [`save`](Self::save) hold what a call changes.
    ///
    /// # Errors
    ///
    /// [`Error::no_such_name`], or if a value does not fit.
    fn call(&mut self, call: &Call) -> Result<Value> {
        Err(Error::no_such_name(call))
    }

    /// A picture of the env as it is, or `None` if it has none to give.
    fn render(&mut self) -> Result<Option<Frame>> {
        Ok(None)
    }
}

impl<E: Env + ?Sized> Env for Box<E> {
    fn observation_space(&self) -> Space {
        (**self).observation_space()
    }

    fn action_space(&self) -> Space {
        (**self).action_space()
    }

    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<()> {
        (**self).reset(seed, out)
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
        (**self).step(action, out)
    }

    fn save(&self) -> Option<Value> {
        (**self).save()
    }

    fn restore(&mut self, state: &Value) -> Result<()> {
        (**self).restore(state)
    }

    fn call(&mut self, call: &Call) -> Result<Value> {
        (**self).call(call)
    }

    fn render(&mut self) -> Result<Option<Frame>> {
        (**self).render()
    }
}

impl std::fmt::Debug for dyn Env {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Env({} -> {})", self.observation_space(), self.action_space())
    }
}

/// What an action earned, and whether it ended the episode.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Step {
    /// The reward.
    pub reward: f64,
    /// The task reached a terminal state, after which no reward can follow.
    pub terminated: bool,
    /// The episode was cut short, as by a time limit. Unless it also terminated, the value of its
    /// final observation still counts.
    pub truncated: bool,
}

impl Step {
    /// A step after which the episode goes on.
    #[inline]
    pub fn new(reward: f64) -> Self {
        Self { reward, terminated: false, truncated: false }
    }

    /// Sets [`terminated`](Self::terminated).
    #[inline]
    #[must_use]
    pub fn with_terminated(self, terminated: bool) -> Self {
        Self { terminated, ..self }
    }

    /// Sets [`truncated`](Self::truncated).
    #[inline]
    #[must_use]
    pub fn with_truncated(self, truncated: bool) -> Self {
        Self { truncated, ..self }
    }

    /// Whether the episode has ended, in either way.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.terminated || self.truncated
    }
}
