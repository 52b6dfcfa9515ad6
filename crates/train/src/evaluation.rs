//! Evaluation: along a run, at its end, and of a policy that is loaded from it.

use std::fmt;

use anyhow::Result;
use burn::tensor::Device;
use serde::Serialize;
use stoke_envs::Normalization;
use stoke_metrics::RunningMoments;
use stoke_rng::derive_seed;
use stoke_rollout::{Collector, Policy};

use crate::envs::as_trained;
use crate::settings::Settings;

/// The stream of the run's seed that evaluation draws from, apart from training's.
const SEED_STREAM: u64 = 1;
/// The most environments that play an evaluation side by side.
const MOST_ENVS: usize = 10;

/// The returns of a policy's likeliest actions. It is serialised with the keys of `summary.json`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Evaluation {
    /// The episodes played.
    #[serde(rename = "eval_episodes")]
    pub episodes: usize,
    /// The mean of their returns.
    #[serde(rename = "eval_return_mean")]
    pub mean: f64,
    /// The standard deviation of their returns.
    #[serde(rename = "eval_return_std")]
    pub std: f64,
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { episodes, mean, std } = self;
        write!(f, "evaluation return {mean:.2} ± {std:.2} over {episodes} episodes")
    }
}

/// What a policy is evaluated in. The envs are its own, so that training is not disturbed.
pub(crate) struct Evaluator<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) statistics: Option<&'a Normalization>,
    pub(crate) device: &'a Device,
}

impl Evaluator<'_> {
    pub(crate) fn collector(&self, envs: usize, renders: bool) -> Result<Collector> {
        let envs =
            as_trained(self.settings.envs().for_evaluation(envs, renders)?, self.statistics)?;
        Ok(Collector::new(envs, self.device, derive_seed(self.settings.seed(), SEED_STREAM))?)
    }

    pub(crate) fn evaluate(&self, policy: &impl Policy, episodes: usize) -> Result<Evaluation> {
        let played = stoke_rollout::evaluate(
            policy,
            self.collector(episodes.min(MOST_ENVS), false)?,
            episodes,
        )?;
        let returns: RunningMoments = played.iter().map(|episode| episode.total_reward).collect();
        let [mean, std] =
            [returns.mean(), returns.population_std()].map(|it| it.unwrap_or(f64::NAN));
        Ok(Evaluation { episodes: played.len(), mean, std })
    }
}
