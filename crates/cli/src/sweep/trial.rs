//! From a trial to a run's settings.

use anyhow::{Result, anyhow, bail, ensure};
use stoke_envs::{EnvConfig, Registry};
use stoke_run::config::{self, Layers};
use stoke_sweep::{SweepConfig, Trial};

use crate::args::SweepArgs;
use crate::settings::{RunSettings, Settings};

/// The trials that are checked before the first one is run.
const CHECKED_TRIALS: usize = 200;
/// A Gymnasium env takes seconds to make, so only this many are tried.
const CHECKED_ENVS: usize = 4;

/// The preset, then the arguments, then the trial.
pub(super) fn settings(args: &SweepArgs, trial: &Trial) -> Result<Settings> {
    let mut layers = Layers::new();
    layers.set_value("seed", &args.seed)?;
    for (key, argument) in arguments(args) {
        if let Some(argument) = argument {
            layers.set_value(key, argument)?;
        }
    }
    for (name, value) in trial.parameters() {
        layers.set_value(&name, value)?;
    }
    Settings::resolve(&layers)
}

/// Refuses a sweep with an unknown key, or in whose first trials nothing could run. A value that
/// only some trials have is left to fail those.
pub(super) fn check(args: &SweepArgs, config: &SweepConfig) -> Result<()> {
    let mut sweep = config.init(args.seed);
    let (mut valid, mut first_error) = (Vec::new(), None);
    for trial in std::iter::from_fn(|| sweep.ask()).take(CHECKED_TRIALS) {
        check_arguments(args, &trial)?;
        match settings(args, &trial) {
            Ok(settings) => valid.push(settings.run),
            Err(error) if is_unknown_key(&error) => return Err(error),
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    valid.dedup_by(|a, b| a.env == b.env && a.env_kwargs == b.env_kwargs);
    for run in valid.iter().take(CHECKED_ENVS) {
        match check_env(run) {
            Ok(()) => return Ok(()),
            Err(error) => first_error = Some(error),
        }
    }
    Err(first_error.unwrap_or_else(|| anyhow!("the sweep has no trial")))
}

pub(super) fn check_env(run: &RunSettings) -> Result<()> {
    let mut config = EnvConfig::new(&run.env);
    config.kwargs = run.env_kwargs.clone();
    Registry::builtin().make_vec_with(&config, 1)?;
    Ok(())
}

fn arguments(args: &SweepArgs) -> [(&'static str, Option<&str>); 2] {
    [("algo", args.algo.map(|algo| algo.name())), ("env", args.env.as_deref())]
}

/// The algorithm and the env each come from an argument or a parameter, and those must agree.
fn check_arguments(args: &SweepArgs, trial: &Trial) -> Result<()> {
    for (key, argument) in arguments(args) {
        match (argument, trial.parameters().find(|(name, _)| name == key)) {
            (None, None) => bail!(
                "name an algorithm and an env, as in `stoke sweep FILE ppo CartPole-v1`, or pass --dry-run"
            ),
            (Some(argument), Some((_, value))) => ensure!(
                value == argument,
                "the parameter `{key}` is {value}, but the command line says {argument}"
            ),
            _ => {}
        }
    }
    Ok(())
}

fn is_unknown_key(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(config::Error::UnknownKey { .. }))
}
