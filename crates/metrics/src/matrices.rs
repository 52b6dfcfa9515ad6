use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{ConfusionMatrix, Error, Result};

/// Named confusion matrices, summed over an epoch. A batch need not have every name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ConfusionMatrices {
    matrices: BTreeMap<String, ConfusionMatrix>,
}

impl ConfusionMatrices {
    /// Creates a set of no matrices.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `matrix` to the sum called `name`, which starts at zero.
    ///
    /// # Errors
    ///
    /// If it cannot be [merged](ConfusionMatrix::merge) into that sum.
    pub fn add(&mut self, name: &str, matrix: &ConfusionMatrix) -> Result<()> {
        if let Some(sum) = self.matrices.get_mut(name) {
            return sum.merge(matrix).map_err(|cause| named(name, cause));
        }
        self.matrices.insert(name.to_owned(), matrix.clone());
        Ok(())
    }

    /// Adds every matrix of `other`, which leaves the union of the names.
    ///
    /// # Errors
    ///
    /// If any of them cannot be added. Then none is.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        for (name, matrix) in other.iter() {
            if let Some(sum) = self.get(name) {
                sum.merged_total(matrix).map_err(|cause| named(name, cause))?;
            }
        }
        other.iter().try_for_each(|(name, matrix)| self.add(name, matrix))
    }

    /// The sum called `name`.
    pub fn get(&self, name: &str) -> Option<&ConfusionMatrix> {
        self.matrices.get(name)
    }

    /// The sums, in the order of their names.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &ConfusionMatrix)> {
        self.matrices.iter().map(|(name, matrix)| (name.as_str(), matrix))
    }

    /// Every class's scores, ready to log: `classification_metrics/{name}_precision_class_{i}`, and
    /// likewise `recall` and `f1_score`.
    pub fn metrics(&self) -> Vec<(String, f64)> {
        let mut metrics = Vec::new();
        for (name, sum) in self.iter() {
            for (score, values) in
                [("precision", sum.precision()), ("recall", sum.recall()), ("f1_score", sum.f1())]
            {
                metrics.extend(values.into_iter().enumerate().map(|(class, value)| {
                    (format!("classification_metrics/{name}_{score}_class_{class}"), value)
                }));
            }
        }
        metrics
    }
}

fn named(name: &str, cause: Error) -> Error {
    Error::Matrix { name: name.to_owned(), cause: Box::new(cause) }
}
