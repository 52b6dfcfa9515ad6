//! The settings that the first release lacked, so that what it stored goes on as it began.

use anyhow::Result;
use stoke_agents::{Agent, Ppo};
use stoke_run::config::Layers;

/// The newer settings whose preset would change an old run, at the values that do not.
pub(crate) fn newer_settings(algo: &str) -> Result<Layers> {
    let mut layers = Layers::new();
    if algo.eq_ignore_ascii_case(<Ppo as Agent>::NAME) {
        layers.set("normalize_bytes=false")?;
        layers.set("policy.uniform_lstm=false")?;
    }
    Ok(layers)
}
