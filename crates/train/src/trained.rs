//! A policy from a run.

use std::fmt;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Context, anyhow};
use burn::tensor::Device;
use stoke_ckpt::Checkpoint;
use stoke_envs::{Normalization, Observation};
use stoke_rollout::{ActionChoice, Player};
use stoke_spaces::{Batch, Sample};

use crate::catalog::Catalog;
use crate::envs::as_trained;
use crate::error::{Result, bad_input, failed};
use crate::evaluation::{Evaluation, Evaluator};
use crate::network::Network;
use crate::run_files::{file_or_state, saved_settings};
use crate::run_settings::RunSettings;
use crate::settings::Settings;
use crate::{export, statistics, video};

/// A run's policy with its settings and its normalisation. It acts on raw observations.
pub struct TrainedPolicy {
    settings: Settings,
    device: Device,
    statistics: Option<Normalization>,
    player: Player<Box<dyn Network>>,
    /// One observation as the env gives it, and as the policy sees it.
    rows: [Batch; 2],
}

impl TrainedPolicy {
    /// From a run folder or one of its checkpoints. It lives on the run's device if this machine has that, and else
    /// on the best one here. One env is made for a moment, for its spaces.
    ///
    /// # Errors
    ///
    /// If there is no whole checkpoint, or `catalog` lacks its algorithm or env.
    pub fn load(catalog: &Catalog, path: impl AsRef<Path>) -> Result<Self> {
        Self::open(catalog, path.as_ref(), None).map_err(failed)
    }

    /// [`load`](Self::load) onto this device.
    ///
    /// # Errors
    ///
    /// As that.
    pub fn load_on(catalog: &Catalog, path: impl AsRef<Path>, device: &Device) -> Result<Self> {
        Self::open(catalog, path.as_ref(), Some(device.clone())).map_err(failed)
    }

    fn open(catalog: &Catalog, path: &Path, device: Option<Device>) -> anyhow::Result<Self> {
        let file = file_or_state(path);
        let (name, checkpoint) = (file.display().to_string(), Checkpoint::open_if_present(&file)?);
        let checkpoint =
            checkpoint.ok_or_else(|| bad_input(anyhow!("there is no checkpoint at {name}")))?;
        let settings = catalog.stored_settings(&saved_settings(&checkpoint, &name)?)?;
        let device = device.or_else(|| stoke_backend::device(&settings.run.device).ok());
        let device = device.map_or_else(stoke_backend::auto_device, Ok).map_err(bad_input)?;
        let statistics = statistics::of_checkpoint(&checkpoint)?;

        let envs = settings.envs().for_evaluation(1, false)?;
        let raw = Batch::zeros(envs.observation_space(), 1);
        // As in training, the network is made for the raw observations.
        let policy = settings.recipe.load(&*envs, &device, &checkpoint)?;
        let envs = as_trained(envs, statistics.as_ref())?;
        let player = Player::new(policy, envs.observation_space(), envs.action_space(), &device);
        let rows = [raw, Batch::zeros(envs.observation_space(), 1)];
        Ok(Self { settings, device, statistics, player, rows })
    }

    /// Those of its run.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Replaces the run's `eval_sample`: whether [`evaluate`](Self::evaluate) draws its actions.
    pub fn set_eval_sample(&mut self, sample: bool) {
        self.settings.run.eval_sample = sample;
    }

    /// Replaces the run's `eval_epsilon`: how likely [`evaluate`](Self::evaluate) is to take a random action.
    pub fn set_eval_epsilon(&mut self, epsilon: f64) {
        self.settings.run.eval_epsilon = epsilon;
    }

    /// The likeliest action that the observation's mask allows, as the env takes it.
    ///
    /// # Errors
    ///
    /// If the observation is of another space.
    pub fn act(&mut self, observation: &Observation) -> Result<Sample> {
        let [raw, seen] = &mut self.rows;
        raw.write_row(0, observation.sample())
            .context("the observation does not fit the run's env")
            .map_err(bad_input)?;
        match &self.statistics {
            Some(statistics) => statistics.apply(raw, seen).map_err(failed)?,
            None => seen.clone_from(raw),
        }
        let seen = seen.to_sample(0).map_err(failed)?;
        self.player.act(&seen, observation.action_mask(), ActionChoice::Mode).map_err(failed)
    }

    /// Makes a recurrent policy forget the last episode.
    pub fn start_episode(&mut self) {
        self.player.start_episode();
    }

    /// With the run's [`eval_episodes`](Settings::eval_episodes), this repeats its final evaluation. After each step, `watch`
    /// sees how many episodes are done.
    ///
    /// # Errors
    ///
    /// If `episodes` is not from 1 to a million, or an env fails.
    pub fn evaluate(&self, episodes: usize, mut watch: impl FnMut(usize)) -> Result<Evaluation> {
        RunSettings { eval_episodes: episodes, ..self.settings.run.clone() }
            .check()
            .map_err(bad_input)?;
        let go_on = |done| {
            watch(done);
            ControlFlow::Continue(())
        };
        let evaluation =
            self.evaluator().evaluate(self.player.policy(), episodes, go_on).map_err(failed)?;
        Ok(evaluation.expect("nothing breaks it off"))
    }

    /// Writes one episode as an animated GIF, of at most 10,000 frames.
    ///
    /// # Errors
    ///
    /// If the env does not render, or the file cannot be written.
    pub fn record_video(&self, file: impl AsRef<Path>) -> Result<()> {
        let collector = self.evaluator().collector(1, true).map_err(failed)?;
        video::record(self.player.policy(), collector, file.as_ref()).map_err(failed)
    }

    /// Writes `FILE.onnx`, which goes from raw observations to the env's actions and needs the feature `onnx`, or
    /// `FILE.safetensors`, which has the weights and the statistics in PyTorch's layout.
    ///
    /// # Errors
    ///
    /// If the name ends otherwise or is a checkpoint's, the policy does not compile, or the file cannot be written.
    pub fn export(&self, file: impl AsRef<Path>) -> Result<()> {
        export::write(&**self.player.policy(), self.evaluator(), file.as_ref()).map_err(failed)
    }

    fn evaluator(&self) -> Evaluator<'_> {
        Evaluator {
            settings: &self.settings,
            statistics: self.statistics.as_ref(),
            device: &self.device,
        }
    }
}

impl fmt::Debug for TrainedPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TrainedPolicy").field("settings", &self.settings).finish_non_exhaustive()
    }
}
