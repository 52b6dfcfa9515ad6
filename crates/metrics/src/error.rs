/// Why a statistic could not be computed or updated. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum MetricsError {
    /// The values do not divide into whole rows.
    #[error("{values} values are not whole rows of {features} features")]
    PartialRow {
        /// The number of values given.
        values: usize,
        /// The number of features in a row.
        features: usize,
    },
    /// Statistics of different numbers of features cannot be merged.
    #[error("expected {expected} features, found {found}")]
    FeatureCount {
        /// The features of the statistics merged into.
        expected: usize,
        /// The features of the others.
        found: usize,
    },
    /// Predictions and targets do not pair up.
    #[error("{predictions} predictions do not match {targets} targets")]
    Unpaired {
        /// The number of predictions.
        predictions: usize,
        /// The number of targets.
        targets: usize,
    },
}
