//! Steps environments with a policy.

use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use stoke_envs::{Episode, VecEnv};
use stoke_rng::{Rng, derive_seed};
use stoke_spaces::{Batch, DType, Space};

use crate::policy::read;
use crate::{Error, Policy, PolicyInput, Result, RolloutStorage};

/// How actions are taken from a policy's distribution.
#[derive(Debug)]
#[non_exhaustive]
pub enum ActionChoice<'a> {
    /// Drawn with this generator.
    Sample(&'a mut Rng),
    /// The likeliest.
    Mode,
}

/// Steps a vector env with a policy, and records the transitions.
pub struct Collector {
    envs: Box<dyn VecEnv>,
    device: Device,
    actions: Batch,
    observations: Batch,
    seed: u64,
    steps: u64,
}

/// What a [`Collector`] needs to go on after a restart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CollectorState {
    seed: u64,
    steps: u64,
    envs: serde_json::Value,
}

impl Collector {
    /// Resets `envs` with `seed`. Observations go to `device`.
    ///
    /// # Errors
    ///
    /// If the reset fails.
    pub fn new(mut envs: Box<dyn VecEnv>, device: &Device, seed: u64) -> Result<Self> {
        envs.reset(seed)?;
        let actions = Batch::zeros(envs.action_space(), envs.num_envs());
        let observations = Batch::new(envs.observation_space());
        Ok(Self {
            envs,
            device: device.clone().without_autodiff(),
            actions,
            observations,
            seed,
            steps: 0,
        })
    }

    /// The environments.
    pub fn envs(&self) -> &dyn VecEnv {
        &*self.envs
    }

    /// The steps taken, over all environments.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The step count, and the envs in mid-episode.
    pub fn save(&self) -> CollectorState {
        CollectorState { seed: self.seed, steps: self.steps, envs: self.envs.save() }
    }

    /// Goes on from `state`. Envs that cannot save their state start new episodes, with a warning.
    ///
    /// # Errors
    ///
    /// If the state is of other envs.
    pub fn restore(&mut self, state: &CollectorState) -> Result<()> {
        if !self.envs.restore(&state.envs)? {
            tracing::warn!("the envs cannot save their state, so their episodes start again");
            self.envs.reset(derive_seed(state.seed, !state.steps))?;
        }
        (self.seed, self.steps) = (state.seed, state.steps);
        Ok(())
    }

    /// Takes one step in every environment, adds it to each storage, and returns the episodes that
    /// it ended.
    ///
    /// Pass the policy's `valid()` form, so that no graph is recorded and Dropout is off.
    ///
    /// # Errors
    ///
    /// If the policy's actions do not fit the action space, or an environment fails.
    pub fn step(
        &mut self,
        policy: &impl Policy,
        choice: ActionChoice,
        storages: &mut [&mut RolloutStorage],
    ) -> Result<&[Episode]> {
        let count = self.envs.num_envs();
        self.observations.clear();
        self.observations.append(self.envs.last_step().observations())?;
        let input =
            PolicyInput::new(self.envs.observation_space(), &self.observations, &self.device)?;
        let distribution = policy.distribution(&input)?;
        let chosen = match choice {
            ActionChoice::Sample(rng) => distribution.sample(rng),
            ActionChoice::Mode => distribution.mode(),
        };
        let flat = read("actions", chosen.clone(), [count, flat_width(self.envs.action_space())])?;
        let log_probs = match storages {
            [] => Vec::new(),
            _ => read("log-probabilities", distribution.log_prob(chosen), [count])?,
        };

        unflatten(self.envs.action_space(), &flat, &mut self.actions)?;
        let outcome = self.envs.step(&self.actions)?;
        self.steps += count as u64;
        for storage in storages {
            storage.push(&self.observations, &flat, &log_probs, outcome)?;
        }
        Ok(outcome.episodes())
    }
}

impl std::fmt::Debug for Collector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Collector")
            .field("num_envs", &self.envs.num_envs())
            .field("steps", &self.steps)
            .finish_non_exhaustive()
    }
}

/// The floats in one flat action.
pub(crate) fn flat_width(space: &Space) -> usize {
    match space {
        Space::Discrete(_) => 1,
        _ => space.flat_size(),
    }
}

/// Turns flat actions into members of `space`.
fn unflatten(space: &Space, flat: &[f32], actions: &mut Batch) -> Result<()> {
    fn convert<T>(to: &mut [T], flat: &[f32], f: impl Fn(f32) -> T) {
        to.iter_mut().zip(flat).for_each(|(to, &x)| *to = f(x));
    }
    match (space, actions.dtype()) {
        (Space::Discrete(space), _) => {
            convert(actions.as_mut_slice()?, flat, |x| space.start().saturating_add(x as i64))
        }
        (Space::Box(_), DType::F32) => actions.set(flat)?,
        (Space::Box(_), DType::F64) => convert(actions.as_mut_slice()?, flat, f64::from),
        _ => {
            return Err(Error::Invalid(format!(
                "a policy cannot act in {space}: expected Discrete or a Box of floats"
            )));
        }
    }
    Ok(space.clip(actions)?)
}
