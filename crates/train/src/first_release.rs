//! The settings as release 0.1.0 resolved them, so that what it stored goes on as it began.

use anyhow::Result;
use stoke_agents::{Agent, Ppo};
use stoke_envs::AtariConfig;
use stoke_run::config::Layers;

use crate::algorithm::Algorithm;

/// The newer settings whose preset would change an old run, at the values that do not.
pub(crate) fn newer_settings(algo: &str) -> Result<Layers> {
    let mut layers = Layers::new();
    if algo == <Ppo as Agent>::NAME {
        layers.set("normalize_bytes=false")?;
        layers.set("policy.uniform_lstm=false")?;
    }
    Ok(layers)
}

/// Every setting of the algorithm. Of Gymnasium's envs, only Atari's had a preset.
pub(crate) fn preset(algorithm: &Algorithm, env: &str) -> Result<Layers> {
    let had_preset = !env.starts_with("gym:") || AtariConfig::applies_to(env);
    let (_, recipe) = (algorithm.resolve)(&Layers::new(), if had_preset { env } else { "other" })?;
    let mut layers = Layers::new();
    for (key, value) in recipe.fields() {
        layers.set_value(key, value)?;
    }
    layers.extend(&newer_settings(algorithm.name)?);
    Ok(layers)
}
