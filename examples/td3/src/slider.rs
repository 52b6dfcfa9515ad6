use serde_json::Value;
use stoke_envs::{Env, Error, Observation, Result, Step};
use stoke_spaces::{Rng, Sample, Space};

/// A puck on a line, to be pushed to the middle. Each step costs its distance from there.
pub(crate) struct Slider(pub(crate) f32, pub(crate) Rng);

impl Env for Slider {
    fn observation_space(&self) -> Space {
        Space::uniform_box(-1f32, 1.0, &[1]).expect("the bounds are in order")
    }

    fn action_space(&self) -> Space {
        self.observation_space()
    }

    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<()> {
        self.1 = seed.map_or_else(|| self.1.clone(), Rng::new);
        self.0 = self.observation_space().sample(&mut self.1).as_slice()?[0];
        out.set(&[self.0])
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
        self.0 = (self.0 + 0.2 * action.as_slice::<f32>()?[0]).clamp(-1.0, 1.0);
        out.set(&[self.0]).map(|()| Step::new(-f64::from(self.0.abs())))
    }

    fn save(&self) -> Option<Value> {
        serde_json::to_value((self.0, &self.1)).ok()
    }

    fn restore(&mut self, state: &Value) -> Result<()> {
        (self.0, self.1) = serde_json::from_value(state.clone()).map_err(Error::other)?;
        Ok(())
    }
}
