//! The loop around an agent, and what it saves.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::{Error, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use stoke_ckpt::{Checkpoint, Versions, Writer, json};
use stoke_compile::Status;
use stoke_dist::World;
use stoke_log::{JsonLines, Logger, TensorBoard, Wandb, WandbConfig, plot};
use stoke_rollout::Interval;
use stoke_run::RunFolder;

use crate::algorithm::Learner;
use crate::best::Best;
use crate::classes::log_prefix;
use crate::episodes::EpisodeLog;
use crate::evaluation::Evaluator;
use crate::frozen;
use crate::hooks::{Event, Hooks, Outcome};
use crate::infos::Infos;
use crate::placement::Placement;
use crate::ranks::{self, Wishes};
use crate::run_files::{self, CHECKPOINTS, SAVED_MARK, STATE_FILE, SUMMARY_FILE};
use crate::saving::Saving;
use crate::scores::Evaluation;
use crate::settings::Settings;
use crate::spaces::{self, Spaces};
use crate::stopping::{Cause, Stopping};

pub(crate) struct Training {
    pub(crate) settings: Settings,
    /// The settings as every checkpoint holds them.
    pub(crate) yaml: String,
    pub(crate) world: World,
    spaces: Spaces,
    agent: Box<dyn Learner>,
    logger: Logger,
    progress: Progress,
    best: Best,
    saving: Saving,
    /// The device. It is the last field, so that it outlives the tensors.
    placement: Placement,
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
    /// The infos of each class, where several learn.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    class_infos: BTreeMap<String, Infos>,
    #[serde(default)]
    stopping: Stopping,
    /// Whether the last update was compiled. A run that is resumed at its last step makes none of its own.
    #[serde(default)]
    compiled: Option<bool>,
    #[serde(default)]
    eager_reason: Option<String>,
}

impl Training {
    /// A run at its first step. Nothing is written.
    pub(crate) fn new(settings: Settings, world: &World) -> Result<Self> {
        let (agent, placement, spaces) = settings.start(world)?;
        let planned_steps = settings.steps();
        let progress = Progress { planned_steps, ..Progress::default() };
        let (world, logger) = (world.clone(), Logger::new());
        let training = Self {
            yaml: settings.to_yaml()?,
            settings,
            world,
            placement,
            spaces,
            agent,
            logger,
            progress,
            best: Best::default(),
            saving: Saving::default(),
        };
        ensure!(
            !(training.labels_classes() && training.settings.run.may_stop_early()),
            "`stop_at_return` and `stop_patience` need one return to go by, and several classes learn"
        );
        Ok(training)
    }

    pub(crate) fn load_initial_weights(&mut self) -> Result<()> {
        self.agent.begin(self.settings.run.init_from.as_deref())?;
        self.evaluator().check_envs()
    }

    fn evaluator(&self) -> Evaluator<'_> {
        let Self { settings, spaces, placement: Placement { device, .. }, agent, .. } = self;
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

    /// Lets a run that has ended early go on.
    pub(crate) fn take_back_early_end(&mut self) {
        self.progress.stopping.take_back();
    }

    pub(crate) fn steps(&self) -> u64 {
        self.agent.steps()
    }

    /// Trains until the run is over, or a signal stops it. The caller's lock on `folder` outlasts the last save.
    pub(crate) fn run(mut self, folder: &RunFolder, hooks: &mut Hooks) -> Result<Outcome> {
        let (device, device_reason) = (&self.placement.device, self.placement.reason.as_deref());
        (hooks.watch)(Event::Started { steps: self.agent.steps(), device, device_reason });
        let (mut clock, mut saved_at) = (Instant::now(), Instant::now());
        let mut episodes = self.open_logs(folder.path())?;
        self.best = Best::read(folder.path());
        loop {
            let has_stepped = self.progress.unlogged_from.is_some();
            let ends_epoch = has_stepped && self.log_step(folder, hooks)?;
            self.progress.train_seconds +=
                std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64();
            let is_due =
                saved_at.elapsed().as_secs_f64() >= self.settings.run.checkpoint_every_seconds;
            let signal = ranks::stop_code(hooks.shutdown).filter(|_| has_stepped);
            let wishes = Wishes {
                saves: ends_epoch || (is_due && has_stepped),
                stop: signal.or(hooks.failure.as_ref().map(|_| 1)),
                ends: self.progress.stopping.cause.is_some(),
                calls: std::mem::take(&mut hooks.calls),
            };
            let Wishes { saves, stop, .. } = ranks::agree(&self.world, wishes)?;
            if saves {
                self.save_state(folder, &mut episodes)?;
                saved_at = Instant::now();
            }
            self.saving.check()?;
            if let Some(exit_code) = stop {
                self.saving.wait()?;
                let stopped = Outcome::Stopped { steps: self.agent.steps(), exit_code };
                return hooks.failure.take().map_or(Ok(stopped), Err);
            }
            if self.is_finished() {
                break;
            }
            self.advance(&mut episodes)?;
        }
        self.saving.wait()?;
        self.logger.flush();
        self.progress.train_seconds += clock.elapsed().as_secs_f64();
        self.finish(folder, hooks)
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
        let ended = self.agent.advance(&mut self.logger)?;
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
    fn log_step(&mut self, folder: &RunFolder, hooks: &mut Hooks) -> Result<bool> {
        let (run, steps, finished) = (&self.settings.run, self.agent.steps(), self.is_finished());
        let before = self.progress.unlogged_from.unwrap_or(steps);
        let passed =
            |every| Interval::new(every).is_some_and(|every| every.times_due(before..steps) > 0);

        let evaluated = run.eval_every.is_some_and(passed);
        if evaluated {
            let policy = self.agent.policy().acting(self.settings.compiles());
            let Some(evaluation) = hooks.evaluate(self.evaluator(), &policy)? else {
                return Ok(false);
            };
            let labels_all = self.labels_classes();
            evaluation.log(&mut self.logger, labels_all);
            if self.keeps_best() && self.best.is_beaten_by(&evaluation) {
                folder.ensure_in_place()?;
                self.best.replace(folder.path(), self.policy_writer()?, steps, &evaluation)?;
            }
            self.progress.stopping.judge(evaluation.mean, run);
        }
        self.progress.unlogged_from = None;
        let planned = u128::from(self.progress.planned_steps.max(1));
        let share = |steps: u64| u128::from(steps) * u128::from(run.run_epochs) / planned;
        let completes_share = share(steps) > share(before);
        let has_row = passed(run.log_every) || evaluated || finished;
        if has_row && hooks.has_callback() {
            // A callback may read the last checkpoint.
            self.saving.wait()?;
        }
        if has_row || completes_share {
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
            let epoch = self.progress.epochs + 1;
            if hooks.visit(&mut self.logger, &mut *self.agent, epoch) {
                self.progress.stopping.cause.get_or_insert(Cause::Callback);
            }
            self.logger.step(steps, epoch)
        });
        (hooks.watch)(Event::Advanced { steps, row: row.as_ref() });

        let ends_epoch = completes_share || self.is_finished();
        if ends_epoch {
            self.progress.epochs += 1;
            // Before the state, so that no checkpoint counts an epoch whose version a kill has lost.
            self.stage_version(folder)?;
        }
        Ok(ends_epoch)
    }

    fn is_finished(&self) -> bool {
        self.settings.is_finished(&*self.agent) || self.progress.stopping.cause.is_some()
    }

    /// Where several classes learn, one's return falls as the others gain, so none is the best.
    fn keeps_best(&self) -> bool {
        self.settings.run.eval_every.is_some() && !self.labels_classes()
    }

    /// A checkpoint with what playing the policy needs besides its weights.
    fn writer<'a>(&self) -> Result<Writer<'a>> {
        let mut writer = Writer::new().finite_only();
        let statistics = self.agent.collector().envs().normalization();
        frozen::describe(&mut writer, &self.yaml, &self.spaces, statistics)?;
        Ok(writer)
    }

    /// A checkpoint from which the policy can be played.
    fn policy_writer<'a>(&self) -> Result<Writer<'a>> {
        let mut writer = self.writer()?;
        self.agent.save_policy(&mut writer).map(|()| writer)
    }

    fn blame_divergence(&self, error: stoke_ckpt::Error) -> Error {
        match error {
            stoke_ckpt::Error::NotFinite { .. } => Error::new(error)
                .context(format!("training diverged at step {}", self.agent.steps())),
            other => other.into(),
        }
    }

    /// Writes the epoch's version, which is committed with the next state.
    fn stage_version(&mut self, folder: &RunFolder) -> Result<()> {
        self.saving.wait()?;
        folder.ensure_in_place()?;
        let (checkpoints, name) = (folder.path().join(CHECKPOINTS), name_of(folder.path()));
        let (run, epoch) = (&self.settings.run, self.progress.epochs);
        let version = Versions::new(&checkpoints)
            .with_rotation(run.keep_versions_every, run.keep_versions)?
            .stage(epoch, self.policy_writer()?)
            .map_err(|error| self.blame_divergence(error))?;
        self.saving.plan(move || {
            version.commit()?;
            Ok(stoke_ckpt::save_import_info(checkpoints, epoch, &name)?)
        });
        Ok(())
    }

    /// Writes the state. It replaces the last one in the background, once the disk has the logs up to here.
    fn save_state(&mut self, folder: &RunFolder, episodes: &mut EpisodeLog) -> Result<()> {
        self.saving.wait()?;
        self.agent.report(&mut self.logger)?;
        let (sync_episodes, sync_rows) = (episodes.flush_later()?, self.logger.flush_later());
        self.progress.steps = Some(self.agent.steps());
        self.note_compile_status();
        folder.ensure_in_place()?;
        let mut writer = self.writer()?;
        writer.part("progress", 1)?.value(&self.progress)?;
        writer.part("logger", 1)?.value(&self.logger)?;
        self.agent.save(&mut writer)?;
        let state = (writer.stage(folder.path().join(STATE_FILE)))
            .map_err(|error| self.blame_divergence(error))?;
        let mark = folder.path().join(SAVED_MARK);
        self.saving.plan(move || {
            sync_episodes()?;
            sync_rows();
            state.commit()?;
            Ok(if mark.exists() { Ok(()) } else { stoke_ckpt::write_atomic(mark, "") }?)
        });
        self.saving.start()
    }

    fn note_compile_status(&mut self) {
        let reason = match self.agent.compile_status() {
            Some(Status::Compiled) => None,
            Some(Status::Eager(reason)) => Some(reason.to_string()),
            _ => return,
        };
        (self.progress.compiled, self.progress.eager_reason) = (Some(reason.is_none()), reason);
    }

    fn finish(mut self, folder: &RunFolder, hooks: &mut Hooks) -> Result<Outcome> {
        self.note_compile_status();
        let (run, steps) = (&self.settings.run, self.agent.steps());
        let mut summary = json!({
            "algo": run.algo, "env": run.env, "seed": run.seed,
            "device": stoke_backend::device_name(&self.placement.device),
            "steps": self.agent.steps(), "updates": self.agent.updates(),
            "train_seconds": self.progress.train_seconds,
            "weights_hash": self.agent.digest()?,
            "versions": {
                "stoke": env!("CARGO_PKG_VERSION"),
                "instruction_set": stoke_backend::instruction_set(&self.placement.device),
            },
        });
        for (package, version) in self.agent.collector().envs().versions() {
            summary["versions"][package] = version.into();
        }
        self.placement.describe(&mut summary);
        if let Some(cause) = self.progress.stopping.cause.filter(|_| steps < self.settings.steps())
        {
            summary["ended_by"] = json::to_value(&cause)?;
        }
        if let Some(compiled) = self.progress.compiled {
            summary["compiled"] = compiled.into();
        }
        if let Some(reason) = self.progress.eager_reason.take() {
            summary["eager_reason"] = reason.into();
        }

        // The training envs go first, for some simulators can exist only once.
        let policy = self.agent.policy().acting(self.settings.compiles());
        let statistics = self.agent.collector().envs().normalization().cloned();
        let cast = self.agent.cast().cloned();
        let candidate = self.keeps_best().then(|| self.policy_writer()).transpose()?;
        drop(self.agent);
        let evaluator = Evaluator {
            settings: &self.settings,
            spaces: &self.spaces,
            statistics: statistics.as_ref(),
            device: &self.placement.device,
            cast: cast.as_ref(),
        };
        let evaluation = match run.has_env() {
            true => hooks.evaluate(evaluator, &policy)?,
            false => Some(Evaluation::empty()),
        };
        let Some(evaluation) = evaluation else { return Ok(hooks.stopped(steps)) };
        folder.ensure_in_place()?;
        if let Some(policy) = candidate.filter(|_| self.best.is_beaten_by(&evaluation)) {
            self.best.replace(folder.path(), policy, steps, &evaluation)?;
        }
        let scores = [json::to_value(&evaluation)?, json::to_value(&self.best.0)?];
        for (key, value) in
            scores.iter().filter(|_| run.has_env()).filter_map(Value::as_object).flatten()
        {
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
