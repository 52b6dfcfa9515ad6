//! An offline run that names no env, and takes its spaces from its data.

use std::path::Path;

use anyhow::{Context, Result};
use stoke_envs::{Env, Error, Frame, Observation, Step, SyncVecEnv, VecEnv, VecStep};
use stoke_spaces::{Batch, Sample, Space};

use crate::settings::Settings;

/// The `env` of a run that learns from its `dataset` alone, and is not evaluated.
pub const NO_ENV: &str = "none";

/// An env that has the spaces of the run's data, and takes no step.
pub(crate) fn stand_in(settings: &Settings) -> Result<Box<dyn VecEnv>> {
    let dataset = settings.recipe.fields().get("dataset").and_then(|it| it.as_str());
    let dataset =
        dataset.context("only a run that learns from a `dataset` can go without an env")?;
    let spaces = stoke_learner::dataset_spaces(Path::new(dataset))?;
    Ok(Box::new(SyncVecEnv::new(vec![StandIn(spaces)])?))
}

struct StandIn([Space; 2]);

impl Env for StandIn {
    fn observation_space(&self) -> Space {
        self.0[0].clone()
    }

    fn action_space(&self) -> Space {
        self.0[1].clone()
    }

    fn reset(&mut self, _: Option<u64>, _: &mut Observation) -> stoke_envs::Result<()> {
        Ok(())
    }

    fn step(&mut self, _: &Sample, _: &mut Observation) -> stoke_envs::Result<Step> {
        Err(Error::other("the run names no env to take a step in"))
    }
}

/// Envs that claim the action space of a policy's data. A squashed action is stretched to the bounds of its space, which
/// must be those that it learnt with.
pub(crate) struct WithActions(pub(crate) Box<dyn VecEnv>, pub(crate) Space);

impl VecEnv for WithActions {
    fn num_envs(&self) -> usize {
        self.0.num_envs()
    }

    fn observation_space(&self) -> &Space {
        self.0.observation_space()
    }

    fn action_space(&self) -> &Space {
        &self.1
    }

    fn reset(&mut self, seed: u64) -> stoke_envs::Result<&VecStep> {
        self.0.reset(seed)
    }

    fn step(&mut self, actions: &Batch) -> stoke_envs::Result<&VecStep> {
        self.0.step(actions)
    }

    fn last_step(&self) -> &VecStep {
        self.0.last_step()
    }

    fn render(&mut self, env: usize) -> stoke_envs::Result<Option<Frame>> {
        self.0.render(env)
    }
}
