//! The tree-structured Parzen estimator (Bergstra et al., 2011), with kernels that span all
//! parameters, so that it can follow a ridge.
//!
//! It works on quantiles, not values. There every prior is uniform on the unit interval, so one
//! model serves all distributions.

use std::f64::consts::TAU;

use rand::RngExt;
use stoke_rng::Rng;

use crate::distribution::{Distribution, MARGIN, normal_cdf, normal_quantile};
use crate::parameter::Parameter;

/// The scores that are needed before the model is used.
pub(crate) const RANDOM_TRIALS: usize = 10;
const CANDIDATES: usize = 24;
/// One trial in this many counts as good.
const GOOD_ONE_IN: usize = 10;
const MAX_GOOD: usize = 25;
/// The width of a lone kernel. More kernels are narrower, by Scott's rule.
const BANDWIDTH: f64 = 0.15;
/// The share of a kernel that keeps its choice. The rest follows the prior.
const LOYALTY: f64 = 0.7;

/// A quantile for each parameter.
pub(crate) type Point = Vec<f64>;

pub(crate) fn uniform_point(dimensions: usize, rng: &mut Rng) -> Point {
    (0..dimensions).map(|_| uniform(rng)).collect()
}

fn uniform(rng: &mut Rng) -> f64 {
    rng.random::<f64>().max(MARGIN)
}

/// Points near the good trials, the most promising first. `history` has each trial's loss.
pub(crate) fn candidates(
    parameters: &[Parameter],
    mut history: Vec<(Point, f64)>,
    rng: &mut Rng,
) -> Vec<Point> {
    history.sort_by(|a, b| a.1.total_cmp(&b.1));
    let succeeded = history.partition_point(|(_, loss)| *loss < f64::INFINITY);
    let good = history.len().div_ceil(GOOD_ONE_IN).min(MAX_GOOD).min(succeeded);
    let (good, bad) = history.split_at(good);
    let (good, bad) = (Mixture::new(parameters, good), Mixture::new(parameters, bad));
    let mut candidates: Vec<_> = (0..CANDIDATES)
        .map(|_| good.sample(rng))
        .map(|point| (good.log_density(&point) - bad.log_density(&point), point))
        .collect();
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    candidates.into_iter().map(|(_, point)| point).collect()
}

/// The prior and a kernel around each trial, with equal weights.
struct Mixture<'a> {
    parameters: &'a [Parameter],
    trials: &'a [(Point, f64)],
    sigma: f64,
}

impl<'a> Mixture<'a> {
    fn new(parameters: &'a [Parameter], trials: &'a [(Point, f64)]) -> Self {
        let is_ordered = |p: &&Parameter| !matches!(p.distribution, Distribution::Choice(_));
        let dimensions = parameters.iter().filter(is_ordered).count() as f64;
        let sigma = BANDWIDTH * (trials.len().max(1) as f64).powf(-1.0 / (dimensions + 4.0));
        Self { parameters, trials, sigma }
    }

    fn sample(&self, rng: &mut Rng) -> Point {
        let Some((centre, _)) = self.trials.get(rng.random_range(0..=self.trials.len())) else {
            return uniform_point(self.parameters.len(), rng);
        };
        let near = |(parameter, &centre): (&Parameter, &f64)| match parameter.distribution {
            Distribution::Choice(_) if rng.random_bool(LOYALTY) => centre,
            Distribution::Choice(_) => uniform(rng),
            _ => {
                let (low, high) = self.truncation(centre);
                let z = normal_quantile(low + uniform(rng) * (high - low));
                (centre + self.sigma * z).clamp(MARGIN, 1.0 - MARGIN)
            }
        };
        self.parameters.iter().zip(centre).map(near).collect()
    }

    fn log_density(&self, point: &[f64]) -> f64 {
        let kernels = self.trials.iter().map(|(centre, _)| self.log_kernel(centre, point));
        // The prior's density is 1.
        let logs: Vec<_> = kernels.chain([0.0]).collect();
        let largest = logs.iter().copied().fold(0.0, f64::max);
        let sum: f64 = logs.iter().map(|log| (log - largest).exp()).sum();
        largest + (sum / logs.len() as f64).ln()
    }

    fn log_kernel(&self, centre: &[f64], point: &[f64]) -> f64 {
        let factor = |((parameter, &centre), &u): ((&Parameter, &f64), &f64)| {
            if let Distribution::Choice(choice) = &parameter.distribution {
                let index = choice.index(u);
                let is_kept = index == choice.index(centre);
                let kept = if is_kept { LOYALTY / choice.probability(index) } else { 0.0 };
                return (kept + 1.0 - LOYALTY).ln();
            }
            let ((low, high), z) = (self.truncation(centre), (u - centre) / self.sigma);
            -z * z / 2.0 - (self.sigma * TAU.sqrt() * (high - low)).ln()
        };
        self.parameters.iter().zip(centre).zip(point).map(factor).sum()
    }

    /// The CDF of the Gaussian around `centre`, at both ends of the unit interval.
    fn truncation(&self, centre: f64) -> (f64, f64) {
        (normal_cdf(-centre / self.sigma), normal_cdf((1.0 - centre) / self.sigma))
    }
}
