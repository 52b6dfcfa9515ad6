use serde::{Deserialize, Serialize};
use serde_json::Value;
use stoke_rng::derive_seed;
use stoke_spaces::{Batch, Sample, Space};

use super::check_env_count;
use crate::{Env, EnvError, Observation, VecEnv, VecStep};

/// A vector env that steps its envs in turn on the caller's thread, without allocating.
#[derive(Debug)]
pub struct SyncVecEnv {
    /// Each env has its own buffer, and so finds there only what it wrote itself.
    envs: Vec<(Box<dyn Env>, Observation)>,
    observation_space: Space,
    action_space: Space,
    action: Sample,
    last: VecStep,
    running: bool,
}

impl SyncVecEnv {
    /// The most envs in one vector env, 2²⁰.
    pub const MAX_ENVS: usize = 1 << 20;

    /// Joins from 1 to [`MAX_ENVS`](Self::MAX_ENVS) envs, whose spaces must be equal.
    pub fn new<E: Env + 'static>(envs: Vec<E>) -> Result<Self, EnvError> {
        Self::from_boxed(envs.into_iter().map(|env| Box::new(env) as _).collect())
    }

    pub(crate) fn from_boxed(envs: Vec<Box<dyn Env>>) -> Result<Self, EnvError> {
        check_env_count(envs.len())?;
        let observation_space = common_space("observation", &envs, Env::observation_space)?;
        let action_space = common_space("action", &envs, Env::action_space)?;
        Ok(Self {
            action: Sample::zeros(&action_space),
            last: VecStep::new(&observation_space, &action_space, envs.len()),
            envs: envs.into_iter().map(|env| (env, Observation::new(&observation_space))).collect(),
            observation_space,
            action_space,
            running: false,
        })
    }

    fn reset_env(&mut self, index: usize, seed: Option<u64>) -> Result<(), EnvError> {
        let (env, seen) = &mut self.envs[index];
        seen.clear_extras();
        env.reset(seed, seen)?;
        self.last.record_reset(index, seen)
    }

    fn step_env(&mut self, index: usize, actions: &Batch) -> Result<(), EnvError> {
        let (env, seen) = &mut self.envs[index];
        actions.read_row(index, &mut self.action)?;
        seen.clear_extras();
        let step = env.step(&self.action, seen)?;
        self.last.record_step(index, step, seen)?;
        if step.is_done() { self.reset_env(index, None) } else { Ok(()) }
    }

    /// Runs `advance` on every env. If one fails, the envs are out of step until the next reset.
    fn advance_all(
        &mut self,
        advance: impl Fn(&mut Self, usize) -> Result<(), EnvError>,
    ) -> Result<&VecStep, EnvError> {
        self.running = false;
        self.last.clear();
        for index in 0..self.envs.len() {
            advance(self, index).map_err(|error| error.in_env(index))?;
        }
        self.running = true;
        Ok(&self.last)
    }
}

fn common_space<E>(kind: &str, envs: &[E], space: fn(&E) -> Space) -> Result<Space, EnvError> {
    let first = space(&envs[0]);
    match envs.iter().map(space).enumerate().skip(1).find(|(_, other)| *other != first) {
        None => Ok(first),
        Some((index, other)) => Err(EnvError::InvalidConfig(format!(
            "env {index} has the {kind} space {other}, but env 0 has {first}"
        ))),
    }
}

impl VecEnv for SyncVecEnv {
    fn num_envs(&self) -> usize {
        self.envs.len()
    }

    fn observation_space(&self) -> &Space {
        &self.observation_space
    }

    fn action_space(&self) -> &Space {
        &self.action_space
    }

    fn reset(&mut self, seed: u64) -> Result<&VecStep, EnvError> {
        self.advance_all(|this, index| this.reset_env(index, Some(derive_seed(seed, index as u64))))
    }

    fn step(&mut self, actions: &Batch) -> Result<&VecStep, EnvError> {
        if !self.running {
            return Err(EnvError::NeedsReset);
        }
        if actions.len() != self.envs.len() {
            return Err(EnvError::ActionCount { expected: self.envs.len(), found: actions.len() });
        }
        self.action_space.check_batch(actions).map_err(EnvError::InvalidAction)?;
        self.advance_all(|this, index| this.step_env(index, actions))
    }

    fn last_step(&self) -> &VecStep {
        &self.last
    }

    fn save(&self) -> Value {
        let save = |(index, (env, seen)): (usize, &(Box<dyn Env>, Observation))| {
            let (total_reward, length) = self.last.progress(index);
            let (observation, mask) =
                (seen.sample().clone(), seen.action_mask().map(<[bool]>::to_vec));
            Some(Saved {
                env: env.save()?,
                observation,
                mask,
                total_reward_bits: total_reward.to_bits(),
                length,
            })
        };
        let saved: Option<Vec<_>> = self.envs.iter().enumerate().map(save).collect();
        saved.filter(|_| self.running).and_then(crate::state::save).unwrap_or_default()
    }

    fn restore(&mut self, state: &Value) -> Result<bool, EnvError> {
        let Some(saved) = crate::state::read::<Option<Vec<Saved>>>(state)? else {
            return Ok(false);
        };
        if saved.len() != self.envs.len() {
            let (saved, own) = (saved.len(), self.envs.len());
            return Err(EnvError::InvalidState(format!("it is of {saved} envs, not {own}")));
        }
        self.advance_all(|this, index| {
            let (saved, (env, seen)) = (&saved[index], &mut this.envs[index]);
            seen.clear_extras();
            seen.sample_mut().clone_from(&saved.observation);
            saved.mask.iter().for_each(|mask| seen.set_action_mask(mask));
            this.last.record_reset(index, seen)?;
            this.last.set_progress(index, f64::from_bits(saved.total_reward_bits), saved.length);
            env.restore(&saved.env)
        })?;
        Ok(true)
    }
}

/// One env, and its episode so far.
#[derive(Serialize, Deserialize)]
struct Saved {
    env: Value,
    observation: Sample,
    mask: Option<Vec<bool>>,
    /// JSON has no infinities.
    total_reward_bits: u64,
    length: u64,
}
