use stoke_rng::derive_seed;
use stoke_spaces::{Batch, Sample, Space};

use super::pool::Pool;
use super::protocol::{RESET, STEP, write_action, write_seed};
use crate::{EnvConfig, Error, Frame, Observation, Result, VecEnv, VecStep};

/// Gymnasium envs shared among workers, which all step at once.
pub(super) struct GymVecEnv {
    pool: Pool,
    action: Sample,
    seen: Observation,
    last: VecStep,
    running: bool,
}

impl GymVecEnv {
    pub(super) fn new(config: &EnvConfig, num_envs: usize) -> Result<Self> {
        let pool = Pool::start(config, num_envs, true)?;
        Ok(Self {
            action: Sample::zeros(&pool.action_space),
            seen: Observation::new(&pool.observation_space),
            last: VecStep::new(&pool.observation_space, &pool.action_space, num_envs),
            pool,
            running: false,
        })
    }
}

impl VecEnv for GymVecEnv {
    fn num_envs(&self) -> usize {
        self.last.rewards().len()
    }

    fn observation_space(&self) -> &Space {
        &self.pool.observation_space
    }

    fn action_space(&self) -> &Space {
        &self.pool.action_space
    }

    fn reset(&mut self, seed: u64) -> Result<&VecStep> {
        self.running = false;
        self.last.clear();
        self.pool.exchange(
            RESET,
            |env, request| {
                write_seed(Some(derive_seed(seed, env as u64)), request);
                Ok(())
            },
            |env, reply, decoder| {
                decoder.observe(env, true, reply, &mut self.seen)?;
                self.last.record_reset(env, &self.seen)
            },
        )?;
        self.running = true;
        Ok(&self.last)
    }

    fn step(&mut self, actions: &Batch) -> Result<&VecStep> {
        if !self.running {
            return Err(Error::NeedsReset);
        }
        if actions.len() != self.num_envs() {
            return Err(Error::ActionCount { expected: self.num_envs(), found: actions.len() });
        }
        self.pool.action_space.check_batch(actions).map_err(Error::InvalidAction)?;
        self.running = false;
        self.last.clear();
        self.pool.exchange(
            STEP,
            |env, request| {
                actions.read_row(env, &mut self.action)?;
                write_action(&self.action, request)
            },
            |env, reply, decoder| {
                let step = reply.step()?;
                decoder.observe(env, false, reply, &mut self.seen)?;
                self.last.record_step(env, step, &self.seen)?;
                if step.is_done() {
                    decoder.observe(env, true, reply, &mut self.seen)?;
                    self.last.record_reset(env, &self.seen)?;
                }
                Ok(())
            },
        )?;
        self.running = true;
        Ok(&self.last)
    }

    fn last_step(&self) -> &VecStep {
        &self.last
    }

    fn render(&mut self, env: usize) -> Result<Option<Frame>> {
        self.pool.render(env)
    }

    fn versions(&self) -> Vec<(String, String)> {
        self.pool.versions.clone()
    }
}
