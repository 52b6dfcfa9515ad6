/// The counts of this many classes take 512 MiB.
pub(crate) const MAX_CLASSES: usize = 8192;
pub(crate) const MAX_REPLICATES: usize = 10_000_000;

/// The result of this crate's functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a statistic could not be computed or updated. Nothing has changed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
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
    /// A confusion matrix has no classes, or too many.
    #[error("a confusion matrix takes 1 to {MAX_CLASSES} classes, not {classes}")]
    Classes {
        /// The number asked for.
        classes: usize,
    },
    /// The counts do not fill a confusion matrix.
    #[error("expected {classes} x {classes} counts, found {counts}")]
    NotSquare {
        /// The number of classes.
        classes: usize,
        /// The number of counts given.
        counts: usize,
    },
    /// A label is not one of the classes.
    #[error("expected a label below {classes}, found {label}")]
    Label {
        /// The label given.
        label: usize,
        /// The number of classes.
        classes: usize,
    },
    /// Matrices of different numbers of classes cannot be merged.
    #[error("expected {expected} classes, found {found}")]
    ClassCount {
        /// The classes of the matrix merged into.
        expected: usize,
        /// The classes of the other.
        found: usize,
    },
    /// A confusion matrix has more samples than it can count.
    #[error("the counts of a confusion matrix must sum to less than 2^64")]
    CountOverflow,
    /// A named confusion matrix could not be added.
    #[error("confusion matrix {name:?}: {cause}")]
    Matrix {
        /// The matrix's name.
        name: String,
        /// What is wrong with it.
        cause: Box<Error>,
    },
    /// There are no scores at all.
    #[error("expected the scores of at least one task, found none")]
    NoTasks,
    /// A task has no runs.
    #[error("task {task:?} has no scores; expected at least one")]
    EmptyTask {
        /// The task's name.
        task: String,
    },
    /// A task is listed more than once.
    #[error("task {task:?} is listed twice; expected all its scores in one list")]
    RepeatedTask {
        /// The task's name.
        task: String,
    },
    /// A score is NaN or infinite.
    #[error("task {task:?}: the score at index {index} is not a finite number")]
    NonFiniteScore {
        /// The task's name.
        task: String,
        /// The score's place among the task's, from 0.
        index: usize,
    },
    /// Two algorithms were not run on the same tasks.
    #[error("only one of the two algorithms has task {task:?}; expected the same tasks")]
    UnsharedTask {
        /// The task's name.
        task: String,
    },
    /// Tensors do not fit a confusion matrix, or cannot be read.
    #[error("{0}")]
    Tensor(String),
    /// A profile's threshold is NaN.
    #[error("the threshold at index {index} is NaN; expected a number")]
    NanThreshold {
        /// The threshold's place, from 0.
        index: usize,
    },
    /// A bootstrap has too few or too many replicates.
    #[error("a bootstrap takes 2 to {MAX_REPLICATES} replicates, not {replicates}")]
    Replicates {
        /// The number asked for.
        replicates: usize,
    },
    /// A bootstrap's confidence is out of range.
    #[error("expected a confidence above 0 and below 1, such as 0.95, found {found}")]
    Confidence {
        /// The confidence asked for.
        found: String,
    },
}
