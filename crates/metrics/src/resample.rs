//! Bootstrap replicates with no sorting or allocation.
//!
//! All runs are ranked once. A replicate is then the number of times each rank was drawn, and one
//! pass over those counts gives the IQM, the optimality gap or a whole profile.

use stoke_rng::Rng;

use crate::Aggregates;
use crate::bootstrap::{draw, quantile};

#[derive(Clone, Copy, Default)]
struct Run {
    score: f64,
    rank: usize,
}

pub(crate) struct Resampler {
    tasks: Vec<Vec<Run>>,
    /// Every run's score, ascending.
    ranked: Vec<f64>,
    /// What a score of 1 is held as: a power of two, small enough that no sum overflows.
    unit: f64,
    /// How often the current sample holds each rank.
    counts: Vec<usize>,
    /// The current sample's task means, in any order.
    means: Vec<f64>,
}

impl Resampler {
    /// Takes each task's runs. The first sample is the runs themselves.
    pub(crate) fn new(scores: &[Vec<f64>]) -> Self {
        let mut order = Vec::new();
        for (task, runs) in scores.iter().enumerate() {
            order.extend(runs.iter().enumerate().map(|(run, &score)| (score, task, run)));
        }
        order.sort_by(|a, b| a.0.total_cmp(&b.0));
        let huge = order.iter().any(|(score, ..)| score.abs() > 1e280);
        let unit = if huge { 1.0 / (1_u128 << 64) as f64 } else { 1.0 };
        let mut tasks: Vec<_> =
            scores.iter().map(|runs| vec![Run::default(); runs.len()]).collect();
        for (rank, &(score, task, run)) in order.iter().enumerate() {
            tasks[task][run] = Run { score: score * unit, rank };
        }
        let mean = |runs: &Vec<Run>| runs.iter().map(|r| r.score).sum::<f64>() / runs.len() as f64;
        Self {
            ranked: order.iter().map(|(score, ..)| score * unit).collect(),
            unit,
            counts: vec![1; order.len()],
            means: tasks.iter().map(mean).collect(),
            tasks,
        }
    }

    /// Replaces the sample with a new replicate.
    pub(crate) fn redraw(&mut self, rng: &mut Rng) {
        // A local copy of the generator stays in registers.
        let mut local = rng.clone();
        let counts = self.counts.as_mut_slice();
        counts.fill(0);
        for (runs, mean) in self.tasks.iter().zip(&mut self.means) {
            let mut sum = 0.0;
            for _ in 0..runs.len() {
                let run = runs[draw(&mut local, runs.len())];
                sum += run.score;
                counts[run.rank] += 1;
            }
            *mean = sum / runs.len() as f64;
        }
        *rng = local;
    }

    /// The sample's aggregates, each still to be passed through [`unscale`](Self::unscale).
    pub(crate) fn aggregates(&mut self) -> Aggregates<f64> {
        let runs = self.ranked.len() as i64;
        let (first, end) = (runs / 4, runs - runs / 4);
        let (mut seen, mut kept_to, mut middle, mut gap) = (0, first, 0.0, 0.0);
        for (&score, &count) in self.ranked.iter().zip(&self.counts) {
            seen += count as i64;
            let to = seen.clamp(first, end);
            middle += score * (to - kept_to) as f64;
            kept_to = to;
            gap += (self.unit - score).max(0.0) * count as i64 as f64;
        }
        Aggregates {
            mean: self.means.iter().sum::<f64>() / self.means.len() as f64,
            median: quantile(&mut self.means, 0.5),
            iqm: middle / (end - first) as f64,
            optimality_gap: gap / runs as f64,
        }
    }

    pub(crate) fn unscale(&self, value: f64) -> f64 {
        value / self.unit
    }

    /// The lowest rank whose score is above `threshold`, or the number of runs if there is none.
    pub(crate) fn first_above(&self, threshold: f64) -> usize {
        self.ranked.partition_point(|&score| self.unscale(score) <= threshold)
    }

    /// Sets `tails[rank]` to how many runs of the sample have at least that rank.
    pub(crate) fn tails(&self, tails: &mut Vec<usize>) {
        tails.clear();
        let mut left = self.counts.len();
        tails.push(left);
        tails.extend(self.counts.iter().map(|count| {
            left -= count;
            left
        }));
    }
}
