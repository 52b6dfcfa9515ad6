use std::fmt;

use serde::{Deserialize, Serialize};
use stoke_rng::Rng;

use crate::array::Array;
use crate::{Batch, BoxSpace, DType, Discrete, Element, Sample, SpaceError};

/// The set of values that an observation or an action can take. It is never empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Space {
    /// One of a run of integers.
    Discrete(Discrete),
    /// An array of numbers between bounds.
    Box(BoxSpace),
}

impl Space {
    /// The largest [`flat_size`](Self::flat_size), 2²⁸. Constructors refuse larger spaces.
    pub const MAX_FLAT_SIZE: usize = 1 << 28;

    /// Creates the space of the integers `0..n`. See [`Discrete::new`].
    pub fn discrete(n: usize) -> Result<Self, SpaceError> {
        Discrete::new(n).map(Self::Discrete)
    }

    /// Creates a box whose elements all have the same bounds. See [`BoxSpace::new`].
    pub fn uniform_box<T: Element>(low: T, high: T, shape: &[usize]) -> Result<Self, SpaceError> {
        BoxSpace::new(&[low], &[high], shape).map(Self::Box)
    }

    /// The number of features in an encoded sample: Gymnasium's `flatdim`.
    #[inline]
    pub fn flat_size(&self) -> usize {
        match self {
            Self::Discrete(space) => space.n(),
            Self::Box(space) => space.size(),
        }
    }

    /// Whether `sample` has the space's shape and type and lies within its bounds. NaN never does.
    pub fn contains(&self, sample: &Sample) -> bool {
        self.check(sample).is_ok()
    }

    /// Like [`contains`](Self::contains), but says what is wrong.
    pub fn check(&self, sample: &Sample) -> Result<(), SpaceError> {
        self.check_array(&sample.0, false)
    }

    /// Checks that the space contains every row of `batch`, and names the first that it does not.
    pub fn check_batch(&self, batch: &Batch) -> Result<(), SpaceError> {
        self.check_array(&batch.0, true)
    }

    fn check_array(&self, array: &Array, batched: bool) -> Result<(), SpaceError> {
        match self {
            Self::Discrete(space) => space.check(array, batched),
            Self::Box(space) => space.check(array, batched),
        }
    }

    /// Moves each element of a box that is out of bounds to its nearest bound. NaN stays NaN.
    ///
    /// Discrete values have no nearest neighbour, so one that is out of range is an error.
    pub fn clip(&self, batch: &mut Batch) -> Result<(), SpaceError> {
        match self {
            Self::Discrete(space) => space.check(&batch.0, true),
            Self::Box(space) => space.clip(&mut batch.0),
        }
    }

    /// Draws a sample from Gymnasium's distribution for the space.
    ///
    /// Integers and bounded floats are uniform. A float with one finite bound lies an exponentially
    /// distributed distance from it, and one with none is standard normal.
    pub fn sample(&self, rng: &mut Rng) -> Sample {
        match self {
            Self::Discrete(space) => space.sample(rng),
            Self::Box(space) => space.sample(rng),
        }
    }

    /// Appends `[batch.len(), flat_size]` features to `out`, as Gymnasium's `flatten` gives them.
    ///
    /// A discrete value is one-hot at `value - start`. A box's elements are cast to `f32`, unscaled
    /// and whatever its bounds.
    ///
    /// # Errors
    ///
    /// If the batch has another shape or type, or a discrete value is out of range. `out` then holds
    /// what it held before.
    #[inline]
    pub fn encode(&self, batch: &Batch, out: &mut Vec<f32>) -> Result<(), SpaceError> {
        let (rows, flat_size, before) = (batch.len(), self.flat_size(), out.len());
        if out.try_reserve(rows.saturating_mul(flat_size)).is_err() {
            return Err(SpaceError::TooLarge { rows, flat_size });
        }
        match self {
            Self::Discrete(space) => space.encode(&batch.0, out),
            Self::Box(space) => space.encode(&batch.0, out),
        }
        .inspect_err(|_| out.truncate(before))
    }

    pub(crate) fn zeros(&self, rows: usize) -> Array {
        match self {
            Self::Discrete(_) => Array::zeros(rows, &[], DType::I64),
            Self::Box(space) => Array::zeros(rows, space.shape(), space.dtype()),
        }
    }
}

impl From<Discrete> for Space {
    fn from(space: Discrete) -> Self {
        Self::Discrete(space)
    }
}

impl From<BoxSpace> for Space {
    fn from(space: BoxSpace) -> Self {
        Self::Box(space)
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Discrete(space) => space.fmt(f),
            Self::Box(space) => space.fmt(f),
        }
    }
}
