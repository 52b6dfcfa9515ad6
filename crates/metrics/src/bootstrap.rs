use rand::Rng as _;
use stoke_rng::Rng;

use crate::error::MAX_REPLICATES;
use crate::{Error, Result};

/// A statistic and its confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The statistic of the scores themselves.
    pub value: f64,
    /// The low and high ends. `None` where every task has one run: resampling then changes nothing,
    /// and an interval of no width would claim certainty.
    pub interval: Option<(f64, f64)>,
}

/// The settings of a stratified percentile bootstrap, as in rliable.
///
/// A replicate redraws each task's runs with replacement. One seed gives the same intervals on
/// every platform, in whatever order the tasks and runs were listed. The method of
/// [`Scores`](crate::Scores) that uses the settings checks them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bootstrap {
    seed: u64,
    replicates: usize,
    confidence: f64,
}

impl Bootstrap {
    /// 50,000 replicates and 95% intervals.
    pub fn new(seed: u64) -> Self {
        Self { seed, replicates: 50_000, confidence: 0.95 }
    }

    /// Sets the number of replicates, from 2 to 10 million.
    #[must_use]
    pub fn with_replicates(self, replicates: usize) -> Self {
        Self { replicates, ..self }
    }

    /// Sets the share of the replicates that an interval covers, above 0 and below 1.
    #[must_use]
    pub fn with_confidence(self, confidence: f64) -> Self {
        Self { confidence, ..self }
    }

    /// The number of replicates, once the settings are known to be valid.
    pub(crate) fn checked_replicates(&self) -> Result<usize> {
        if !(2..=MAX_REPLICATES).contains(&self.replicates) {
            return Err(Error::Replicates { replicates: self.replicates });
        }
        if !(self.confidence > 0.0 && self.confidence < 1.0) {
            return Err(Error::Confidence { found: self.confidence.to_string() });
        }
        Ok(self.replicates)
    }

    pub(crate) fn rng(&self) -> Rng {
        Rng::new(self.seed)
    }

    /// The central interval of a statistic's replicates, which it reorders.
    pub(crate) fn interval(&self, replicates: &mut [f64]) -> (f64, f64) {
        let tail = (1.0 - self.confidence) / 2.0;
        (quantile(replicates, tail), quantile(replicates, 1.0 - tail))
    }
}

/// A uniform index below `len`. Its bias, at most `len / 2^64`, is not worth a rejection loop.
#[inline]
pub(crate) fn draw(rng: &mut Rng, len: usize) -> usize {
    ((u128::from(rng.next_u64()) * len as u128) >> 64) as usize
}

/// NumPy's default, linearly interpolated quantile of at least one value, by selection.
pub(crate) fn quantile(values: &mut [f64], share: f64) -> f64 {
    let position = share * (values.len() - 1) as f64;
    let index = position as usize;
    let (_, &mut low, above) = values.select_nth_unstable_by(index, f64::total_cmp);
    let high = above.iter().copied().reduce(f64::min).unwrap_or(low);
    low + (high - low) * (position - index as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_interpolates_between_replicates() {
        let mut replicates = [40.0, 0.0, 20.0, 10.0];
        assert_eq!(Bootstrap::new(0).with_confidence(0.5).interval(&mut replicates), (7.5, 25.0));
        assert_eq!(quantile(&mut replicates, 1.0), 40.0);
    }
}
