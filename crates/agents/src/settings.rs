//! What the algorithms' settings share.

use serde::{Deserialize, Serialize};
use stoke_envs::{NormalizeConfig, VecEnv};
use stoke_rollout::ObservationEncoder;

use crate::error::{Result, require};

/// How a setting changes over a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Decay {
    /// It stays as it is.
    #[default]
    Constant,
    /// It falls in a straight line, to 0 at the last step.
    Linear,
}

impl Decay {
    /// The factor once `done` of `total` steps are taken. A last round may overshoot.
    pub fn factor(self, done: u64, total: u64) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Linear => total.saturating_sub(done) as f64 / total as f64,
        }
    }
}

pub(crate) fn run_size(steps: u64, num_envs: usize) -> Result<()> {
    require((1..=1 << 60).contains(&steps), "steps", "from 1 to 2^60", steps)?;
    require((1..=1 << 16).contains(&num_envs), "num_envs", "from 1 to 65536", num_envs)
}

pub(crate) fn fraction(key: &'static str, value: f64) -> Result<()> {
    require((0.0..=1.0).contains(&value), key, "from 0 to 1", value)
}

pub(crate) fn non_negative(key: &'static str, value: f64) -> Result<()> {
    require(value >= 0.0 && value.is_finite(), key, "finite and at least 0", value)
}

pub(crate) fn positive(key: &'static str, value: f64) -> Result<()> {
    require(value > 0.0 && value.is_finite(), key, "finite and above 0", value)
}

pub(crate) fn hidden(key: &'static str, widths: &Option<Vec<usize>>) -> Result<()> {
    let widths = widths.as_deref().unwrap_or_default();
    let fits = widths.len() <= 64 && widths.iter().all(|width| (1..=16_384).contains(width));
    require(fits, key, "at most 64 widths from 1 to 16384", widths)
}

/// The hidden widths where none are set: two of 64, or none after the CNN of a lone image.
pub(crate) fn widths(set: &Option<Vec<usize>>, encoder: &ObservationEncoder) -> Vec<usize> {
    set.clone().unwrap_or_else(|| if encoder.is_one_image() { Vec::new() } else { vec![64, 64] })
}

/// How observations are normalised, if they are.
pub(crate) fn normalization(observations: bool, bytes: bool) -> NormalizeConfig {
    let mut config = NormalizeConfig::default();
    (config.observations, config.bytes) = (observations, observations && bytes);
    config
}

/// The task that an env's id names, whichever side it runs on: `Hopper-v4` for `gym:Hopper-v4`.
pub(crate) fn task(env: &str) -> &str {
    env.strip_prefix("gym:").map_or(env, |id| id.rsplit(':').next().unwrap_or(id))
}

/// The same without its version.
pub(crate) fn family(env: &str) -> &str {
    task(env).rsplit_once("-v").map_or(task(env), |(name, _)| name)
}

/// `num_envs` counts the games of envs that have several agents, over all `ranks`.
pub(crate) fn env_count(num_envs: usize, ranks: usize, envs: &dyn VecEnv) -> Result<()> {
    let given = ranks * envs.num_envs() / envs.agents().len().max(1);
    require(num_envs == given, "num_envs", "the number of envs given", num_envs)
}
