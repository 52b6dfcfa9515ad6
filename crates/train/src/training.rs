//! The loop around an agent, and what it saves.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use serde_json::json;
use stoke_ckpt::{Checkpoint, Versions, Writer, json};
use stoke_dist::World;
use stoke_log::{JsonLines, Logger, Row, TensorBoard, Wandb, WandbConfig, plot};
use stoke_rollout::Interval;
use stoke_run::{RunFolder, Shutdown};

use crate::algorithm::Learner;
use crate::episodes::EpisodeLog;
use crate::evaluation::{Evaluation, Evaluator};
use crate::ranks;
use crate::settings::Settings;

const CHECKPOINTS: &str = "checkpoints";
pub(crate) const STATE_FILE: &str = "checkpoints/state.safetensors";

/// What a [`Run`](crate::Run) tells while it trains.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The folder is the run's, and its first step comes next.
    #[non_exhaustive]
    Started {
        /// The steps that it took before.
        steps: u64,
        /// Where it trains.
        device: &'a Device,
    },
    /// The agent has advanced.
    #[non_exhaustive]
    Advanced {
        /// The steps taken by now.
        steps: u64,
        /// The row that was logged, if one was due.
        row: Option<&'a Row>,
    },
}

/// How a [`Run`](crate::Run) ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// It is complete, with this final evaluation.
    Finished(Evaluation),
    /// It was asked to stop, and has saved.
    Stopped {
        /// The steps taken.
        steps: u64,
        /// The shell's code for the signal: 130 for SIGINT, and else 143.
        exit_code: u8,
    },
}

pub(crate) struct Training {
    pub(crate) settings: Settings,
    pub(crate) world: World,
    device: Device,
    agent: Box<dyn Learner>,
    logger: Logger,
    progress: Progress,
}

/// The part `progress`, version 1.
#[derive(Serialize, Deserialize)]
struct Progress {
    /// The epochs that are complete.
    epochs: u64,
    /// The steps that make `run_epochs` epochs. A run that is extended gets more epochs of that length.
    planned_steps: u64,
    train_seconds: f64,
}

impl Training {
    /// A run at its first step. Nothing is written.
    pub(crate) fn new(settings: Settings, world: &World) -> Result<Self> {
        let (agent, device) = settings.start(world)?;
        let planned_steps = settings.steps();
        let progress = Progress { epochs: 0, planned_steps, train_seconds: 0.0 };
        Ok(Self { settings, world: world.clone(), device, agent, logger: Logger::new(), progress })
    }

    pub(crate) fn load_initial_weights(&mut self) -> Result<()> {
        self.settings.run.init_from.iter().try_for_each(|file| self.agent.init_from(file))
    }

    pub(crate) fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.progress = checkpoint.part("progress", 1)?.value()?;
        self.logger = checkpoint.part("logger", 1)?.value()?;
        self.agent.restore(checkpoint)
    }

    /// Trains until the run is over, or a signal stops it.
    pub(crate) fn run(
        mut self,
        folder: &RunFolder,
        shutdown: &Shutdown,
        watch: &mut dyn FnMut(Event),
    ) -> Result<Outcome> {
        let dir = folder.path();
        watch(Event::Started { steps: self.agent.steps(), device: &self.device });
        let mut clock = Instant::now();
        let metrics = JsonLines::resume(dir.join("metrics.jsonl"), self.agent.steps())?;
        self.add_sinks(dir);
        self.logger = self.logger.with_sink(metrics);
        let mut episodes = EpisodeLog::resume(&dir.join("episodes.csv"), self.agent.steps())?;

        let mut saved_at = Instant::now();
        while !self.is_finished() {
            let ends_epoch = self.step(&mut episodes, watch)?;
            self.progress.train_seconds +=
                std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64();
            if ends_epoch {
                // First, so that no checkpoint counts an epoch whose version a kill has lost.
                self.save_version(dir)?;
            }
            let is_due =
                saved_at.elapsed().as_secs_f64() >= self.settings.run.checkpoint_every_seconds;
            let signal = ranks::stop_code(shutdown).filter(|_| !self.is_finished());
            let (save, stop) = ranks::agree(&self.world, ends_epoch || is_due, signal)?;
            if save {
                episodes.sync()?;
                self.save_state(dir)?;
                saved_at = Instant::now();
            }
            if let Some(exit_code) = stop {
                return Ok(Outcome::Stopped { steps: self.agent.steps(), exit_code });
            }
        }
        self.progress.train_seconds += clock.elapsed().as_secs_f64();
        self.finish(folder).map(Outcome::Finished)
    }

    /// Training goes on without one that cannot be opened.
    fn add_sinks(&mut self, dir: &Path) {
        let steps = self.agent.steps();
        let mut logger = std::mem::take(&mut self.logger)
            .with_sink_or_warn(TensorBoard::resume(dir.join("tensorboard"), steps));
        if let Some(project) = &self.settings.run.wandb_project {
            let config =
                WandbConfig::new(project, dir).with_name(name_of(dir)).with_resume_step(steps);
            logger =
                logger.with_sink_or_warn(Wandb::start(config.with_config(self.settings.to_json())));
        }
        self.logger = logger;
    }

    /// Steps the agent and logs, and tells whether that ends an epoch.
    fn step(&mut self, episodes: &mut EpisodeLog, watch: &mut dyn FnMut(Event)) -> Result<bool> {
        let (run, before) = (&self.settings.run, self.agent.steps());
        let ended = self.agent.advance(&mut self.logger)?;
        let (steps, finished) = (self.agent.steps(), self.is_finished());
        let passed =
            |every| Interval::new(every).is_some_and(|every| every.times_due(before..steps) > 0);

        for (step, episode) in ended.iter() {
            episodes.write(step, episode)?;
            self.logger.push("charts/episodic_return", episode.total_reward);
            self.logger.push("charts/episodic_length", episode.length);
        }
        ended.infos().for_each(|(name, value)| self.logger.push(&format!("info/{name}"), value));
        let evaluated = run.eval_every.is_some_and(passed);
        if evaluated {
            let evaluation = self.evaluate()?;
            self.logger.log("eval/episodic_return", evaluation.mean);
        }
        let row = (passed(run.log_every) || evaluated || finished).then(|| {
            if before > 0 {
                self.logger.log("charts/SPS", before as f64 / self.progress.train_seconds);
            }
            self.logger.step(steps, self.progress.epochs + 1)
        });
        watch(Event::Advanced { steps, row: row.as_ref() });

        let planned = u128::from(self.progress.planned_steps.max(1));
        let share = |steps: u64| u128::from(steps) * u128::from(run.run_epochs) / planned;
        let ends_epoch = share(steps) > share(before) || finished;
        self.progress.epochs += u64::from(ends_epoch);
        Ok(ends_epoch)
    }

    fn is_finished(&self) -> bool {
        self.settings.is_finished(&*self.agent)
    }

    fn evaluate(&self) -> Result<Evaluation> {
        let Self { settings, device, agent, .. } = self;
        let statistics = agent.collector().envs().normalization();
        Evaluator { settings, statistics, device }
            .evaluate(&agent.policy(), settings.eval_episodes())
    }

    /// A checkpoint with what playing the policy needs besides its weights.
    fn writer(&self) -> Result<Writer<'_>> {
        let mut writer = Writer::new();
        writer.part("config", 1)?.value(&self.settings.to_yaml()?)?;
        if let Some(statistics) = self.agent.collector().envs().normalization() {
            writer.part("normalization", 1)?.value(statistics)?;
        }
        Ok(writer)
    }

    fn save_version(&self, dir: &Path) -> Result<()> {
        let (run, epoch) = (&self.settings.run, self.progress.epochs);
        let mut writer = self.writer()?;
        self.agent.save_policy(&mut writer)?;
        let versions = Versions::new(dir.join(CHECKPOINTS))
            .with_rotation(run.keep_versions_every, run.keep_versions)?;
        versions.save(epoch, writer)?;
        Ok(stoke_ckpt::save_import_info(dir.join(CHECKPOINTS), epoch, &name_of(dir))?)
    }

    fn save_state(&mut self, dir: &Path) -> Result<()> {
        self.logger.flush();
        let mut writer = self.writer()?;
        writer.part("progress", 1)?.value(&self.progress)?;
        writer.part("logger", 1)?.value(&self.logger)?;
        self.agent.save(&mut writer)?;
        Ok(writer.save(dir.join(STATE_FILE))?)
    }

    fn finish(&self, folder: &RunFolder) -> Result<Evaluation> {
        let run = &self.settings.run;
        let evaluation = self.evaluate()?;
        let mut summary = json!({
            "algo": run.algo, "env": run.env, "seed": run.seed,
            "device": stoke_backend::device_name(&self.device),
            "steps": self.agent.steps(), "updates": self.agent.updates(),
            "train_seconds": self.progress.train_seconds,
            "weights_hash": self.agent.digest()?,
            "versions": {
                "stoke": env!("CARGO_PKG_VERSION"),
                "instruction_set": stoke_backend::instruction_set(&self.device),
            },
        });
        for (package, version) in self.agent.collector().envs().versions() {
            summary["versions"][package] = version.into();
        }
        for (key, value) in json::to_value(&evaluation)?.as_object().into_iter().flatten() {
            summary[key] = value.clone();
        }
        stoke_ckpt::write_atomic(
            folder.path().join("summary.json"),
            json::to_string_pretty(&summary)? + "\n",
        )?;
        let rows = JsonLines::read(folder.path().join("metrics.jsonl"));
        if let Err(error) =
            rows.and_then(|rows| plot::save_all(folder.path().join("plots"), plot::of_rows(&rows)))
        {
            tracing::warn!("the run has no plots: {error:#}");
        }
        folder.mark_over()?;
        Ok(evaluation)
    }
}

fn name_of(run: &Path) -> String {
    std::path::absolute(run)
        .ok()
        .and_then(|run| Some(run.file_name()?.to_string_lossy().into()))
        .unwrap_or_default()
}
