//! What each kind of file is read into.

/// One run's final score.
pub(super) struct Run {
    pub(super) algorithm: Option<String>,
    pub(super) task: String,
    pub(super) seed: Option<String>,
    pub(super) score: f64,
}
