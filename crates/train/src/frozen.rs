//! A policy that no longer changes, with all that playing it needs.

use std::path::Path;

use anyhow::{Result, anyhow};
use burn::tensor::Device;
use stoke_ckpt::{Checkpoint, Writer};
use stoke_envs::Normalization;
use stoke_rollout::{ActionChoice, Player};
use stoke_spaces::{Batch, Space};

use crate::catalog::Catalog;
use crate::error::bad_input;
use crate::network::Network;
use crate::placement;
use crate::run_files::{POLICY, file_or_state, saved_settings};
use crate::settings::Settings;
use crate::spaces::{self, Spaces};
use crate::statistics;

pub(crate) struct Frozen {
    pub(crate) settings: Settings,
    pub(crate) device: Device,
    pub(crate) spaces: Spaces,
    pub(crate) statistics: Option<Normalization>,
    /// The observations as the network sees them.
    pub(crate) seen: Space,
    player: Player<Box<dyn Network>>,
}

/// The checkpoint at `path`, or the last one of the run there.
pub(crate) fn open(path: &Path) -> Result<Checkpoint> {
    let file = file_or_state(path);
    let missing = || bad_input(anyhow!("there is no checkpoint at {}", file.display())).into();
    Checkpoint::open_if_present(&file)?.ok_or_else(missing)
}

/// Adds what playing a policy needs besides its weights. `yaml` is the settings.
pub(crate) fn describe(
    writer: &mut Writer,
    yaml: &str,
    spaces: &Spaces,
    statistics: Option<&Normalization>,
) -> Result<()> {
    writer.part("config", 1)?.value(&yaml)?;
    writer.part(spaces::PART, 1)?.value(spaces)?;
    if let Some(statistics) = statistics {
        writer.part(statistics::PART, 1)?.value(statistics)?;
    }
    Ok(())
}

impl Frozen {
    pub(crate) fn new(
        network: &dyn Network,
        settings: &Settings,
        spaces: &Spaces,
        statistics: Option<&Normalization>,
        device: &Device,
    ) -> Result<Self> {
        let raw = &spaces.observations;
        let seen = statistics.map_or_else(|| Ok(raw.clone()), |it| it.space(raw))?;
        Ok(Self {
            player: Player::new(network.copy(), &seen, &spaces.actions, device),
            settings: settings.clone(),
            device: device.clone(),
            spaces: spaces.clone(),
            statistics: statistics.cloned(),
            seen,
        })
    }

    /// Loads a checkpoint's policy. Without a `device`, it lives on its run's if this machine has that, and else on the best one here.
    pub(crate) fn load(
        catalog: &Catalog,
        checkpoint: &Checkpoint,
        device: Option<Device>,
    ) -> Result<Self> {
        let name = checkpoint.path().display().to_string();
        let settings = catalog.stored_settings(&saved_settings(checkpoint, &name)?)?;
        let statistics = statistics::of_checkpoint(checkpoint)?;

        let spaces = if checkpoint.has_part(spaces::PART) {
            checkpoint.part(spaces::PART, 1)?.value()?
        } else {
            let mut envs = settings.envs().for_evaluation(1, false)?;
            envs.reset(settings.seed())?;
            Spaces::of(&*envs).with_mask_of(&*envs)
        };
        let of_run = || {
            let (name, _) = placement::choose(&settings, std::slice::from_ref(&spaces));
            stoke_backend::device(name).or_else(|_| stoke_backend::auto_device())
        };
        let device = device.map_or_else(of_run, Ok).map_err(bad_input)?;
        // As in training, the network is made for the raw observations.
        let network = settings.recipe.load(&spaces, &device, checkpoint)?;
        Self::new(&*network, &settings, &spaces, statistics.as_ref(), &device)
    }

    pub(crate) fn copy(&self) -> Result<Self> {
        let Self { settings, spaces, statistics, device, .. } = self;
        Self::new(self.network(), settings, spaces, statistics.as_ref(), device)
    }

    /// What [`load`](Self::load) reads.
    pub(crate) fn writer<'a>(&self) -> Result<Writer<'a>> {
        let mut writer = Writer::new();
        describe(&mut writer, &self.settings.to_yaml()?, &self.spaces, self.statistics.as_ref())?;
        self.network().save(writer.part(POLICY, 1)?)?;
        Ok(writer)
    }

    pub(crate) fn network(&self) -> &dyn Network {
        &**self.player.policy()
    }

    /// Observations as the network sees them.
    pub(crate) fn normalized(&self, raw: Batch) -> Result<Batch> {
        let Some(statistics) = &self.statistics else { return Ok(raw) };
        let mut seen = Batch::zeros(&self.seen, raw.len());
        statistics.apply(&raw, &mut seen)?;
        Ok(seen)
    }

    /// [`Player::act_on`], for raw observations.
    pub(crate) fn act_on(
        &self,
        raw: Batch,
        masks: &[bool],
        memory: &mut [Vec<f32>],
        choice: ActionChoice,
    ) -> Result<Batch> {
        Ok(self.player.act_on(&self.normalized(raw)?, masks, memory, choice)?)
    }
}
