//! Makes a run that is ready to train, from settings or from a folder.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use stoke_ckpt::Checkpoint;
use stoke_config::Layers;
use stoke_dist::World;
use stoke_run::{RunFolder, Shutdown};

use crate::AgentResult;
use crate::callback::Visit;
use crate::catalog::Catalog;
use crate::changes::changes;
use crate::error::{Error, ErrorKind, Result, bad_input, failed};
use crate::hooks::{Event, Hooks, Outcome};
use crate::ranks;
use crate::run_files::{self, STATE_FILE};
use crate::settings::Settings;
use crate::training::Training;

/// A run that is ready to [`train`](Self::train). On several ranks, only rank 0 makes one, and the others
/// [`follow`](crate::follow).
pub struct Run {
    training: Training,
    home: Home,
}

enum Home {
    /// A folder that is not created yet.
    New(PathBuf),
    /// An existing folder, with the checkpoint that the run goes on from.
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
        training.settings.show_warnings();
        Ok(Self { training, home: Home::New(folder.into()) })
    }

    /// The run in `folder` at its last checkpoint, or at its start if it has none. Its settings are those of its
    /// `config.yaml`, with `overrides` laid over them.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Over`] if it is complete and gets no more steps. Else, if the folder holds no run, is in use or
    /// has no whole checkpoint, if its env names code that is not [trusted](Catalog::trust_stored_code), if `steps` was lowered below those taken, or if the agent does not restore all that it saved.
    /// The run is unchanged then.
    pub fn resume(
        catalog: &Catalog,
        folder: impl AsRef<Path>,
        overrides: &Layers,
        world: &World,
    ) -> Result<Self> {
        let folder = RunFolder::open(folder).map_err(bad_input)?;
        let mut layers = Layers::new();
        let recorded =
            catalog.stored_settings(layers.file(folder.config_path()).map_err(bad_input)?)?;
        let settings = catalog.stored_settings(layers.extend(overrides))?;
        // A run that has ended early goes on to any new total that it has not reached.
        let (total, last) = (settings.steps(), recorded.steps());
        let taken = run_files::early_end(&folder).unwrap_or(last);
        if (total == last || total <= taken)
            && let Err(over) = folder.ensure_not_over()
        {
            ranks::dismiss(world).map_err(failed)?;
            let other = if taken < last { format!(", but not {last}") } else { String::new() };
            let advice =
                format!("To train for longer, pass --steps with more than {taken}{other}.");
            return Err(Error::new(ErrorKind::Over, anyhow!("{over}\n{advice}")));
        }
        let (then, now) = (settings.run.ranks, world.size());
        if then != now {
            return Err(bad_input(anyhow!(
                "the run has `ranks: {then}`, and can go on only with as many, not with {now}"
            )));
        }

        let mut training = Training::new(settings, world).map_err(bad_input)?;
        let checkpoint =
            Checkpoint::open_if_present(folder.path().join(STATE_FILE)).map_err(failed)?;
        match &checkpoint {
            Some(checkpoint) => {
                let planned = restore(&mut training, checkpoint, catalog).map_err(failed)?;
                let taken = training.steps();
                // A last rollout may have gone past the plan.
                if total < taken.min(planned) {
                    return Err(bad_input(anyhow!(
                        "the run is at step {taken}, and `steps` is its total, so it cannot be {total}. To train for \
                         that many more, pass --steps {}",
                        taken + total
                    )));
                }
                if total != planned {
                    training.take_back_early_end();
                }
            }
            None => {
                run_files::ensure_never_saved(&folder).map_err(bad_input)?;
                training.load_initial_weights().map_err(bad_input)?;
            }
        }
        run_files::reopen(&folder).map_err(failed)?;
        // Only if it changes, so that a user's comments in it last.
        if training.yaml != recorded.to_yaml()? {
            folder.set_config(&training.yaml).map_err(failed)?;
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
    /// If a new run's folder holds one already or any of its files, or the agent, an env or the disk fails. The last checkpoint stays.
    pub fn train(self, shutdown: &Shutdown, mut watch: impl FnMut(Event)) -> Result<Outcome> {
        self.train_before(Hooks::new(shutdown, &mut watch, None))
    }

    /// [`train`](Self::train) with a callback, which sees each row of the log before it is written. It can add to the row,
    /// call the envs, and end the run.
    ///
    /// # Errors
    ///
    /// As that, and the callback's own, once the state is saved.
    pub fn train_with(
        self,
        shutdown: &Shutdown,
        mut watch: impl FnMut(Event),
        mut callback: impl FnMut(&mut Visit) -> AgentResult<()>,
    ) -> Result<Outcome> {
        self.train_before(Hooks::new(shutdown, &mut watch, Some(&mut callback)))
    }

    fn train_before(self, mut hooks: Hooks) -> Result<Outcome> {
        let Self { training, home } = self;
        let (folder, checkpoint) = match home {
            Home::New(path) => {
                run_files::ensure_nothing_to_lose(&path).map_err(bad_input)?;
                (RunFolder::create(path, &training.yaml).map_err(bad_input)?, None)
            }
            Home::Resumed(folder, checkpoint) => (folder, checkpoint),
        };
        ranks::start(&training.world, &training.settings, checkpoint).map_err(failed)?;
        training.run(&folder, &mut hooks).map_err(failed)
    }
}

/// The settings that no saved state depends on.
const FREE_TO_CHANGE: [&str; 6] =
    ["steps", "device", "threads", "lr", "stop_at_return", "stop_patience"];

/// Returns the steps that were planned at the checkpoint.
///
/// If the state does not fit, the error names the settings that have changed since it was saved.
fn restore(
    training: &mut Training,
    checkpoint: &Checkpoint,
    catalog: &Catalog,
) -> anyhow::Result<u64> {
    let saved = run_files::saved_settings(checkpoint, "the checkpoint's settings")?;
    let saved = catalog.resolve_stored(&saved)?.to_json();
    let planned = saved["steps"].as_u64().unwrap_or(u64::MAX);
    let now = training.settings.to_json();
    let mut changed = changes(&saved, &now);
    changed.retain(|change| !FREE_TO_CHANGE.contains(&&change.path[..]));
    training.restore(checkpoint).with_context(|| match &changed[..] {
        [] => "cannot resume".to_owned(),
        [only] => format!("cannot resume, since {only}, which cannot change within a run"),
        several => {
            let list: Vec<_> = several.iter().map(ToString::to_string).collect();
            format!(
                "cannot resume, since one of these cannot change within a run: {}",
                list.join(", ")
            )
        }
    })?;
    for change in changed.iter().filter(|it| it.path.starts_with("policy.") || it.path == "env") {
        tracing::warn!("{change}, which the saved weights were not trained for");
    }
    training.ensure_restored(checkpoint)?;
    Ok(planned)
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("settings", self.settings()).finish_non_exhaustive()
    }
}
