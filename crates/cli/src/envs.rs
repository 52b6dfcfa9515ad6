//! The environments that a run's settings describe.

use anyhow::Result;
use stoke_envs::{EnvConfig, Normalization, Normalize, Registry, VecEnv};

use crate::settings::RunSettings;

/// The most environments that play an evaluation side by side.
const EVALUATION_ENVS: usize = 10;

pub(crate) fn for_training(run: &RunSettings, count: usize) -> Result<Box<dyn VecEnv>> {
    Ok(Registry::builtin().make_vec_with(&config(run), count)?)
}

pub(crate) fn for_evaluation(
    run: &RunSettings,
    statistics: Option<&Normalization>,
) -> Result<Box<dyn VecEnv>> {
    frozen(config(run), run.eval_episodes.min(EVALUATION_ENVS), statistics)
}

pub(crate) fn for_video(
    run: &RunSettings,
    statistics: Option<&Normalization>,
) -> Result<Box<dyn VecEnv>> {
    let mut config = config(run);
    config.render = true;
    frozen(config, 1, statistics)
}

/// Envs that play whole games with raw rewards, and leave training's statistics as they are.
fn frozen(
    mut config: EnvConfig,
    count: usize,
    statistics: Option<&Normalization>,
) -> Result<Box<dyn VecEnv>> {
    config.evaluation = true;
    let envs = Registry::builtin().make_vec_with(&config, count)?;
    Ok(match statistics {
        Some(statistics) => Box::new(Normalize::frozen(envs, statistics.clone())?),
        None => envs,
    })
}

fn config(run: &RunSettings) -> EnvConfig {
    let mut config = EnvConfig::new(&run.env);
    (config.kwargs, config.workers) = (run.env_kwargs.clone(), run.env_workers);
    config.atari = run.atari.clone().unwrap_or_default();
    config
}
