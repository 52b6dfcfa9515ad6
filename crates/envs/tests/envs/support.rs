//! An env that tests script.

use serde_json::{Value, json};
use stoke_envs::{Env, Error, Frame, Observation, Step};
use stoke_spaces::{Sample, Space};

/// Sees the step count and the action, if any, and writes the observation.
type Write = fn(u64, Option<&Sample>, &mut Observation) -> Result<(), Error>;

/// Episodes of `length` steps that earn `reward` each, until `tasks` have been played.
#[derive(Clone, Debug)]
pub(crate) struct Script {
    pub(crate) observations: Space,
    pub(crate) actions: Space,
    pub(crate) write: Write,
    pub(crate) length: u64,
    pub(crate) tasks: u64,
    pub(crate) reward: f64,
    pub(crate) saves: bool,
    pub(crate) count: u64,
    pub(crate) played: u64,
}

impl Script {
    pub(crate) fn new(observations: Space, write: Write) -> Self {
        let actions = Space::discrete(2).unwrap();
        let (length, tasks) = (3, u64::MAX);
        Self {
            observations,
            actions,
            write,
            length,
            tasks,
            reward: 1.0,
            saves: true,
            count: 0,
            played: 0,
        }
    }

    /// Observes its step count, and gives info and a mask.
    pub(crate) fn counter() -> Self {
        Self::new(Space::uniform_box(0.0_f32, 99.0, &[1]).unwrap(), |count, _, out| {
            out.info_mut().set("count", count as f64);
            out.set_action_mask(&[true, count % 2 == 0]);
            out.set(&[count as f32])
        })
    }
}

impl Env for Script {
    fn observation_space(&self) -> Space {
        self.observations.clone()
    }

    fn action_space(&self) -> Space {
        self.actions.clone()
    }

    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<(), Error> {
        if seed.is_some() {
            self.played = 0;
        }
        if self.played == self.tasks {
            return Err(Error::NoTasksLeft);
        }
        (self.count, self.played) = (0, self.played + 1);
        (self.write)(0, None, out)
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step, Error> {
        self.count += 1;
        (self.write)(self.count, Some(action), out)?;
        Ok(Step::new(self.reward).with_terminated(self.count == self.length))
    }

    fn save(&self) -> Option<Value> {
        self.saves.then(|| json!([self.count, self.played]))
    }

    fn restore(&mut self, state: &Value) -> Result<(), Error> {
        (self.count, self.played) = serde_json::from_value(state.clone()).map_err(Error::other)?;
        Ok(())
    }

    /// A row of as many pixels as an episode has steps.
    fn render(&mut self) -> Result<Option<Frame>, Error> {
        Frame::new(self.length as usize, 1, vec![0; 3 * self.length as usize]).map(Some)
    }
}

/// The value after a trip through JSON text.
pub(crate) fn reloaded<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}
