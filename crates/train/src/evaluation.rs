//! Evaluation: along a run, at its end, and of a policy that is loaded from it.

use std::fmt;

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use burn::tensor::Device;
use serde::Serialize;
use stoke_envs::Normalization;
use stoke_metrics::RunningMoments;
use stoke_rng::{Rng, derive_seed};
use stoke_rollout::{ActionChoice, Collector, Played, Policy, evaluate_within};

use crate::envs::as_trained;
use crate::settings::Settings;

/// The stream of the run's seed that evaluation draws from, apart from training's.
const SEED_STREAM: u64 = 1;
/// That of its actions, if they are drawn.
const ACTION_STREAM: u64 = 2;
const LIKELIEST: &str = "likeliest";
/// The most environments that play an evaluation side by side.
const MOST_ENVS: usize = 10;

/// The returns of a policy. It is serialised with the keys of `summary.json`.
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
    /// How actions were taken: `likeliest`, `sampled`, or as in `epsilon-greedy 0.05`.
    #[serde(rename = "eval_actions")]
    pub actions: String,
    /// Those that were cut at `eval_max_steps`.
    #[serde(rename = "eval_episodes_cut", skip_serializing_if = "is_zero")]
    pub cut: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl fmt::Display for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { episodes, mean, std, actions, .. } = self;
        write!(f, "evaluation return {mean:.2} ± {std:.2} over {episodes} episodes")?;
        if actions == LIKELIEST { Ok(()) } else { write!(f, " ({actions})") }
    }
}

/// What a policy is evaluated in. The envs are its own, so that training is not disturbed.
#[derive(Clone, Copy)]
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

    /// `None` means that `watch`, which sees how many episodes are done, has broken off.
    pub(crate) fn evaluate(
        &self,
        policy: &impl Policy,
        episodes: usize,
        watch: impl FnMut(usize) -> ControlFlow<()>,
    ) -> Result<Option<Evaluation>> {
        // Some simulators can exist only once.
        let collector = match self.collector(episodes.min(MOST_ENVS), false) {
            Err(_) if episodes > 1 => self.collector(1, false)?,
            several => several?,
        };
        let limit = self.settings.run.eval_max_steps;
        let rng = &mut Rng::new(derive_seed(self.settings.seed(), ACTION_STREAM));
        let (choice, actions) =
            match (self.settings.run.eval_sample, self.settings.run.eval_epsilon) {
                (true, _) => (ActionChoice::Sample(rng), "sampled".into()),
                (false, 0.0) => (ActionChoice::Mode, LIKELIEST.into()),
                (false, epsilon) => {
                    (ActionChoice::EpsilonGreedy(epsilon, rng), format!("epsilon-greedy {epsilon}"))
                }
            };
        let played = evaluate_within(policy, collector, choice, episodes, limit, watch)
            .context("in evaluation")?;
        let Some(Played { episodes: ended, cut, .. }) = played else { return Ok(None) };
        let episodes = ended.len() + cut.len();
        if !cut.is_empty() {
            tracing::warn!(
                "{} of {episodes} evaluation episodes were cut after {limit} steps; give the env a time limit with \
                 `env_kwargs.max_episode_steps`, or raise `eval_max_steps`",
                cut.len()
            );
        }
        let returns: RunningMoments =
            ended.iter().map(|it| it.total_reward).chain(cut.iter().copied()).collect();
        let (mean, std) = returns
            .mean()
            .zip(returns.population_std())
            .context("the env has no task to be evaluated on")?;
        Ok(Some(Evaluation { episodes, mean, std, actions, cut: cut.len() }))
    }
}
