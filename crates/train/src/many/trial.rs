//! From a trial to a run's settings.

use anyhow::{Result, anyhow, bail, ensure};
use stoke_run::config::Layers;
use stoke_sweep::{SweepConfig, Trial};

use crate::catalog::Catalog;
use crate::foreign_keys::is_unknown_key;
use crate::settings::Settings;

/// The trials that are checked before the first one is run.
const CHECKED_TRIALS: usize = 200;
/// A Gymnasium env takes seconds to make, so only this many are tried.
const CHECKED_ENVS: usize = 4;

/// What all trials of a sweep share.
#[derive(Debug)]
pub(super) struct Base {
    pub(super) catalog: Catalog,
    pub(super) algo: Option<String>,
    pub(super) env: Option<String>,
    pub(super) seed: u64,
}

impl Base {
    /// The preset, then what the trials share, then the trial.
    pub(super) fn settings(&self, trial: &Trial) -> Result<Settings> {
        let mut layers = Layers::new();
        layers.set_value("seed", &self.seed)?;
        for (key, argument) in self.arguments() {
            if let Some(argument) = argument {
                layers.set_value(key, argument)?;
            }
        }
        for (name, value) in trial.parameters() {
            layers.set_value(&name, value)?;
        }
        self.catalog.resolve_new(&layers)?.for_new_run(1)
    }

    /// Refuses a sweep with an unknown key, or in whose first trials nothing could run. A value that
    /// only some trials have is left to fail those.
    pub(super) fn check(&self, config: &SweepConfig) -> Result<()> {
        let mut sweep = config.init(self.seed);
        let (mut valid, mut first_error) = (Vec::new(), None);
        for trial in std::iter::from_fn(|| sweep.ask()).take(CHECKED_TRIALS) {
            self.check_arguments(&trial)?;
            match self.settings(&trial) {
                Ok(settings) => valid.push(settings),
                Err(error) if is_unknown_key(&error) => return Err(error),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        valid.first().into_iter().for_each(Settings::warn_of_doubts);
        valid.dedup_by(|a, b| a.run.env == b.run.env && a.run.env_kwargs == b.run.env_kwargs);
        for settings in valid.iter().take(CHECKED_ENVS) {
            match settings.envs().for_training(1) {
                Ok(_) => return Ok(()),
                Err(error) => first_error = Some(error),
            }
        }
        Err(first_error.unwrap_or_else(|| anyhow!("the sweep has no trial")))
    }

    fn arguments(&self) -> [(&'static str, Option<&str>); 2] {
        [("algo", self.algo.as_deref()), ("env", self.env.as_deref())]
    }

    /// The algorithm and the env each come from an argument or a parameter, and those must agree.
    fn check_arguments(&self, trial: &Trial) -> Result<()> {
        for (key, argument) in self.arguments() {
            match (argument, trial.parameters().find(|(name, _)| name == key)) {
                (None, None) => bail!(
                    "name an algorithm and an env, or make `algo` and `env` parameters of the sweep"
                ),
                (Some(argument), Some((_, value))) => ensure!(
                    value == argument,
                    "the parameter `{key}` is {value}, but the sweep was started with {argument}"
                ),
                _ => {}
            }
        }
        Ok(())
    }
}
