//! One class's agents as a vector env, of which the other classes are a part.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stoke_envs::{Call, Error, Frame, Observation, Result, Step, VecEnv, VecStep};
use stoke_spaces::{Batch, Space};

use super::table::{State, Table};
use crate::spaces::Spaces;

/// How long the games may go on with no agent of the class in any.
const MAX_STEPS_WITHOUT: usize = 100_000;

pub(super) struct Seats {
    table: Table,
    class: usize,
    agents: Vec<String>,
    /// The table's row for each of these.
    rows: Vec<usize>,
    spaces: Spaces,
    seen: Observation,
    last: VecStep,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    envs: Value,
    last: Value,
    others: State,
}

impl Seats {
    pub(super) fn new(table: Table, class: usize) -> Self {
        let (rows, spaces) = (table.rows(class), table.spaces[class].clone());
        let seats = table.lineup.classes[class].seats.iter();
        Self {
            agents: seats.map(|&seat| table.envs.agents()[seat].clone()).collect(),
            seen: Observation::new(&spaces.observations),
            last: VecStep::new(&spaces.observations, &spaces.actions, rows.len()),
            table,
            class,
            rows,
            spaces,
        }
    }

    /// Reads what the table's `row` shows: its final observation, if that is at `ended`.
    fn look(&mut self, row: usize, ended: Option<usize>) -> Result<()> {
        let (outcome, class) = (self.table.envs.last_step(), self.class);
        let (observations, at, mask) = match ended {
            Some(at) => (outcome.final_observations(), at, outcome.final_action_mask(row)),
            None => (outcome.observations(), row, outcome.action_mask(row)),
        };
        let name = &self.table.lineup.classes[class].name;
        observations.get(name)?.read_row(at, self.seen.sample_mut())?;
        self.seen.clear_extras();
        outcome.info(row).iter().for_each(|(name, value)| self.seen.info_mut().set(name, value));
        self.table.mask_of(class, mask).into_iter().for_each(|it| self.seen.set_action_mask(it));
        Ok(())
    }

    /// Records whether an agent that was in no episode is in one now.
    fn enter(&mut self, own: usize) -> Result<()> {
        let (row, outcome) = (self.rows[own], self.table.envs.last_step());
        if outcome.is_paused(row) {
            self.last.record_pause(own);
            return Ok(());
        }
        let has_joined = outcome.has_joined(row);
        self.look(row, None)?;
        match has_joined {
            true => self.last.record_join(own, &self.seen),
            false => self.last.record_reset(own, &self.seen),
        }
    }

    /// Records the table's step for one agent.
    fn follow(&mut self, own: usize) -> Result<()> {
        if self.last.is_paused(own) {
            return self.enter(own);
        }
        let (row, outcome) = (self.rows[own], self.table.envs.last_step());
        let step = Step::new(outcome.rewards()[row].into())
            .with_terminated(outcome.terminated()[row])
            .with_truncated(outcome.truncated()[row]);
        self.look(row, outcome.episodes().iter().position(|episode| episode.env == row))?;
        self.last.record_step(own, step, &self.seen)?;
        if step.is_done() { self.enter(own) } else { Ok(()) }
    }

    /// Lets the other classes play on until this one has an agent in some game.
    fn wait_for_an_agent(&mut self) -> Result<&VecStep> {
        for _ in 0..MAX_STEPS_WITHOUT {
            if self.last.num_paused() < self.rows.len() {
                return Ok(&self.last);
            }
            self.table.play(None).map_err(Error::other)?;
            (0..self.rows.len()).try_for_each(|own| self.enter(own))?;
        }
        let name = &self.table.lineup.classes[self.class].name;
        Err(Error::other(format!("no {name} has been in a game for {MAX_STEPS_WITHOUT} steps")))
    }
}

impl VecEnv for Seats {
    fn num_envs(&self) -> usize {
        self.rows.len()
    }

    fn agents(&self) -> &[String] {
        &self.agents
    }

    fn observation_space(&self) -> &Space {
        &self.spaces.observations
    }

    fn action_space(&self) -> &Space {
        &self.spaces.actions
    }

    fn reset(&mut self, seed: u64) -> Result<&VecStep> {
        self.last.clear();
        self.table.reset(seed).map_err(Error::other)?;
        (0..self.rows.len()).try_for_each(|own| self.enter(own))?;
        self.wait_for_an_agent()
    }

    fn step(&mut self, actions: &Batch) -> Result<&VecStep> {
        self.table.play(Some((self.class, actions))).map_err(Error::other)?;
        self.last.clear();
        (0..self.rows.len()).try_for_each(|own| self.follow(own))?;
        self.wait_for_an_agent()
    }

    fn last_step(&self) -> &VecStep {
        &self.last
    }

    fn call(&mut self, call: &Call) -> Result<Vec<Value>> {
        self.table.envs.call(call)
    }

    fn versions(&self) -> Vec<(String, String)> {
        self.table.envs.versions()
    }

    fn save(&self) -> Value {
        let (envs, others) = (self.table.envs.save(), self.table.state.clone());
        serde_json::to_value(Saved { envs, last: self.last.save(), others }).unwrap_or_default()
    }

    fn restore(&mut self, state: &Value) -> Result<bool> {
        let Saved { envs, last, others } =
            Saved::deserialize(state).map_err(|error| Error::InvalidState(error.to_string()))?;
        let layout =
            |it: &State| (it.memory.len(), Vec::from_iter(it.versions.iter().map(Vec::len)));
        if layout(&others) != layout(&self.table.state) {
            return Err(Error::InvalidState("it is of other games or classes".into()));
        }
        if !self.table.envs.restore(&envs)? {
            return Ok(false);
        }
        self.last.restore(&last)?;
        self.table.state = others;
        for row in self.table.envs.last_step().restarted().to_vec() {
            self.table.state.memory[row].clear();
            if let Ok(own) = self.rows.binary_search(&row) {
                self.enter(own)?;
                self.last.record_restart(own);
            }
        }
        self.wait_for_an_agent().map(|_| true)
    }

    fn render(&mut self, env: usize) -> Result<Option<Frame>> {
        self.table.envs.render(env / self.agents.len() * self.table.lineup.team)
    }
}
