//! Which of several runs side by side a process is, so that they spread over the GPUs.

/// A parent sets it for each child.
pub(crate) const VARIABLE: &str = "STOKE_JOB";

/// The seat of this process, if it is such a child.
pub(crate) fn own() -> Option<usize> {
    std::env::var(VARIABLE).ok()?.parse().ok()
}
