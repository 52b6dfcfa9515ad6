//! The environments that a run's settings describe.

use anyhow::Result;
use stoke_envs::{EnvConfig, Normalization, Normalize, Registry, VecEnv};

use crate::run_settings::RunSettings;

#[derive(Clone, Copy)]
pub(crate) struct Envs<'a> {
    pub(crate) run: &'a RunSettings,
    pub(crate) registry: &'a Registry,
}

impl Envs<'_> {
    pub(crate) fn for_training(self, count: usize) -> Result<Box<dyn VecEnv>> {
        Ok(self.registry.make_vec_with(&self.config(), count)?)
    }

    /// They play whole games with raw rewards.
    pub(crate) fn for_evaluation(self, count: usize, renders: bool) -> Result<Box<dyn VecEnv>> {
        let mut config = self.config();
        (config.evaluation, config.render) = (true, renders);
        Ok(self.registry.make_vec_with(&config, count)?)
    }

    fn config(self) -> EnvConfig {
        let mut config = EnvConfig::new(&self.run.env);
        (config.kwargs, config.workers) = (self.run.env_kwargs.clone(), self.run.env_workers);
        (config.wrappers, config.seed) = (self.run.env_wrappers.clone(), Some(self.run.seed));
        config.atari = self.run.atari.clone().unwrap_or_default();
        config
    }
}

/// `envs` as a policy saw them that was trained with these statistics, which stay as they are.
pub(crate) fn as_trained(
    envs: Box<dyn VecEnv>,
    statistics: Option<&Normalization>,
) -> Result<Box<dyn VecEnv>> {
    Ok(match statistics {
        Some(statistics) => Box::new(Normalize::frozen(envs, statistics.clone())?),
        None => envs,
    })
}
