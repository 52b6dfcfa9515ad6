use serde_json::Value;
use stoke_spaces::Sample;

use crate::{Env, Observation, Result, Step};

/// Adds `episode_return` and `episode_length` to the info of each episode's last step.
///
/// A vector env counts these itself, in [`VecStep::episodes`](crate::VecStep::episodes). This is for
/// a lone env, or for counting beneath a wrapper that changes rewards. Put it outside a time limit.
#[derive(Clone, Debug)]
#[doc(alias = "RecordEpisodeStatistics")]
pub struct EpisodeStatistics<E> {
    env: E,
    total_reward: f64,
    length: u64,
}

accessors!(EpisodeStatistics);

impl<E: Env> EpisodeStatistics<E> {
    /// Wraps an env.
    pub fn new(env: E) -> Self {
        Self { env, total_reward: 0.0, length: 0 }
    }
}

impl<E: Env> Env for EpisodeStatistics<E> {
    forward!(observation_space, action_space, call, render);

    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<()> {
        (self.total_reward, self.length) = (0.0, 0);
        self.env.reset(seed, out)
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
        let step = self.env.step(action, out)?;
        self.total_reward += step.reward;
        self.length = self.length.saturating_add(1);
        if step.is_done() {
            out.info_mut().set("episode_return", self.total_reward);
            out.info_mut().set("episode_length", self.length as f64);
        }
        Ok(step)
    }

    fn save(&self) -> Option<Value> {
        // As bits, since JSON has no infinities.
        crate::state::save((self.total_reward.to_bits(), self.length, self.env.save()?))
    }

    fn restore(&mut self, state: &Value) -> Result<()> {
        let (total_reward, length, inner): (u64, u64, Value) = crate::state::read(state)?;
        self.env.restore(&inner)?;
        (self.total_reward, self.length) = (f64::from_bits(total_reward), length);
        Ok(())
    }
}
