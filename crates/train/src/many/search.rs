//! One run for each trial of a sweep.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use stoke_ckpt::write_atomic;
use stoke_config::Layers;
use stoke_sweep::{Goal, Sweep, SweepConfig, Trial};

use super::folder::{self, Folder};
use super::pool::{Jobs, Pool};
use super::ranking::Ranking;
use super::score::{self, NoMetric};
use super::trial::Base;
use crate::catalog::Catalog;
use crate::changes::Change;
use crate::error::{Error, Result, bad_input, failed};

const DEFAULT_METRIC: (&str, Goal) = ("eval_return_mean", Goal::Maximize);

/// A search for good settings, whose trials are runs.
#[derive(Debug)]
pub struct Search {
    base: Base,
    config: SweepConfig,
    path: PathBuf,
}

impl Search {
    /// A search in `folder`, which is not written to yet. Each trial's parameters are laid over `shared`. One of the
    /// two names the `algo` and the `env`. The `seed` of `shared` is that of the search too, and is 0 if it has none.
    /// A folder keeps the presets that it began with.
    ///
    /// # Errors
    ///
    /// If a parameter is no setting, or none of the first trials could run.
    pub fn new(
        catalog: &Catalog,
        config: SweepConfig,
        shared: &Layers,
        folder: impl Into<PathBuf>,
    ) -> Result<Self> {
        let path = folder.into();
        let base = folder::stored_defaults(&path)
            .and_then(|defaults| Base::new(catalog, defaults, shared, &config))
            .map_err(bad_input)?;
        base.check(&config).map_err(bad_input)?;
        Ok(Self { base, config, path })
    }

    /// A key of `summary.json` or a logged metric, and which end of it is best.
    pub fn metric(&self) -> (&str, Goal) {
        self.config.metric().map_or(DEFAULT_METRIC, |name| (name, self.config.goal()))
    }

    /// Runs up to `count` trials, or goes on with them, and shows `watch` each one's number and
    /// score. It ends by writing `results.jsonl` and `best/config.yaml`. `None` means that it was stopped before.
    ///
    /// # Errors
    ///
    /// If the folder holds something else or is in use, or cannot be written, or the first trial to finish lacks the
    /// metric. A trial that fails is no error.
    pub fn train(
        &self,
        count: u64,
        jobs: &Jobs,
        mut watch: impl FnMut(u64, Result<f64, &Error>),
    ) -> Result<Option<Ranking>> {
        let folder = self.open().map_err(bad_input)?;
        let results = self.trials(&folder, count, jobs, &mut watch).map_err(failed)?;
        let ranking =
            (!jobs.shutdown.is_requested()).then(|| Ranking::new(results, self.metric().1));
        ranking
            .iter()
            .try_for_each(|ranking| self.write(folder.path()?, ranking))
            .map_err(failed)?;
        Ok(ranking)
    }

    /// The number of trials is no part of the plan, so that a sweep can be extended. The metric may
    /// change too, since finished trials are scored again.
    fn open(&self) -> anyhow::Result<Folder> {
        let mut file: Map<_, _> = serde_json::from_value(serde_json::to_value(&self.config)?)?;
        file.remove("run_cap");
        let mut plan = self.base.shared.load(&Map::new())?;
        for key in ["algo", "env"] {
            plan.entry(key).or_insert(Value::Null);
        }
        plan.insert("sweep".into(), file.into());
        let is_harmless = |change: &Change| change.path.starts_with("sweep.metric");
        Folder::open(self.path.clone(), plan.into(), &self.base.defaults, &is_harmless)
    }

    fn trials(
        &self,
        folder: &Folder,
        count: u64,
        jobs: &Jobs,
        watch: &mut dyn FnMut(u64, Result<f64, &Error>),
    ) -> anyhow::Result<Vec<(Trial, Result<f64>)>> {
        let (mut sweep, mut pool) = (self.config.init(self.base.seed), Pool::new(jobs, count));
        let (mut numbers, mut results) = (0..count, Vec::new());
        loop {
            let (trial, outcome) = if pool.has_room()
                && let Some(number) = numbers.next()
            {
                let Some(trial) = next_trial(&mut sweep, &folder.trial(number)?)? else {
                    numbers = count..count;
                    continue;
                };
                match self.base.settings(&trial) {
                    Ok(settings) => {
                        pool.add(trial, folder.trial(number)?, &settings)?;
                        continue;
                    }
                    Err(error) => (trial, Err(error)),
                }
            } else {
                let Some(ended) = pool.wait() else { return Ok(results) };
                ended
            };
            let run = folder.trial(trial.number())?;
            let score = match outcome.and_then(|()| score::read(&run, self.metric().0)) {
                Err(error) if error.is::<NoMetric>() && self.would_all_lack_it(&results) => {
                    return Err(error);
                }
                score => score.map_err(failed),
            };
            watch(trial.number(), score.as_ref().copied());
            score::note_failure(&run, &score)?;
            sweep.tell(&trial, *score.as_ref().unwrap_or(&f64::NAN))?;
            results.push((trial, score));
        }
    }

    /// After a trial that lacks the metric. Algorithms have metrics of their own, and a short trial may see no episode end.
    fn would_all_lack_it(&self, results: &[(Trial, Result<f64>)]) -> bool {
        let is_of_episodes =
            ["charts/episodic_return", "charts/episodic_length"].contains(&self.metric().0);
        self.base.has_one_algorithm()
            && !is_of_episodes
            && results.iter().all(|(_, score)| score.is_err())
    }

    fn write(&self, folder: &Path, ranking: &Ranking) -> anyhow::Result<()> {
        write_atomic(folder.join("results.jsonl"), ranking.json_lines()?)?;
        if let Some(best) = ranking.best() {
            write_atomic(folder.join("best/config.yaml"), self.base.settings(best)?.to_yaml()?)?;
        }
        Ok(())
    }
}

/// A trial that was started before stays as it was: `bayes` might now choose another.
fn next_trial(sweep: &mut Sweep, run: &Path) -> anyhow::Result<Option<Trial>> {
    let file = run.join(folder::TRIAL_FILE);
    let (saved, fresh) = (folder::read_json::<Trial>(&file)?, sweep.ask());
    if let (None, Some(fresh)) = (&saved, &fresh) {
        folder::write_json(&file, fresh)?;
    }
    Ok(saved.or(fresh))
}
