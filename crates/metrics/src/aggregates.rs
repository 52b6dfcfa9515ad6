//! The summaries of a table of scores.

/// The four summaries of Agarwal et al. (2021), as plain numbers or as [`Estimate`](crate::Estimate)s.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Aggregates<T> {
    /// The mean of the task means.
    pub mean: T,
    /// The median of the task means.
    pub median: T,
    /// The [interquartile mean](crate::iqm) of all runs.
    pub iqm: T,
    /// The mean over all runs of how far a score falls short of 1. Lower is better.
    pub optimality_gap: T,
}

impl<T> Aggregates<T> {
    pub(crate) fn into_array(self) -> [T; 4] {
        [self.mean, self.median, self.iqm, self.optimality_gap]
    }

    pub(crate) fn from_array([mean, median, iqm, optimality_gap]: [T; 4]) -> Self {
        Self { mean, median, iqm, optimality_gap }
    }
}
