//! Things that happen every so many environment steps.

use std::num::NonZeroU64;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Falls due at each multiple of a number of environment steps.
///
/// It has no state, so intervals cannot disturb each other, and a run that resumes keeps their beat.
///
/// ```
/// use stoke_rollout::Interval;
///
/// let target_update = Interval::new(10).unwrap();
/// // Eight envs have taken the count from 16 to 24.
/// assert_eq!(target_update.times_due(16..24), 1);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Interval(NonZeroU64);

impl Interval {
    /// Every `steps` steps, or `None` for zero.
    pub fn new(steps: u64) -> Option<Self> {
        NonZeroU64::new(steps).map(Self)
    }

    /// How many multiples the step count reached on its way from `steps.start` to `steps.end`.
    pub fn times_due(self, steps: Range<u64>) -> u64 {
        (steps.end / self.0).saturating_sub(steps.start / self.0)
    }
}
