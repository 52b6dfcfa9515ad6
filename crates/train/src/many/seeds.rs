//! One run for each seed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde_json::{Map, Value};
use stoke_config::Layers;

use super::defaults::warn_of_kept;
use super::folder::{Folder, stored_defaults};
use super::pool::{Jobs, Pool};
use super::score;
use crate::catalog::Catalog;
use crate::changes::{Change, at};
use crate::error::{Error, Result, bad_input, failed};
use crate::settings::Settings;

/// Runs that differ only in their seed, in a folder that is locked while this lives.
#[derive(Debug)]
pub struct SeedRuns {
    settings: Settings,
    folder: Folder,
}

impl SeedRuns {
    /// Starts them in `folder` with the [settings](Catalog::settings) of `layers`, or goes on with them there.
    /// A folder keeps the preset that it began with.
    ///
    /// # Errors
    ///
    /// If the settings are wrong, the env cannot be made, or the folder is in use or holds runs with other settings.
    pub fn open(catalog: &Catalog, layers: &Layers, folder: impl Into<PathBuf>) -> Result<Self> {
        let open = |path: PathBuf| -> anyhow::Result<Self> {
            let mut defaults = stored_defaults(&path)?;
            if let (Some(algo), Some(env)) =
                (layers.get::<String>("algo")?, layers.get::<String>("env")?)
            {
                defaults.add_preset(catalog, &algo, &env);
            }
            let settings = defaults.resolve(catalog, layers)?;
            settings.envs().for_training(1)?;
            settings.warn_of_doubts();
            let unchanged = plan(&catalog.resolve(&defaults.beneath(layers)?)?)?;
            // A setting that a later release has added, at the value that leaves the runs as they were.
            let is_harmless = |change: &Change| {
                change.old.is_none() && change.new == at(&unchanged, &change.path)
            };
            let folder = Folder::open(path, plan(&settings)?, &defaults, &is_harmless)?;
            warn_of_kept(catalog, layers, &settings);
            Ok(Self { settings, folder })
        };
        open(folder.into()).map_err(bad_input)
    }

    /// Trains each seed to its end, shows `watch` its mean evaluation return, and gives the folders of those that
    /// did not fail. `None` means that it was stopped before.
    ///
    /// # Errors
    ///
    /// If a run's folder cannot be made.
    pub fn train(
        mut self,
        seeds: &BTreeSet<u64>,
        jobs: &Jobs,
        mut watch: impl FnMut(u64, Result<f64, &Error>),
    ) -> Result<Option<Vec<PathBuf>>> {
        let (mut pool, mut waiting, mut finished) =
            (Pool::new(jobs, seeds.len() as u64), seeds.iter(), BTreeMap::new());
        loop {
            while pool.has_room()
                && let Some(&seed) = waiting.next()
            {
                self.settings.run.seed = seed;
                self.folder
                    .seed(seed)
                    .and_then(|run| pool.add(seed, run, &self.settings))
                    .map_err(failed)?;
            }
            let Some((seed, outcome)) = pool.wait() else { break };
            let run = self.folder.seed(seed).map_err(failed)?;
            let score =
                outcome.and_then(|()| score::read(&run, "eval_return_mean")).map_err(failed);
            watch(seed, score.as_ref().copied());
            score::note_failure(&run, &score).map_err(failed)?;
            finished.extend(score.is_ok().then_some((seed, run)));
        }
        Ok((!jobs.shutdown.is_requested()).then(|| finished.into_values().collect()))
    }
}

/// More seeds can be added later, and the threads change no result.
fn plan(settings: &Settings) -> anyhow::Result<Value> {
    let mut plan = Layers::new().text("the settings", &settings.to_yaml()?)?.load(&Map::new())?;
    plan.retain(|key, _| key != "seed" && key != "threads");
    Ok(plan.into())
}
