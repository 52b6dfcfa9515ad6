use std::fmt;

use serde::{Deserialize, Serialize};

use crate::array::{Array, checked_size};
use crate::{Error, Result};

/// Arrays of `u8` whose elements are 0 or 1: Gymnasium's `MultiBinary`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Saved")]
pub struct MultiBinary {
    shape: Vec<usize>,
    #[serde(skip)]
    size: usize,
}

impl MultiBinary {
    /// Creates the space of `shape`, which has the same limits as a [box](crate::BoxSpace::new)'s.
    pub fn new(shape: &[usize]) -> Result<Self> {
        Ok(Self { size: checked_size("MultiBinary", shape)?, shape: shape.to_vec() })
    }

    /// The dimensions of a sample.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn check(&self, array: &Array, batched: bool) -> Result<()> {
        let values = array.view::<u8>(&self.shape)?;
        let Some(i) = values.iter().position(|&x| x > 1) else { return Ok(()) };
        let [value, low, high] = [values[i], 0, 1].map(|x| x.to_string());
        let (row, element) = (batched.then_some(i / self.size), Some(i % self.size));
        Err(Error::OutOfRange { value, low, high, row, element })
    }
}

impl fmt::Display for MultiBinary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape() {
            [n] => write!(f, "MultiBinary({n})"),
            shape => write!(f, "MultiBinary({shape:?})"),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    shape: Vec<usize>,
}

impl TryFrom<Saved> for MultiBinary {
    type Error = Error;

    fn try_from(saved: Saved) -> Result<Self> {
        Self::new(&saved.shape)
    }
}
