//! One run for each trial of a sweep.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::{Map, Value};
use stoke_ckpt::write_atomic;
use stoke_config::Layers;
use stoke_sweep::{Goal, Sweep, SweepConfig, Trial};

use super::folder::{self, Folder};
use super::pool::Jobs;
use super::ranking::Ranking;
use super::schedule::{self, Runs};
use super::score::{self, NoMetric};
use super::trial::Base;
use crate::catalog::Catalog;
use crate::changes::Change;
use crate::error::{Error, Result, bad_input, failed};
use crate::settings::Settings;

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
    /// Processes that do this at the same time share the trials. Each `watch` sees its own, and each ranking has all.
    ///
    /// # Errors
    ///
    /// If the folder holds something else or cannot be written, or the first trial to finish lacks the
    /// metric. A trial that fails is no error.
    pub fn train(
        &self,
        count: u64,
        jobs: &Jobs,
        mut watch: impl FnMut(u64, Result<f64, &Error>),
    ) -> Result<Option<Ranking>> {
        let folder = self.open().map_err(bad_input)?;
        let mut trials = Trials {
            search: self,
            sweep: self.config.init(self.base.seed),
            numbers: 0..count,
            open: BTreeMap::new(),
            results: Vec::new(),
            watch: &mut watch,
        };
        schedule::run_all(&mut trials, count, &folder, jobs).map_err(failed)?;
        if jobs.shutdown.is_requested() {
            return Ok(None);
        }
        let ranking = Ranking::new(trials.results, self.metric().1);
        folder.write_in_turn(|folder| self.write(folder, &ranking)).map_err(failed)?;
        Ok(Some(ranking))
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

    fn write(&self, folder: &Path, ranking: &Ranking) -> anyhow::Result<()> {
        write_atomic(folder.join("results.jsonl"), ranking.json_lines()?)?;
        if let Some(best) = ranking.best() {
            write_atomic(folder.join("best/config.yaml"), self.base.settings(best)?.to_yaml()?)?;
        }
        Ok(())
    }
}

/// A search under way.
struct Trials<'a> {
    search: &'a Search,
    sweep: Sweep,
    numbers: Range<u64>,
    /// This process's choice for each trial that has not ended.
    open: BTreeMap<u64, Trial>,
    results: Vec<(Trial, Result<f64>)>,
    watch: &'a mut dyn FnMut(u64, Result<f64, &Error>),
}

impl Trials<'_> {
    /// Whether all trials would lack the metric, as one does. Algorithms have metrics of their own, and a short trial may see no episode end.
    fn would_all_lack_it(&self) -> bool {
        let is_of_episodes =
            ["charts/episodic_return", "charts/episodic_length"].contains(&self.search.metric().0);
        self.search.base.has_one_algorithm()
            && !is_of_episodes
            && self.results.iter().all(|(_, score)| score.is_err())
    }
}

impl Runs for Trials<'_> {
    fn name(number: u64) -> String {
        format!("{}{number:04}", folder::TRIAL)
    }

    fn next(&mut self, folder: &Path) -> anyhow::Result<Option<u64>> {
        let Some(number) = self.numbers.next() else { return Ok(None) };
        let trial = stored_trial(&folder.join(Self::name(number)))?.or(self.sweep.ask());
        Ok(trial.map(|trial| self.open.insert(number, trial)).map(|_| number))
    }

    /// A trial that any process has started stays as it was: `bayes` might now choose another.
    fn prepare(&mut self, number: u64, run: &Path) -> anyhow::Result<anyhow::Result<Settings>> {
        let stored = stored_trial(run)?;
        let trial = stored.as_ref().unwrap_or(&self.open[&number]);
        if stored.is_none() {
            folder::write_json(&run.join(folder::TRIAL_FILE), trial)?;
        }
        Ok(self.search.base.settings(trial))
    }

    fn score(
        &self,
        run: &Path,
        outcome: anyhow::Result<()>,
    ) -> anyhow::Result<anyhow::Result<f64>> {
        match outcome.and_then(|()| score::read(run, self.search.metric().0)) {
            Err(error) if error.is::<NoMetric>() && self.would_all_lack_it() => Err(error),
            score => Ok(score),
        }
    }

    fn record(
        &mut self,
        number: u64,
        run: &Path,
        score: Result<f64>,
        is_own: bool,
    ) -> anyhow::Result<()> {
        self.open.remove(&number);
        let trial = stored_trial(run)?
            .with_context(|| format!("{} has lost its {}", run.display(), folder::TRIAL_FILE))?;
        if is_own {
            (self.watch)(number, score.as_ref().copied());
        }
        self.sweep.tell(&trial, *score.as_ref().unwrap_or(&f64::NAN))?;
        self.results.push((trial, score));
        Ok(())
    }
}

fn stored_trial(run: &Path) -> anyhow::Result<Option<Trial>> {
    folder::read_json(&run.join(folder::TRIAL_FILE))
}
