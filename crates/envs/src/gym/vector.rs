//! Python envs as one vector env.

use std::ops::Range;

use serde_json::Value;
use stoke_rng::derive_seed;
use stoke_spaces::{Batch, Sample, Space};

use super::pool::{Decoder, Pool, has_pipeline};
use super::protocol::{Entry, RESET, Reader, STEP, Start, write_action};
use super::resume::Resumer;
use crate::{Call, EnvConfig, Error, Frame, Observation, PythonCaller, Result, VecEnv, VecStep};

/// Python envs shared among workers, which all step at once. Each has a row, or one for each of its agents.
pub(super) struct GymVecEnv {
    pool: Pool,
    action: Sample,
    rows: Rows,
    resumer: Resumer,
    running: bool,
}

/// Takes the workers' replies.
struct Rows {
    /// The agents of an env, or 0 for one of Gymnasium's.
    team: usize,
    has_entries: bool,
    seen: Observation,
    last: VecStep,
}

impl Rows {
    fn of(team: usize, env: usize) -> Range<usize> {
        env * team.max(1)..(env + 1) * team.max(1)
    }

    fn start(&mut self, row: usize, reply: &mut Reader, decoder: &mut Decoder) -> Result<()> {
        let entry = if self.has_entries { reply.entry()? } else { Entry::Starts };
        if entry == Entry::Absent {
            self.last.record_pause(row);
            return Ok(());
        }
        decoder.observe(row, true, reply, &mut self.seen)?;
        match entry {
            Entry::Joins => self.last.record_join(row, &self.seen),
            _ => self.last.record_reset(row, &self.seen),
        }
    }

    fn step(&mut self, row: usize, reply: &mut Reader, decoder: &mut Decoder) -> Result<()> {
        if !self.last.is_paused(row) {
            let step = reply.step()?;
            decoder.observe(row, false, reply, &mut self.seen)?;
            self.last.record_step(row, step, &self.seen)?;
            if !step.is_done() {
                return Ok(());
            }
        }
        self.start(row, reply, decoder)
    }
}

impl GymVecEnv {
    pub(super) fn new(
        config: &EnvConfig,
        caller: Option<&PythonCaller>,
        num_envs: usize,
    ) -> Result<Self> {
        let pool = Pool::start(config, caller, num_envs, true)?;
        let team = pool.agents.len();
        crate::vector::check_env_count(num_envs * team.max(1))?;
        let mut last =
            VecStep::new(&pool.observation_space, &pool.action_space, num_envs * team.max(1));
        last.counts_games = has_pipeline(config);
        Ok(Self {
            action: Sample::zeros(&pool.action_space),
            rows: Rows {
                team,
                has_entries: pool.has_entries,
                seen: Observation::new(&pool.observation_space),
                last,
            },
            pool,
            resumer: Resumer::new(config, num_envs),
            running: false,
        })
    }

    fn start(&mut self, start: impl Fn(usize) -> Start) -> Result<()> {
        let Self { pool, rows, .. } = self;
        pool.exchange(
            RESET,
            |env, request| start(env).write(request),
            |env, reply, decoder| match start(env) {
                Start::Skipped => Ok(()),
                _ => Rows::of(rows.team, env).try_for_each(|row| rows.start(row, reply, decoder)),
            },
        )
    }
}

impl VecEnv for GymVecEnv {
    fn num_envs(&self) -> usize {
        self.rows.last.rewards().len()
    }

    fn agents(&self) -> &[String] {
        &self.pool.agents
    }

    fn observation_space(&self) -> &Space {
        &self.pool.observation_space
    }

    fn action_space(&self) -> &Space {
        &self.pool.action_space
    }

    fn reset(&mut self, seed: u64) -> Result<&VecStep> {
        self.running = false;
        self.rows.last.clear();
        self.resumer.seed = seed;
        self.start(|env| Start::Seeded(derive_seed(seed, env as u64)))?;
        self.running = true;
        Ok(&self.rows.last)
    }

    fn step(&mut self, actions: &Batch) -> Result<&VecStep> {
        let (count, Self { pool, action, rows, resumer, running }) = (self.num_envs(), self);
        if !*running {
            return Err(Error::NeedsReset);
        }
        if actions.len() != count {
            return Err(Error::ActionCount { expected: count, found: actions.len() });
        }
        let checked = match rows.last.num_paused() {
            0 => pool.action_space.check_batch(actions),
            _ => pool
                .action_space
                .check_batch(&actions.select((0..count).filter(|&row| !rows.last.is_paused(row)))?),
        };
        checked.map_err(Error::InvalidAction)?;
        *running = false;
        rows.last.clear();
        resumer.steps += 1;
        let team = rows.team;
        pool.exchange(
            STEP,
            |env, request| {
                Rows::of(team, env).try_for_each(|row| {
                    actions.read_row(row, action)?;
                    write_action(action, request)
                })
            },
            |env, reply, decoder| {
                Rows::of(team, env).try_for_each(|row| rows.step(row, reply, decoder))
            },
        )?;
        *running = true;
        Ok(&rows.last)
    }

    fn last_step(&self) -> &VecStep {
        &self.rows.last
    }

    fn call(&mut self, call: &Call) -> Result<Vec<Value>> {
        self.pool.call(call)
    }

    fn save(&self) -> Value {
        if self.running { self.resumer.save(&self.pool, &self.rows.last) } else { Value::Null }
    }

    fn restore(&mut self, state: &Value) -> Result<bool> {
        if state.is_null() {
            return Ok(false);
        }
        self.running = false;
        let starts = self.resumer.restore(state, &mut self.pool, &mut self.rows.last)?;
        self.start(|env| starts[env])?;
        for env in (0..starts.len()).filter(|&env| starts[env] != Start::Skipped) {
            Rows::of(self.rows.team, env).for_each(|row| self.rows.last.record_restart(row));
        }
        self.running = true;
        Ok(true)
    }

    fn render(&mut self, env: usize) -> Result<Option<Frame>> {
        self.pool.render(env / self.rows.team.max(1))
    }

    fn versions(&self) -> Vec<(String, String)> {
        self.pool.versions.clone()
    }
}
