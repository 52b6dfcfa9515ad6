use std::fmt;

use rand::RngExt;
use serde::{Deserialize, Serialize};
use stoke_rng::Rng;

use crate::array::Array;
use crate::foreign::Foreign;
use crate::{Error, Result, Sample, Space};

/// The `n` integers from `start` upwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Saved")]
pub struct Discrete {
    pub(crate) n: usize,
    pub(crate) start: i64,
    #[serde(skip_serializing_if = "Foreign::is_none")]
    pub(crate) foreign_dtype: Foreign,
}

impl Discrete {
    /// Creates the space `0..n`, where `n` is from 1 to [`Space::MAX_FLAT_SIZE`].
    pub fn new(n: usize) -> Result<Self> {
        Self::with_start(n, 0)
    }

    /// Creates the space `start..start + n`, whose values must fit in an `i64`.
    pub fn with_start(n: usize, start: i64) -> Result<Self> {
        let problem = if !(1..=Space::MAX_FLAT_SIZE).contains(&n) {
            format!("Discrete needs 1 to {} values, not {n}", Space::MAX_FLAT_SIZE)
        } else if start.checked_add(n as i64 - 1).is_none() {
            format!("{n} values from {start} do not fit in an i64")
        } else {
            return Ok(Self { n, start, foreign_dtype: Foreign::default() });
        };
        Err(Error::InvalidSpace(problem))
    }

    /// The number of values.
    #[inline]
    pub fn n(&self) -> usize {
        self.n
    }

    /// The lowest value.
    #[inline]
    pub fn start(&self) -> i64 {
        self.start
    }

    /// The position of a sample among the space's values, from 0 to `n - 1`.
    #[inline]
    pub fn index_of(&self, sample: &Sample) -> Result<usize> {
        self.index(sample.as_discrete()?, None, None)
    }

    #[inline]
    fn last(&self) -> i64 {
        self.start + (self.n as i64 - 1)
    }

    #[inline]
    pub(crate) fn index(
        &self,
        value: i64,
        row: Option<usize>,
        element: Option<usize>,
    ) -> Result<usize> {
        if (self.start..=self.last()).contains(&value) {
            Ok((value - self.start) as usize)
        } else {
            Err(self.out_of_range(value, row, element))
        }
    }

    #[cold]
    fn out_of_range(&self, value: i64, row: Option<usize>, element: Option<usize>) -> Error {
        let [value, low, high] = [value, self.start, self.last()].map(|x| x.to_string());
        Error::OutOfRange { value, low, high, row, element }
    }

    pub(crate) fn check(&self, array: &Array, batched: bool) -> Result<()> {
        for (row, &value) in array.view(&[])?.iter().enumerate() {
            self.index(value, batched.then_some(row), None)?;
        }
        Ok(())
    }

    pub(crate) fn sample(&self, rng: &mut Rng) -> i64 {
        rng.random_range(self.start..=self.last())
    }
}

impl fmt::Display for Discrete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.start {
            0 => write!(f, "Discrete({})", self.n),
            start => write!(f, "Discrete({}, start={start})", self.n),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    n: usize,
    #[serde(default)]
    start: i64,
    #[serde(default)]
    foreign_dtype: Foreign,
}

impl TryFrom<Saved> for Discrete {
    type Error = Error;

    fn try_from(saved: Saved) -> Result<Self> {
        Ok(Self { foreign_dtype: saved.foreign_dtype, ..Self::with_start(saved.n, saved.start)? })
    }
}
