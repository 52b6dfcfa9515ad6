//! One run for each seed.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Map;
use stoke_run::config::Layers;

use super::folder::Folder;
use super::pool::{Jobs, Pool};
use super::score;
use crate::error::{Error, Result, bad_input, failed};
use crate::settings::Settings;

/// Runs that differ only in their seed, in a folder that is locked while this lives.
#[derive(Debug)]
pub struct SeedRuns {
    settings: Settings,
    folder: Folder,
}

impl SeedRuns {
    /// Starts them in `folder`, or goes on with them there.
    ///
    /// # Errors
    ///
    /// If the env cannot be made, or the folder is in use or holds runs with other settings.
    pub fn open(settings: Settings, folder: impl Into<PathBuf>) -> Result<Self> {
        let open = |settings: Settings| -> anyhow::Result<Self> {
            let settings = settings.for_new_run(1)?;
            settings.envs().for_training(1)?;
            let mut plan =
                Layers::new().text("the settings", &settings.to_yaml()?)?.load(&Map::new())?;
            // More seeds can be added later, and the threads change no result.
            plan.retain(|key, _| key != "seed" && key != "threads");
            Ok(Self { settings, folder: Folder::open(folder.into(), plan.into())? })
        };
        open(settings).map_err(bad_input)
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
        let (mut pool, folder) = (Pool::new(jobs, seeds.len() as u64), &self.folder);
        let (mut waiting, mut finished) = (seeds.iter(), BTreeSet::new());
        loop {
            while pool.has_room()
                && let Some(&seed) = waiting.next()
            {
                self.settings.run.seed = seed;
                pool.add(seed, folder.seed(seed), &self.settings).map_err(failed)?;
            }
            let Some((seed, outcome)) = pool.wait() else { break };
            let score = outcome
                .and_then(|()| score::read(&folder.seed(seed), "eval_return_mean"))
                .map_err(failed);
            watch(seed, score.as_ref().copied());
            finished.extend(score.is_ok().then_some(seed));
        }
        Ok((!jobs.shutdown.is_requested())
            .then(|| finished.into_iter().map(|seed| folder.seed(seed)).collect()))
    }
}
