use serde::{Deserialize, Serialize};

use crate::{Error, Result, RunningMoments};

/// The [`RunningMoments`] of each feature in a stream of rows, such as observations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FeatureMoments(Vec<RunningMoments>);

impl FeatureMoments {
    /// Creates the moments of no rows, for rows of `features` values.
    pub fn new(features: usize) -> Self {
        Self(vec![RunningMoments::new(); features])
    }

    /// Adds any number of whole rows, laid end to end.
    pub fn push_rows<T: Copy + Into<f64>>(&mut self, values: &[T]) -> Result<()> {
        let features = self.0.len();
        if !values.len().is_multiple_of(features) {
            return Err(Error::PartialRow { values: values.len(), features });
        }
        for row in values.chunks_exact(features.max(1)) {
            for (moments, &value) in self.0.iter_mut().zip(row) {
                moments.push(value.into());
            }
        }
        Ok(())
    }

    /// Adds all the rows that `other` has seen, which must have as many features.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        let (expected, found) = (self.0.len(), other.0.len());
        if found != expected {
            return Err(Error::FeatureCount { expected, found });
        }
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| ours.merge(theirs));
        Ok(())
    }

    /// Each feature's moments.
    pub fn features(&self) -> &[RunningMoments] {
        &self.0
    }
}
