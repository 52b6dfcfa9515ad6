use serde_json::Value;
use stoke_spaces::{Batch, Sample, Space};

use super::pool::Pool;
use super::protocol::{RESET, STEP, Start, write_action};
use crate::{Call, Env, EnvConfig, Error, Frame, Observation, PythonCaller, Result, Step};

/// One Gymnasium env, in a worker of its own.
pub(super) struct GymEnv {
    pool: Pool,
    seen: Observation,
    action: Sample,
    // A caller's samples pass through batches of one, which check them and order a Dict's keys.
    observation_row: Batch,
    action_row: Batch,
    running: bool,
}

impl GymEnv {
    pub(super) fn new(config: &EnvConfig, caller: Option<&PythonCaller>) -> Result<Self> {
        let mut config = config.clone();
        // Only a vector env can tell that a restore has restarted an episode.
        config.replay.steps = 0;
        let pool = Pool::start(&config, caller, 1, false)?;
        Ok(Self {
            seen: Observation::new(&pool.observation_space),
            action: Sample::zeros(&pool.action_space),
            observation_row: Batch::zeros(&pool.observation_space, 1),
            action_row: Batch::zeros(&pool.action_space, 1),
            pool,
            running: false,
        })
    }

    /// Copies the observation just read to `out`.
    fn hand_over(&mut self, out: &mut Observation) -> Result<()> {
        self.observation_row.write_row(0, self.seen.sample())?;
        self.observation_row.read_row(0, out.sample_mut()).map_err(Error::InvalidObservation)?;
        self.seen.info().iter().for_each(|(name, value)| out.info_mut().set(name, value));
        self.seen.action_mask().into_iter().for_each(|mask| out.set_action_mask(mask));
        Ok(())
    }
}

impl Env for GymEnv {
    fn observation_space(&self) -> Space {
        self.pool.observation_space.clone()
    }

    fn action_space(&self) -> Space {
        self.pool.action_space.clone()
    }

    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<()> {
        self.running = false;
        let write = |_, request: &mut _| seed.map_or(Start::Unseeded, Start::Seeded).write(request);
        self.pool
            .exchange(RESET, write, |env, reply, decoder| {
                decoder.observe(env, true, reply, &mut self.seen)
            })
            .map_err(without_index)?;
        self.hand_over(out)?;
        self.running = true;
        Ok(())
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
        if !self.running {
            return Err(Error::NeedsReset);
        }
        self.pool.action_space.check(action).map_err(Error::InvalidAction)?;
        self.action_row.write_row(0, action)?;
        self.action_row.read_row(0, &mut self.action)?;
        self.running = false;
        let mut step = Step::new(0.0);
        let write = |_, request: &mut _| write_action(&self.action, request);
        self.pool
            .exchange(STEP, write, |env, reply, decoder| {
                step = reply.step()?;
                decoder.observe(env, false, reply, &mut self.seen)
            })
            .map_err(without_index)?;
        self.hand_over(out)?;
        self.running = !step.is_done();
        Ok(step)
    }

    fn call(&mut self, call: &Call) -> Result<Value> {
        Ok(self.pool.call(call).map_err(without_index)?.pop().unwrap_or_default())
    }

    fn render(&mut self) -> Result<Option<Frame>> {
        self.pool.render(0).map_err(without_index)
    }
}

fn without_index(error: Error) -> Error {
    match error {
        Error::InEnv { error, .. } => *error,
        error => error,
    }
}
