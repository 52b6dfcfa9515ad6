//! The loop around an agent, and what it saves.

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::Result;
use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use serde_json::json;
use stoke_ckpt::{Checkpoint, Versions, Writer, json};
use stoke_dist::World;
use stoke_log::{JsonLines, Logger, TensorBoard, Wandb, WandbConfig};
use stoke_rollout::Interval;
use stoke_run::{RunFolder, Shutdown};

use crate::agent::{Agent, with_policy};
use crate::episodes::Episodes;
use crate::eval::{Evaluation, evaluate};
use crate::settings::Settings;
use crate::{console, envs, plot, ranks};

const CHECKPOINTS: &str = "checkpoints";
pub(crate) const STATE_FILE: &str = "checkpoints/state.safetensors";

pub(crate) struct Training {
    settings: Settings,
    world: World,
    device: Device,
    agent: Agent,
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
        let (agent, device) = Agent::new(&settings, world)?;
        let planned_steps = settings.agent.steps();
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
    pub(crate) fn run(mut self, folder: &RunFolder, shutdown: &Shutdown) -> Result<ExitCode> {
        let dir = folder.path();
        self.announce(dir);
        let mut clock = Instant::now();
        let metrics = JsonLines::resume(dir.join("metrics.jsonl"), self.agent.steps())?;
        self.add_sinks(dir);
        self.logger = self.logger.with_sink(metrics);
        let mut episodes = Episodes::resume(&dir.join("episodes.csv"), self.agent.steps())?;

        let bar = console::progress(self.agent.steps(), self.settings.agent.steps());
        let mut saved_at = Instant::now();
        while !self.agent.is_finished() {
            let ends_epoch = self.step(&mut episodes, &bar)?;
            self.progress.train_seconds +=
                std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64();
            if ends_epoch {
                // First, so that no checkpoint counts an epoch whose version a kill has lost.
                self.save_version(dir)?;
            }
            let is_due =
                saved_at.elapsed().as_secs_f64() >= self.settings.run.checkpoint_every_seconds;
            let signal = shutdown.exit_code().filter(|_| !self.agent.is_finished());
            let (save, stop) = ranks::agree(&self.world, ends_epoch || is_due, signal)?;
            if save {
                episodes.sync()?;
                self.save_state(dir)?;
                saved_at = Instant::now();
            }
            if let Some(code) = stop {
                bar.finish_and_clear();
                let steps = self.agent.steps();
                console::note(format_args!(
                    "stopped and saved at step {steps}; go on with: stoke resume {}",
                    dir.display()
                ));
                return Ok(code.into());
            }
        }
        drop(bar);
        self.progress.train_seconds += clock.elapsed().as_secs_f64();
        self.finish(folder)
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

    fn announce(&self, dir: &Path) {
        let run = &self.settings.run;
        let device = stoke_backend::device_name(&self.device);
        let kernels = stoke_backend::instruction_set(&self.device);
        let kernels = kernels.map_or_else(String::new, |isa| format!(" with fused {isa} kernels"));
        let ranks =
            if run.ranks > 1 { format!(" on each of {} ranks", run.ranks) } else { String::new() };
        let (algo, steps) = (run.algo.name(), self.agent.steps());
        let start =
            if steps == 0 { "training".to_owned() } else { format!("resuming at step {steps}:") };
        console::note(format_args!(
            "{start} {algo} on {}, seed {}, on {device}{kernels}{ranks}, in {}",
            run.env,
            run.seed,
            dir.display()
        ));
    }

    /// Steps the agent and logs, and tells whether that ends an epoch.
    fn step(&mut self, episodes: &mut Episodes, bar: &indicatif::ProgressBar) -> Result<bool> {
        let (run, before) = (&self.settings.run, self.agent.steps());
        let ended = self.agent.step(&mut self.logger)?;
        let (steps, finished) = (self.agent.steps(), self.agent.is_finished());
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
            self.logger.log("eval/episodic_return", evaluation.eval_return_mean);
        }
        if passed(run.log_every) || evaluated || finished {
            if before > 0 {
                self.logger.log("charts/SPS", before as f64 / self.progress.train_seconds);
            }
            let row = self.logger.step(steps, self.progress.epochs + 1);
            if let Some(metric) = row.get("charts/episodic_return") {
                bar.set_message(format!("return {:.1}", metric.value()));
            }
        }
        bar.set_position(steps);

        let planned = u128::from(self.progress.planned_steps.max(1));
        let share = |steps: u64| u128::from(steps) * u128::from(run.run_epochs) / planned;
        let ends_epoch = share(steps) > share(before) || finished;
        self.progress.epochs += u64::from(ends_epoch);
        Ok(ends_epoch)
    }

    /// In environments of its own, so that training is not disturbed.
    fn evaluate(&self) -> Result<Evaluation> {
        let envs = envs::for_evaluation(&self.settings.run, self.agent.envs().normalization())?;
        evaluate(&self.agent.player(), envs, &self.settings.run, &self.device)
    }

    /// A checkpoint with what playing the policy needs besides its weights.
    fn writer(&self) -> Result<Writer<'_>> {
        let mut writer = Writer::new();
        writer.part("config", 1)?.value(&self.settings.to_yaml()?)?;
        if let Some(statistics) = self.agent.envs().normalization() {
            writer.part("normalization", 1)?.value(statistics)?;
        }
        Ok(writer)
    }

    fn save_version(&self, dir: &Path) -> Result<()> {
        let (run, epoch) = (&self.settings.run, self.progress.epochs);
        let mut writer = self.writer()?;
        with_policy!(&self.agent, policy => writer.part("policy", 1)?.state(policy)?);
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

    fn finish(&self, folder: &RunFolder) -> Result<ExitCode> {
        let run = &self.settings.run;
        let evaluation = self.evaluate()?;
        let mut summary = json!({
            "algo": run.algo, "env": run.env, "seed": run.seed,
            "device": stoke_backend::device_name(&self.device),
            "steps": self.agent.steps(), "updates": self.agent.updates(),
            "train_seconds": self.progress.train_seconds,
            "weights_hash": with_policy!(&self.agent, policy => stoke_ckpt::digest(policy)?),
            "versions": {
                "stoke": env!("CARGO_PKG_VERSION"),
                "instruction_set": stoke_backend::instruction_set(&self.device),
            },
        });
        for (package, version) in self.agent.envs().versions() {
            summary["versions"][package] = version.into();
        }
        for (key, value) in json::to_value(&evaluation)?.as_object().into_iter().flatten() {
            summary[key] = value.clone();
        }
        stoke_ckpt::write_atomic(
            folder.path().join("summary.json"),
            json::to_string_pretty(&summary)? + "\n",
        )?;
        if let Err(error) = plot::of_run(folder.path()) {
            tracing::warn!("the run has no plots: {error:#}");
        }
        folder.mark_over()?;
        console::result(evaluation)?;
        Ok(ExitCode::SUCCESS)
    }
}

fn name_of(run: &Path) -> String {
    std::path::absolute(run)
        .ok()
        .and_then(|run| Some(run.file_name()?.to_string_lossy().into()))
        .unwrap_or_default()
}
