use std::collections::BTreeSet;

use crate::improvement::Duel;
use crate::resample::Resampler;
use crate::{Aggregates, Bootstrap, Error, Estimate, Result};

/// How many replicate values a profile holds at once, unless one threshold needs more: 32 MiB.
const PROFILE_VALUES: usize = 1 << 22;

/// One algorithm's final scores: for each task, one score a run.
///
/// Tasks may have different numbers of runs. The mean, the median and the probability of
/// improvement then weigh each task the same; the IQM, the optimality gap and the profile weigh
/// each run the same.
#[derive(Clone, Debug, PartialEq)]
pub struct Scores {
    tasks: Vec<(String, Vec<f64>)>,
}

impl Scores {
    /// Takes each task's name and the scores of its runs.
    ///
    /// # Errors
    ///
    /// If there is no task, or one is repeated, has no runs or has a score that is not finite.
    pub fn new(tasks: impl IntoIterator<Item = (String, Vec<f64>)>) -> Result<Self> {
        let tasks: Vec<_> = tasks.into_iter().collect();
        if tasks.is_empty() {
            return Err(Error::NoTasks);
        }
        let mut names = BTreeSet::new();
        for (task, runs) in &tasks {
            if !names.insert(task) {
                return Err(Error::RepeatedTask { task: task.clone() });
            }
            if runs.is_empty() {
                return Err(Error::EmptyTask { task: task.clone() });
            }
            if let Some(index) = runs.iter().position(|score| !score.is_finite()) {
                return Err(Error::NonFiniteScore { task: task.clone(), index });
            }
        }
        Ok(Self { tasks })
    }

    /// Each task's name and scores, in the order given.
    pub fn tasks(&self) -> impl ExactSizeIterator<Item = (&str, &[f64])> {
        self.tasks.iter().map(|(task, runs)| (task.as_str(), runs.as_slice()))
    }

    /// The mean, median, IQM and optimality gap.
    pub fn aggregates(&self) -> Aggregates<f64> {
        let mut sample = Resampler::new(&self.strata());
        Aggregates::from_array(sample.aggregates().into_array().map(|x| sample.unscale(x)))
    }

    /// The [`aggregates`](Self::aggregates) with their confidence intervals.
    ///
    /// # Errors
    ///
    /// If a setting of `bootstrap` is out of range.
    pub fn estimate(&self, bootstrap: &Bootstrap) -> Result<Aggregates<Estimate>> {
        let replicates = bootstrap.checked_replicates()?;
        let mut sample = Resampler::new(&self.strata());
        let values = sample.aggregates().into_array();
        let mut estimates = values.map(|x| Estimate { value: sample.unscale(x), interval: None });
        if self.has_repeats() {
            let mut rng = bootstrap.rng();
            let mut columns = [(); 4].map(|()| Vec::with_capacity(replicates));
            for _ in 0..replicates {
                sample.redraw(&mut rng);
                for (column, value) in columns.iter_mut().zip(sample.aggregates().into_array()) {
                    column.push(value);
                }
            }
            for (estimate, column) in estimates.iter_mut().zip(&mut columns) {
                let (low, high) = bootstrap.interval(column);
                estimate.interval = Some((sample.unscale(low), sample.unscale(high)));
            }
        }
        Ok(Aggregates::from_array(estimates))
    }

    /// The performance profile, or run-score distribution: for each threshold, in any order, the
    /// share of all runs that score strictly more, with a pointwise interval.
    ///
    /// # Errors
    ///
    /// If a threshold is NaN, or a setting of `bootstrap` is out of range.
    pub fn profile(&self, thresholds: &[f64], bootstrap: &Bootstrap) -> Result<Vec<Estimate>> {
        let replicates = bootstrap.checked_replicates()?;
        if let Some(index) = thresholds.iter().position(|threshold| threshold.is_nan()) {
            return Err(Error::NanThreshold { index });
        }
        let mut sample = Resampler::new(&self.strata());
        let runs: usize = self.tasks().map(|(_, runs)| runs.len()).sum();
        let share = |count: usize| count as f64 / runs as f64;
        let ranks: Vec<usize> = thresholds.iter().map(|&x| sample.first_above(x)).collect();

        // Thresholds between the same two scores share an interval.
        let distinct = Vec::from_iter(BTreeSet::from_iter(ranks.iter().copied()));
        let mut intervals = vec![None; runs + 1];
        if self.has_repeats() {
            let mut tails = Vec::new();
            // Every batch starts the generator again, and so sees the same replicates.
            for batch in distinct.chunks((PROFILE_VALUES / replicates).max(1)) {
                let mut rng = bootstrap.rng();
                let mut columns = vec![0.0; batch.len() * replicates];
                for replicate in 0..replicates {
                    sample.redraw(&mut rng);
                    sample.tails(&mut tails);
                    for (column, &rank) in batch.iter().enumerate() {
                        columns[column * replicates + replicate] = share(tails[rank]);
                    }
                }
                for (&rank, column) in batch.iter().zip(columns.chunks_mut(replicates)) {
                    intervals[rank] = Some(bootstrap.interval(column));
                }
            }
        }
        let estimate = |rank| Estimate { value: share(runs - rank), interval: intervals[rank] };
        Ok(ranks.into_iter().map(estimate).collect())
    }

    /// The chance that one of these runs beats one of `other`'s on a random task. A tie counts as
    /// half. Tasks are matched by name, and the two sides are resampled independently.
    ///
    /// # Errors
    ///
    /// If only one side has some task, or a setting of `bootstrap` is out of range.
    pub fn probability_of_improvement(
        &self,
        other: &Self,
        bootstrap: &Bootstrap,
    ) -> Result<Estimate> {
        let replicates = bootstrap.checked_replicates()?;
        let [ours, theirs] = [self, other].map(|x| BTreeSet::from_iter(x.tasks().map(|t| t.0)));
        if let Some(&task) = ours.symmetric_difference(&theirs).next() {
            return Err(Error::UnsharedTask { task: task.to_owned() });
        }
        let mut duels: Vec<_> =
            self.strata().iter().zip(other.strata()).map(|(x, y)| Duel::new(x, &y)).collect();
        let tasks = duels.len() as f64;
        let value = duels.iter().map(Duel::wins).sum::<f64>() / tasks;
        let interval = (self.has_repeats() || other.has_repeats()).then(|| {
            let mut rng = bootstrap.rng();
            let mut column: Vec<f64> = (0..replicates)
                .map(|_| duels.iter_mut().map(|duel| duel.replicate(&mut rng)).sum::<f64>() / tasks)
                .collect();
            bootstrap.interval(&mut column)
        });
        Ok(Estimate { value, interval })
    }

    fn has_repeats(&self) -> bool {
        self.tasks().any(|(_, runs)| runs.len() > 1)
    }

    /// Each task's scores, ascending, with the tasks in the order of their names, so that no result
    /// depends on how a file was laid out.
    fn strata(&self) -> Vec<Vec<f64>> {
        let mut tasks: Vec<_> = self.tasks().collect();
        tasks.sort_unstable_by_key(|&(task, _)| task);
        let mut strata: Vec<_> = tasks.into_iter().map(|(_, runs)| runs.to_vec()).collect();
        strata.iter_mut().for_each(|runs| runs.sort_unstable_by(f64::total_cmp));
        strata
    }
}
