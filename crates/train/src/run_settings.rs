//! The settings that are the run's, and not its algorithm's.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use stoke_envs::{AtariConfig, EnvConfig, EnvSchedule, PythonWrapper, ReplayLimits};

use crate::classes::Role;

pub(crate) const RANK_TIMEOUT_SECONDS: u64 = 3600;

/// What every algorithm has. `docs/configuration.md` describes the keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunSettings {
    pub(crate) algo: String,
    pub(crate) env: String,
    pub(crate) env_kwargs: Map<String, Value>,
    pub(crate) env_wrappers: Vec<PythonWrapper>,
    pub(crate) env_workers: Option<usize>,
    pub(crate) env_schedule: EnvSchedule,
    pub(crate) env_replay_steps: u64,
    pub(crate) atari: Option<AtariConfig>,
    pub(crate) policies: BTreeMap<String, Role>,
    pub(crate) share_policy: bool,
    pub(crate) past_opponents: f64,
    pub(crate) seed: u64,
    pub(crate) device: String,
    pub(crate) threads: Option<usize>,
    pub(crate) ranks: usize,
    pub(crate) rank_timeout_seconds: u64,
    pub(crate) init_from: Option<PathBuf>,
    pub(crate) stop_at_return: Option<f64>,
    pub(crate) stop_patience: Option<u64>,
    pub(crate) run_epochs: u64,
    pub(crate) keep_versions_every: u64,
    pub(crate) keep_versions: Option<usize>,
    pub(crate) checkpoint_every_seconds: f64,
    pub(crate) log_every: u64,
    pub(crate) eval_every: Option<u64>,
    pub(crate) eval_episodes: usize,
    pub(crate) eval_max_steps: u64,
    pub(crate) eval_sample: bool,
    pub(crate) eval_epsilon: f64,
    pub(crate) eval_env_kwargs: Map<String, Value>,
    pub(crate) eval_env_wrappers: Option<Vec<PythonWrapper>>,
    pub(crate) wandb_project: Option<String>,
    /// Whether the run has yet to begin. A stored one keeps the env that it has, even one that is refused now.
    #[serde(skip)]
    pub(crate) is_new: bool,
}

impl RunSettings {
    pub(crate) fn preset(algo: &str, env: &str, steps: u64) -> Self {
        Self {
            algo: algo.into(),
            env: env.into(),
            env_kwargs: Map::new(),
            env_wrappers: preset_wrappers(env),
            env_workers: None,
            env_schedule: EnvSchedule::default(),
            env_replay_steps: ReplayLimits::default().steps,
            policies: BTreeMap::new(),
            share_policy: false,
            past_opponents: 0.0,
            // As Stable-Baselines3's wrappers: clipped rewards, and a lost life ends the episode.
            atari: AtariConfig::applies_to(env).then(AtariConfig::atari100k),
            seed: stoke_rng::random_seed(),
            device: "auto".into(),
            threads: None,
            ranks: 1,
            rank_timeout_seconds: RANK_TIMEOUT_SECONDS,
            init_from: None,
            stop_at_return: None,
            stop_patience: None,
            run_epochs: 10,
            keep_versions_every: 1,
            keep_versions: None,
            checkpoint_every_seconds: 600.0,
            log_every: steps.div_ceil(200).max(1),
            eval_every: None,
            eval_max_steps: 100_000,
            eval_sample: false,
            eval_epsilon: 0.0,
            eval_env_kwargs: Map::new(),
            eval_env_wrappers: None,
            wandb_project: None,
            is_new: false,
            eval_episodes: if EnvConfig::new(env).is_python() && !has_agents(env) {
                10
            } else {
                100
            },
        }
    }

    /// One object, with an algorithm's `fields`.
    pub(crate) fn beside(&self, fields: &Map<String, Value>) -> Value {
        let own = stoke_ckpt::json::to_value(self).ok().and_then(|it| it.as_object().cloned());
        own.into_iter().flatten().chain(fields.clone()).collect()
    }

    /// Whether the agents of each class have a policy of their own.
    pub(crate) fn is_by_class(&self) -> bool {
        has_agents(&self.env) && !self.share_policy
    }

    pub(crate) fn has_env(&self) -> bool {
        self.env != crate::NO_ENV
    }

    pub(crate) fn may_stop_early(&self) -> bool {
        self.stop_at_return.is_some() || self.stop_patience.is_some()
    }

    /// Refuses settings that would have no effect. A stored run may have them.
    pub(crate) fn check_new(&self) -> Result<()> {
        let Some(atari) = &self.atari else { return Ok(()) };
        let mut changed = atari.clone();
        changed.preprocess = true;
        let is_plain = [AtariConfig::default(), AtariConfig::atari100k()].contains(&changed);
        ensure!(
            AtariConfig::applies_to(&self.env) || !atari.preprocess,
            "the `atari` settings would have no effect on {}: they apply to ids such as gym:ALE/Pong-v5 and \
             gym:PongNoFrameskip-v4",
            self.env
        );
        ensure!(
            atari.preprocess || is_plain,
            "with `atari.preprocess: false`, the other `atari` settings have no effect"
        );
        Ok(())
    }

    pub(crate) fn check(&self) -> Result<()> {
        let seconds = self.checkpoint_every_seconds;
        ensure!(seconds >= 0.0, "`checkpoint_every_seconds` must be at least 0, but is {seconds}");
        let epsilon = self.eval_epsilon;
        ensure!(
            (0.0..=1.0).contains(&epsilon),
            "`eval_epsilon` must be from 0 to 1, but is {epsilon}"
        );
        ensure!(
            !self.eval_sample || epsilon == 0.0,
            "set `eval_sample` or `eval_epsilon`, but not both"
        );
        let share = self.past_opponents;
        ensure!(
            (0.0..=1.0).contains(&share),
            "`past_opponents` must be from 0 to 1, but is {share}"
        );
        ensure!(
            self.is_by_class() || (self.policies.is_empty() && share == 0.0),
            "`policies` and `past_opponents` need a `pettingzoo:` env, and `share_policy: false`"
        );
        ensure!(!self.stop_at_return.is_some_and(f64::is_nan), "`stop_at_return` must be a number");
        ensure!(
            self.eval_every.is_some() || !self.may_stop_early(),
            "`stop_at_return` and `stop_patience` go by the evaluations along a run, so they need `eval_every`"
        );
        ensure!(self.has_env() || self.eval_every.is_none(), "`eval_every` needs an env");
        self.env_schedule.calls().context("in `env_schedule`")?;
        let counts = [
            ("threads", self.threads.map(|threads| threads as u64), 1024),
            ("env_workers", self.env_workers.map(|workers| workers as u64), 1024),
            ("run_epochs", Some(self.run_epochs), 1_000_000),
            ("keep_versions_every", Some(self.keep_versions_every), 1_000_000),
            ("keep_versions", self.keep_versions.map(|keep| keep as u64), 1_000_000),
            ("rank_timeout_seconds", Some(self.rank_timeout_seconds), 1 << 40),
            ("eval_max_steps", Some(self.eval_max_steps), 1 << 60),
            ("log_every", Some(self.log_every), 1 << 60),
            ("stop_patience", self.stop_patience, 1 << 60),
            ("eval_every", self.eval_every, 1 << 60),
            ("eval_episodes", Some(self.eval_episodes as u64), 1_000_000),
        ];
        for (key, count, most) in counts {
            let count = count.unwrap_or(1);
            ensure!(
                (1..=most).contains(&count),
                "`{key}` must be from 1 to {most}, but is {count}"
            );
        }
        Ok(())
    }
}

/// Whether the env of this id is a game with several agents.
pub(crate) fn has_agents(env: &str) -> bool {
    env.starts_with("pettingzoo:")
}

/// The wrappers that an env's presets expect. MiniGrid's observations hold a text, which this one encodes, as in RL Baselines3 Zoo.
fn preset_wrappers(env: &str) -> Vec<PythonWrapper> {
    let is_minigrid = env.starts_with("gym:") && env.contains(":MiniGrid-");
    Vec::from_iter(is_minigrid.then(|| PythonWrapper::new("minigrid.wrappers.FlatObsWrapper")))
}
