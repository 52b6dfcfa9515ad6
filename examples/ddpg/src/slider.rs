//! An env in Rust that can save its state, so that a run in it resumes to the same bits.

use stoke::envs::{Error, Result};
use stoke::prelude::*;
use stoke::serde_json::{self, Value};

/// A puck on a line, to be pushed to the middle. Each step costs its distance from there.
pub(crate) struct Slider {
    position: f32,
    rng: Rng,
}

impl Slider {
    pub(crate) fn new() -> Self {
        Self { position: 0.0, rng: Rng::new(0) }
    }
}

impl Env for Slider {
    fn observation_space(&self) -> Space {
        Space::uniform_box(-1f32, 1.0, &[1]).expect("the bounds are in order")
    }

    fn action_space(&self) -> Space {
        self.observation_space()
    }

    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<()> {
        if let Some(seed) = seed {
            self.rng = Rng::new(seed);
        }
        self.position = self.observation_space().sample(&mut self.rng).as_slice()?[0];
        out.set(&[self.position])
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
        self.position = (self.position + 0.2 * action.as_slice::<f32>()?[0]).clamp(-1.0, 1.0);
        out.set(&[self.position])?;
        Ok(Step::new(-f64::from(self.position.abs())))
    }

    fn save(&self) -> Option<Value> {
        serde_json::to_value((self.position, &self.rng)).ok()
    }

    fn restore(&mut self, state: &Value) -> Result<()> {
        (self.position, self.rng) = serde_json::from_value(state.clone()).map_err(Error::other)?;
        Ok(())
    }
}
