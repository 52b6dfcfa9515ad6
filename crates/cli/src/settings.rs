//! A run's settings: the preset, then a config file, then flags.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use stoke_agents::{DqnConfig, PpoConfig, SacConfig};
use stoke_ckpt::json;
use stoke_envs::AtariConfig;
use stoke_run::config::{self, Layers};

use crate::agent::{AgentConfig, with_any};
use crate::args::{Overrides, TrainArgs};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Algo {
    /// Proximal policy optimisation
    Ppo,
    /// Soft actor-critic, for continuous actions
    Sac,
    /// Deep Q-learning, for discrete actions
    Dqn,
}

impl Algo {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ppo => "ppo",
            Self::Sac => "sac",
            Self::Dqn => "dqn",
        }
    }
}

/// What every algorithm has. `docs/configuration.md` describes the keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunSettings {
    pub(crate) algo: Algo,
    pub(crate) env: String,
    pub(crate) env_kwargs: serde_json::Map<String, serde_json::Value>,
    pub(crate) env_workers: Option<usize>,
    pub(crate) atari: Option<AtariConfig>,
    pub(crate) seed: u64,
    pub(crate) device: String,
    pub(crate) threads: Option<usize>,
    pub(crate) ranks: usize,
    pub(crate) init_from: Option<PathBuf>,
    pub(crate) run_epochs: u64,
    pub(crate) keep_versions_every: u64,
    pub(crate) keep_versions: Option<usize>,
    pub(crate) checkpoint_every_seconds: f64,
    pub(crate) log_every: u64,
    pub(crate) eval_every: Option<u64>,
    pub(crate) eval_episodes: usize,
    pub(crate) wandb_project: Option<String>,
}

/// The keys of both halves share the top level of `config.yaml`.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub(crate) run: RunSettings,
    pub(crate) agent: AgentConfig,
}

impl Settings {
    pub(crate) fn from_args(args: &TrainArgs, env: &str) -> Result<Self> {
        let mut layers = Layers::new();
        if let Some(file) = &args.config {
            layers.file(file)?;
        }
        for assignment in &args.set {
            layers.set(assignment)?;
        }
        layers.set_value("algo", &args.algo)?.set_value("env", env)?;
        if let Some(seed) = args.seed {
            layers.set_value("seed", &seed)?;
        }
        if let Some(file) = &args.init_from {
            layers.set_value("init_from", file)?;
        }
        args.overrides.lay_over(&mut layers)?;
        let mut settings = Self::resolve(&layers)?;
        settings.run.ranks = 1;
        // A run that is killed before its first checkpoint may be resumed from another folder.
        settings.run.init_from = settings.run.init_from.map(std::path::absolute).transpose()?;
        Ok(settings)
    }

    /// Lays `layers` over the preset of the algorithm and the env that they name.
    pub(crate) fn resolve(layers: &Layers) -> Result<Self> {
        let algo = layers.get("algo")?.context("the settings have no `algo`")?;
        let env: String = layers.get("env")?.context("the settings have no `env`")?;
        let mut agent = match algo {
            Algo::Ppo => AgentConfig::Ppo(PpoConfig::preset(&env)),
            Algo::Sac => AgentConfig::Sac(SacConfig::preset(&env)),
            Algo::Dqn => AgentConfig::Dqn(DqnConfig::preset(&env)),
        };
        let steps = layers.get("steps")?.unwrap_or(agent.steps());
        let mut run = RunSettings {
            algo,
            env_kwargs: serde_json::Map::new(),
            env_workers: None,
            // As Stable-Baselines3's wrappers: clipped rewards, and a lost life ends the episode.
            atari: AtariConfig::applies_to(&env).then(AtariConfig::atari100k),
            seed: stoke_rng::random_seed(),
            device: "auto".into(),
            threads: None,
            ranks: 1,
            init_from: None,
            run_epochs: 10,
            keep_versions_every: 1,
            keep_versions: None,
            checkpoint_every_seconds: 600.0,
            log_every: steps.div_ceil(200).max(1),
            eval_every: None,
            wandb_project: None,
            eval_episodes: if env.starts_with("gym:") { 10 } else { 100 },
            env,
        };
        with_any!(AgentConfig: &mut agent, config => {
            (run, *config) = layers.load_pair(&run, config)?;
            config.check()?;
        });
        run.check()?;
        Ok(Self { run, agent })
    }

    pub(crate) fn to_json(&self) -> serde_json::Value {
        let agent = with_any!(AgentConfig: &self.agent, config => json::to_value(config));
        let halves = [json::to_value(&self.run), agent];
        halves
            .into_iter()
            .flatten()
            .filter_map(|half| half.as_object().cloned())
            .flatten()
            .collect()
    }

    pub(crate) fn to_yaml(&self) -> Result<String> {
        Ok(with_any!(AgentConfig: &self.agent, agent => config::pair_to_yaml(&self.run, agent))?)
    }
}

impl RunSettings {
    fn check(&self) -> Result<()> {
        let seconds = self.checkpoint_every_seconds;
        ensure!(seconds >= 0.0, "`checkpoint_every_seconds` must be at least 0, but is {seconds}");
        let counts = [
            ("threads", self.threads.map(|threads| threads as u64), 1024),
            ("env_workers", self.env_workers.map(|workers| workers as u64), 1024),
            ("run_epochs", Some(self.run_epochs), 1_000_000),
            ("keep_versions_every", Some(self.keep_versions_every), 1_000_000),
            ("keep_versions", self.keep_versions.map(|keep| keep as u64), 1_000_000),
            ("log_every", Some(self.log_every), 1 << 60),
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

impl Overrides {
    pub(crate) fn lay_over(&self, layers: &mut Layers) -> Result<()> {
        if let Some(steps) = &self.steps {
            layers.set(&format!("steps={steps}"))?;
        }
        if let Some(device) = &self.device {
            layers.set_value("device", device)?;
        }
        if let Some(threads) = self.threads {
            layers.set_value("threads", &threads)?;
        }
        Ok(())
    }
}
