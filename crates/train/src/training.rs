//! The loop around an agent, and what it saves.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Instant;

use anyhow::{Error, Result, ensure};
use burn::tensor::Device;
use serde::{Deserialize, Serialize};
use serde_json::json;
use stoke_ckpt::{Checkpoint, Versions, Writer, json};
use stoke_compile::Status;
use stoke_dist::World;
use stoke_log::{JsonLines, Logger, Row, TensorBoard, Wandb, WandbConfig, plot};
use stoke_rollout::{Interval, Policy};
use stoke_run::{RunFolder, Shutdown};

use crate::algorithm::Learner;
use crate::classes::log_prefix;
use crate::episodes::EpisodeLog;
use crate::evaluation::Evaluator;
use crate::frozen;
use crate::infos::Infos;
use crate::ranks;
use crate::run_files::{self, CHECKPOINTS, SAVED_MARK, STATE_FILE, SUMMARY_FILE};
use crate::scores::Evaluation;
use crate::settings::Settings;
use crate::spaces::{self, Spaces};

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
    /// An evaluation has taken a step.
    #[non_exhaustive]
    Evaluating {
        /// The episodes that are done.
        episodes: usize,
    },
}

/// How a [`Run`](crate::Run) ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// It is complete, with this final evaluation.
    Finished(Evaluation),
    /// It was asked to stop, and has saved.
    #[non_exhaustive]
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
    spaces: Spaces,
    agent: Box<dyn Learner>,
    logger: Logger,
    progress: Progress,
}

/// The part `progress`, version 1.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    /// The epochs that are complete.
    epochs: u64,
    /// The steps that make `run_epochs` epochs. A run that is extended gets more epochs of that length.
    planned_steps: u64,
    train_seconds: f64,
    /// The rows of `episodes.csv`.
    #[serde(default)]
    episodes: u64,
    /// Where the last step began, if a stop broke off its evaluation. Its row and its epoch are still to come then.
    #[serde(default)]
    unlogged_from: Option<u64>,
    /// The agent's steps when this was saved.
    #[serde(default)]
    steps: Option<u64>,
    #[serde(default)]
    infos: Infos,
    /// Those of each class, where several learn.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    class_infos: BTreeMap<String, Infos>,
}

/// Who may stop a run, and who watches it.
struct Audience<'a> {
    shutdown: &'a Shutdown,
    watch: &'a mut dyn FnMut(Event),
}

impl Audience<'_> {
    fn evaluate(
        &mut self,
        evaluator: Evaluator,
        policy: &impl Policy,
    ) -> Result<Option<Evaluation>> {
        evaluator.evaluate(policy, evaluator.settings.eval_episodes(), |episodes| {
            (self.watch)(Event::Evaluating { episodes });
            if self.shutdown.is_requested() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })
    }

    fn stopped(&self, steps: u64) -> Outcome {
        Outcome::Stopped { steps, exit_code: ranks::stop_code(self.shutdown).unwrap_or_default() }
    }
}

impl Training {
    /// A run at its first step. Nothing is written.
    pub(crate) fn new(settings: Settings, world: &World) -> Result<Self> {
        let (agent, device, spaces) = settings.start(world)?;
        let planned_steps = settings.steps();
        let progress = Progress { planned_steps, ..Progress::default() };
        let (world, logger) = (world.clone(), Logger::new());
        Ok(Self { settings, world, device, spaces, agent, logger, progress })
    }

    pub(crate) fn load_initial_weights(&mut self) -> Result<()> {
        self.agent.begin(self.settings.run.init_from.as_deref())?;
        self.evaluator().check_envs()
    }

    fn evaluator(&self) -> Evaluator<'_> {
        let Self { settings, spaces, device, agent, .. } = self;
        let (statistics, cast) = (agent.collector().envs().normalization(), agent.cast());
        Evaluator { settings, spaces, statistics, device, cast }
    }

    /// Whether several classes of agent learn, so that the logs name each.
    fn labels_classes(&self) -> bool {
        self.agent.cast().is_some_and(|cast| cast.lock().learning().len() > 1)
    }

    pub(crate) fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        self.progress = checkpoint.part("progress", 1)?.value()?;
        self.logger = checkpoint.part("logger", 1)?.value()?;
        if checkpoint.has_part(spaces::PART) {
            checkpoint.part(spaces::PART, 1)?.value::<Spaces>()?.ensure_fit(&self.spaces)?;
        }
        self.agent.restore(checkpoint)
    }

    /// Refuses an agent that has not taken back all that it saved. It would go on with fresh parts, and cut the logs.
    pub(crate) fn ensure_restored(&self, checkpoint: &Checkpoint) -> Result<()> {
        let (algo, steps) = (&self.settings.run.algo, self.steps());
        let mut unread = checkpoint.unread_parts();
        // The statistics stand there only for playing the policy.
        unread.retain(|part| *part != crate::statistics::PART);
        ensure!(
            unread.is_empty(),
            "cannot resume, since the `restore` of {algo} does not read what its `save` wrote: {}",
            unread.join(", ")
        );
        let saved = self.progress.steps.unwrap_or(steps);
        ensure!(
            saved == steps,
            "cannot resume, since the checkpoint is of step {saved}, and the `restore` of {algo} leaves it at step {steps}"
        );
        Ok(())
    }

    pub(crate) fn steps(&self) -> u64 {
        self.agent.steps()
    }

    /// Trains until the run is over, or a signal stops it.
    pub(crate) fn run(
        mut self,
        folder: &RunFolder,
        shutdown: &Shutdown,
        watch: &mut dyn FnMut(Event),
    ) -> Result<Outcome> {
        let (dir, audience) = (folder.path(), &mut Audience { shutdown, watch });
        (audience.watch)(Event::Started { steps: self.agent.steps(), device: &self.device });
        let mut clock = Instant::now();
        let mut episodes = self.open_logs(dir)?;
        if self.progress.unlogged_from.is_some() {
            // The other ranks have begun their next step, and could not be told of a stop.
            let shutdown = if self.world.size() == 1 { shutdown } else { &Shutdown::new() };
            self.log_step(folder, &mut Audience { shutdown, watch: audience.watch })?;
            if self.progress.unlogged_from.is_some() {
                return Ok(audience.stopped(self.agent.steps()));
            }
        }

        let mut saved_at = Instant::now();
        while !self.is_finished() {
            self.advance(&mut episodes)?;
            let ends_epoch = self.log_step(folder, audience)?;
            self.progress.train_seconds +=
                std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64();
            let is_due =
                saved_at.elapsed().as_secs_f64() >= self.settings.run.checkpoint_every_seconds;
            let (save, stop) =
                ranks::agree(&self.world, ends_epoch || is_due, ranks::stop_code(shutdown))?;
            if save {
                episodes.sync()?;
                self.save_state(folder)?;
                saved_at = Instant::now();
            }
            if let Some(exit_code) = stop {
                return Ok(Outcome::Stopped { steps: self.agent.steps(), exit_code });
            }
        }
        self.logger.flush();
        self.progress.train_seconds += clock.elapsed().as_secs_f64();
        self.finish(folder, audience)
    }

    /// Cuts each back to the checkpoint.
    fn open_logs(&mut self, dir: &Path) -> Result<EpisodeLog> {
        let (steps, [metrics, episodes]) =
            (self.agent.steps(), ["metrics.jsonl", "episodes.csv"].map(|it| dir.join(it)));
        let logged = self.progress.unlogged_from.unwrap_or(steps);
        let (rows, log) = (
            JsonLines::resume(&metrics, logged)?,
            EpisodeLog::resume(&episodes, steps, self.labels_classes())?,
        );
        run_files::warn_of_lost_lines(&metrics, self.logger.rows())?;
        run_files::warn_of_lost_lines(&episodes, self.progress.episodes + 1)?;
        self.add_sinks(dir, logged);
        self.logger = std::mem::take(&mut self.logger).with_sink(rows);
        Ok(log)
    }

    /// Training goes on without one that cannot be opened.
    fn add_sinks(&mut self, dir: &Path, steps: u64) {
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

    fn advance(&mut self, episodes: &mut EpisodeLog) -> Result<()> {
        let before = self.agent.steps();
        let with_step = |error: Error| match format!("{error:#}").contains("at step") {
            true => error,
            false => error.context(format!("after step {before}")),
        };
        let ended = self.agent.advance(&mut self.logger).map_err(with_step)?;
        for (class, ended) in ended {
            for (step, episode) in ended.iter() {
                // One class may be ahead of the run, and the file is cut back by the run's steps.
                let step = if class.is_some() { step.min(self.agent.steps()) } else { step };
                episodes.write(step, episode, class.as_deref())?;
                self.progress.episodes += 1;
                self.logger.prefixed(&log_prefix(class.as_deref()), |logger| {
                    logger.push("charts/episodic_return", episode.total_reward);
                    logger.push("charts/episodic_length", episode.length);
                });
            }
            let Progress { infos, class_infos, .. } = &mut self.progress;
            class.map_or(infos, |class| class_infos.entry(class).or_default()).add(&ended);
        }
        self.progress.unlogged_from = Some(before);
        Ok(())
    }

    /// Evaluates, logs a row and saves a version, as far as each is due after the last step. It tells whether that
    /// ends an epoch.
    fn log_step(&mut self, folder: &RunFolder, audience: &mut Audience) -> Result<bool> {
        let (run, steps, finished) = (&self.settings.run, self.agent.steps(), self.is_finished());
        let before = self.progress.unlogged_from.unwrap_or(steps);
        let passed =
            |every| Interval::new(every).is_some_and(|every| every.times_due(before..steps) > 0);

        let evaluated = run.eval_every.is_some_and(passed);
        if evaluated {
            let policy = self.agent.policy().acting(self.settings.compiles());
            let Some(evaluation) = audience.evaluate(self.evaluator(), &policy)? else {
                return Ok(false);
            };
            let labels_all = self.labels_classes();
            evaluation.log(&mut self.logger, labels_all);
        }
        self.progress.unlogged_from = None;
        let planned = u128::from(self.progress.planned_steps.max(1));
        let share = |steps: u64| u128::from(steps) * u128::from(run.run_epochs) / planned;
        let ends_epoch = share(steps) > share(before) || finished;
        let has_row = passed(run.log_every) || evaluated || finished;
        if has_row || ends_epoch {
            self.agent.report(&mut self.logger)?;
        }
        let row = has_row.then(|| {
            if before > 0 {
                self.logger.log("charts/SPS", before as f64 / self.progress.train_seconds);
            }
            self.progress.infos.log(&mut self.logger);
            for (class, infos) in &mut self.progress.class_infos {
                self.logger.prefixed(&log_prefix(Some(class)), |logger| infos.log(logger));
            }
            self.logger.step(steps, self.progress.epochs + 1)
        });
        (audience.watch)(Event::Advanced { steps, row: row.as_ref() });

        if ends_epoch {
            self.progress.epochs += 1;
            // Before the state, so that no checkpoint counts an epoch whose version a kill has lost.
            self.save_version(folder)?;
        }
        Ok(ends_epoch)
    }

    fn is_finished(&self) -> bool {
        self.settings.is_finished(&*self.agent)
    }

    /// A checkpoint with what playing the policy needs besides its weights.
    fn writer(&self) -> Result<Writer<'_>> {
        let mut writer = Writer::new().finite_only();
        let statistics = self.agent.collector().envs().normalization();
        frozen::describe(&mut writer, &self.settings, &self.spaces, statistics)?;
        Ok(writer)
    }

    fn blame_divergence(&self, error: stoke_ckpt::Error) -> Error {
        match error {
            stoke_ckpt::Error::NotFinite { .. } => Error::new(error)
                .context(format!("training diverged at step {}", self.agent.steps())),
            other => other.into(),
        }
    }

    fn save_version(&self, folder: &RunFolder) -> Result<()> {
        folder.ensure_in_place()?;
        let dir = folder.path();
        let (run, epoch) = (&self.settings.run, self.progress.epochs);
        let mut writer = self.writer()?;
        self.agent.save_policy(&mut writer)?;
        let versions = Versions::new(dir.join(CHECKPOINTS))
            .with_rotation(run.keep_versions_every, run.keep_versions)?;
        versions.save(epoch, writer).map_err(|error| self.blame_divergence(error))?;
        Ok(stoke_ckpt::save_import_info(dir.join(CHECKPOINTS), epoch, &name_of(dir))?)
    }

    fn save_state(&mut self, folder: &RunFolder) -> Result<()> {
        self.agent.report(&mut self.logger)?;
        self.logger.flush();
        self.progress.steps = Some(self.agent.steps());
        folder.ensure_in_place()?;
        let mut writer = self.writer()?;
        writer.part("progress", 1)?.value(&self.progress)?;
        writer.part("logger", 1)?.value(&self.logger)?;
        self.agent.save(&mut writer)?;
        writer
            .save(folder.path().join(STATE_FILE))
            .map_err(|error| self.blame_divergence(error))?;
        let mark = folder.path().join(SAVED_MARK);
        Ok(if mark.exists() { Ok(()) } else { stoke_ckpt::write_atomic(mark, "") }?)
    }

    fn finish(self, folder: &RunFolder, audience: &mut Audience) -> Result<Outcome> {
        let (run, steps) = (&self.settings.run, self.agent.steps());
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
        if let Some(operations) = summary["device"].as_str().and_then(stoke_backend::tf32_use) {
            summary["tf32"] = operations.into();
        }
        match self.agent.compile_status() {
            Some(Status::Compiled) => summary["compiled"] = true.into(),
            Some(Status::Eager(reason)) => {
                summary["compiled"] = false.into();
                summary["eager_reason"] = reason.to_string().into();
            }
            _ => {}
        }

        // The training envs go first, for some simulators can exist only once.
        let policy = self.agent.policy().acting(self.settings.compiles());
        let statistics = self.agent.collector().envs().normalization().cloned();
        let cast = self.agent.cast().cloned();
        drop(self.agent);
        let evaluator = Evaluator {
            settings: &self.settings,
            spaces: &self.spaces,
            statistics: statistics.as_ref(),
            device: &self.device,
            cast: cast.as_ref(),
        };
        let Some(evaluation) = audience.evaluate(evaluator, &policy)? else {
            return Ok(audience.stopped(steps));
        };
        folder.ensure_in_place()?;
        for (key, value) in json::to_value(&evaluation)?.as_object().into_iter().flatten() {
            summary[key] = value.clone();
        }
        stoke_ckpt::write_atomic(
            folder.path().join(SUMMARY_FILE),
            json::to_string_pretty(&summary)? + "\n",
        )?;
        let curves = plot::Curves::read(folder.path().join("metrics.jsonl"));
        if let Err(error) =
            curves.and_then(|curves| plot::save_all(folder.path().join("plots"), curves.plots()))
        {
            tracing::warn!("the run has no plots: {error:#}");
        }
        folder.mark_over()?;
        Ok(Outcome::Finished(evaluation))
    }
}

fn name_of(run: &Path) -> String {
    std::path::absolute(run)
        .ok()
        .and_then(|run| Some(run.file_name()?.to_string_lossy().into()))
        .unwrap_or_default()
}
