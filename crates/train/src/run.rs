//! From settings or a folder to a run that is ready to go.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use stoke_ckpt::Checkpoint;
use stoke_dist::World;
use stoke_run::config::Layers;
use stoke_run::{RunFolder, Shutdown};

use crate::catalog::Catalog;
use crate::error::{Error, ErrorKind, Result, bad_input, failed};
use crate::ranks;
use crate::settings::Settings;
use crate::training::{Event, Outcome, STATE_FILE, Training};

/// A run that is ready to [`train`](Self::train). On several ranks, only rank 0 makes one, and the others
/// [`follow`](crate::follow).
pub struct Run {
    training: Training,
    home: Home,
}

enum Home {
    /// It is not created yet.
    New(PathBuf),
    /// With the checkpoint that the run goes on from.
    Resumed(RunFolder, Option<PathBuf>),
}

impl Run {
    /// A run at its first step, with its envs and its agent. Nothing is written yet.
    ///
    /// # Errors
    ///
    /// If the device, the envs or the agent cannot be made, or `init_from` does not fit.
    pub fn new(settings: Settings, folder: impl Into<PathBuf>, world: &World) -> Result<Self> {
        let settings = settings.for_new_run(world.size()).map_err(bad_input)?;
        let mut training = Training::new(settings, world).map_err(bad_input)?;
        training.load_initial_weights().map_err(bad_input)?;
        Ok(Self { training, home: Home::New(folder.into()) })
    }

    /// The run in `folder` at its last checkpoint, or at its start if it has none. Its settings are those of its
    /// `config.yaml`, with `changes` laid over them.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Over`] if it is complete and gets no more steps. Else, if the folder holds no run, is in use or
    /// has no whole checkpoint. The run is unchanged then.
    pub fn resume(
        catalog: &Catalog,
        folder: impl AsRef<Path>,
        changes: &Layers,
        world: &World,
    ) -> Result<Self> {
        let folder = RunFolder::open(folder).map_err(bad_input)?;
        let mut layers = Layers::new();
        let recorded = catalog.settings(layers.file(folder.config_path()).map_err(bad_input)?)?;
        let settings = catalog.settings(layers.extend(changes))?;
        if settings.steps() <= recorded.steps()
            && let Err(over) = folder.ensure_not_over()
        {
            ranks::dismiss(world).map_err(failed)?;
            let advice =
                format!("To train for longer, pass --steps with more than {}.", recorded.steps());
            return Err(Error::new(ErrorKind::Over, anyhow!("{over}\n{advice}")));
        }
        let (then, now) = (settings.run.ranks, world.size());
        if then != now {
            return Err(bad_input(anyhow!(
                "the run has `ranks: {then}`, and can go on only with as many, not with {now}"
            )));
        }

        let yaml = settings.to_yaml()?;
        let mut training = Training::new(settings, world).map_err(bad_input)?;
        let checkpoint =
            Checkpoint::open_if_present(folder.path().join(STATE_FILE)).map_err(failed)?;
        match &checkpoint {
            Some(checkpoint) => {
                training.restore(checkpoint).context("cannot resume").map_err(failed)?
            }
            None => training.load_initial_weights().map_err(bad_input)?,
        }
        folder.unmark_over().map_err(failed)?;
        // Only if it changes, so that a user's comments in it last.
        if yaml != recorded.to_yaml()? {
            folder.set_config(&yaml).map_err(failed)?;
        }
        Ok(Self {
            training,
            home: Home::Resumed(folder, checkpoint.map(|it| it.path().to_owned())),
        })
    }

    /// The settings.
    pub fn settings(&self) -> &Settings {
        &self.training.settings
    }

    /// Trains until the run is over, or until `shutdown` is requested and the state is saved.
    ///
    /// # Errors
    ///
    /// If a new run's folder holds one already, or the agent, an env or the disk fails. The last checkpoint stays.
    pub fn train(self, shutdown: &Shutdown, mut watch: impl FnMut(Event)) -> Result<Outcome> {
        let Self { training, home } = self;
        let (folder, checkpoint) = match home {
            Home::New(path) => {
                (RunFolder::create(path, &training.settings.to_yaml()?).map_err(bad_input)?, None)
            }
            Home::Resumed(folder, checkpoint) => (folder, checkpoint),
        };
        ranks::start(&training.world, &training.settings, checkpoint).map_err(failed)?;
        training.run(&folder, shutdown, &mut watch).map_err(failed)
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("settings", self.settings()).finish_non_exhaustive()
    }
}
