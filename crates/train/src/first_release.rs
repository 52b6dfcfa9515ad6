//! The settings that a release lacked, so that what it stored goes on as it began.

use anyhow::Result;
use stoke_agents::{Agent, Ppo};
use stoke_config::Layers;
use stoke_envs::EnvConfig;

use crate::run_settings::has_agents;

/// The newer settings whose preset would change an old run, at the values that do not.
pub(crate) fn newer_settings(algo: &str, env: &str) -> Result<Layers> {
    let mut layers = Layers::new();
    layers.set("env_wrappers=[]")?;
    if EnvConfig::new(env).is_python() {
        layers.set("env_replay_steps=0")?;
    }
    if has_agents(env) {
        layers.set("share_policy=true")?;
    }
    if algo.eq_ignore_ascii_case(<Ppo as Agent>::NAME) {
        layers.set("normalize_bytes=false")?;
        layers.set("policy.uniform_lstm=false")?;
    }
    Ok(layers)
}
