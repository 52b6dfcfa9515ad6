//! The numbers that updates log, from the device to a step's statistics.

use burn::tensor::Tensor;
use stoke_rollout::ActionChoice;

use crate::context::KL;
use crate::{Episodes, Error, Result};

/// The most names that an algorithm may log.
pub(super) const NAMES: usize = 32;

/// What some updates have logged.
pub(crate) struct Tally {
    /// The sum under each name.
    pub(super) table: Tensor<1>,
    pub(super) names: Vec<&'static str>,
    pub(super) counts: [u32; NAMES],
}

/// What one step of an agent did.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// The episodes that ended.
    pub episodes: Episodes,
    pub(super) numbers: Vec<(&'static str, f64)>,
}

impl Stats {
    pub(super) fn add_epsilon(&mut self, choice: &ActionChoice) {
        if let ActionChoice::EpsilonGreedy(epsilon, _) = choice {
            self.numbers.push(("charts/epsilon", *epsilon));
        }
    }

    /// The number of this name, such as `losses/qf_loss`. A loss has none during the warm-up.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.metrics().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    /// Every number, with its name.
    pub fn metrics(&self) -> impl Iterator<Item = (&'static str, f64)> {
        self.numbers.iter().copied()
    }

    /// Adds the means of these tallies, which are read in one transfer. As in Stable-Baselines3, the KL divergence is
    /// that of the last alone.
    pub(super) fn add_means(&mut self, tallies: Vec<Tally>) {
        let Some(last) = tallies.last() else { return };
        let tables = tallies.iter().map(|tally| tally.table.clone());
        let joined =
            if tallies.len() == 1 { last.table.clone() } else { Tensor::cat(tables.collect(), 0) };
        let sums: Vec<f64> = joined.into_data().iter().collect();
        for (at, &name) in last.names.iter().enumerate() {
            let first = if name == KL { tallies.len() - 1 } else { 0 };
            let sum: f64 = (first..tallies.len()).map(|tally| sums[tally * NAMES + at]).sum();
            let count: u32 = tallies[first..].iter().map(|tally| tally.counts[at]).sum();
            self.numbers.extend((count > 0).then(|| (name, sum / f64::from(count))));
        }
    }

    /// A gradient that is not finite spoils the weights and so every later loss. So this finds it too.
    pub(super) fn require_finite_losses(&self, step: u64) -> Result<()> {
        match self.metrics().find(|(name, value)| name.ends_with("loss") && !value.is_finite()) {
            Some((name, value)) => {
                Err(Error::NotFinite { what: name.rsplit('/').next().unwrap_or(name), value, step })
            }
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;

    #[test]
    fn losses_are_means_over_the_rollout_and_the_divergence_over_its_last_epoch() {
        let epoch = |sum| Tally {
            table: Tensor::full([NAMES], sum, &Device::flex()),
            names: vec!["loss", KL],
            counts: [2; NAMES],
        };
        let mut stats = Stats::default();
        stats.add_means(vec![epoch(3.0), epoch(13.0)]);
        assert_eq!(stats.numbers, [("loss", 4.0), (KL, 6.5)]);
    }
}
