use std::fmt;

use serde::{Deserialize, Serialize};

use crate::array::{Array, checked_size, write_list};
use crate::foreign::Foreign;
use crate::{Discrete, Error, Result, Space};

/// Arrays of `i64` whose elements are each one of a run of integers: Gymnasium's `MultiDiscrete`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Saved")]
pub struct MultiDiscrete {
    nvec: Vec<usize>,
    start: Vec<i64>,
    shape: Vec<usize>,
    #[serde(skip)]
    flat_size: usize,
    #[serde(skip_serializing_if = "Foreign::is_none")]
    pub(crate) foreign_dtype: Foreign,
}

impl MultiDiscrete {
    /// Creates the space whose element `i`, in row-major order, is one of the `nvec[i]` integers
    /// from `start[i]` upwards.
    ///
    /// # Errors
    ///
    /// If `nvec` or `start` does not fill `shape`, an element is not a valid [`Discrete`], or the
    /// sum of `nvec` passes [`Space::MAX_FLAT_SIZE`].
    pub fn new(nvec: &[usize], start: &[i64], shape: &[usize]) -> Result<Self> {
        let invalid = |problem| Err(Error::InvalidSpace(problem));
        let size = checked_size("MultiDiscrete", shape)?;
        for (name, len) in [("nvec", nvec.len()), ("start", start.len())] {
            if len != size {
                return invalid(format!("{name} has {len} values; shape {shape:?} needs {size}"));
            }
        }
        let (mut flat_size, max) = (0, Space::MAX_FLAT_SIZE);
        for (i, (&n, &start)) in nvec.iter().zip(start).enumerate() {
            if let Err(Error::InvalidSpace(problem)) = Discrete::with_start(n, start) {
                return invalid(format!("{problem}, at element {i}"));
            }
            flat_size += n;
            if flat_size > max {
                return invalid(format!("nvec adds up to more than {max} features"));
            }
        }
        Ok(Self {
            nvec: nvec.to_vec(),
            start: start.to_vec(),
            shape: shape.to_vec(),
            flat_size,
            foreign_dtype: Foreign::default(),
        })
    }

    /// Each element's number of values, in row-major order.
    pub fn nvec(&self) -> &[usize] {
        &self.nvec
    }

    /// Each element's lowest value, in row-major order.
    pub fn start(&self) -> &[i64] {
        &self.start
    }

    /// The dimensions of a sample.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    #[inline]
    pub(crate) fn flat_size(&self) -> usize {
        self.flat_size
    }

    /// Each element's own space.
    pub(crate) fn elements(&self) -> impl Iterator<Item = Discrete> + Clone {
        let foreign_dtype = self.foreign_dtype;
        self.nvec.iter().zip(&self.start).map(move |(&n, &start)| Discrete {
            n,
            start,
            foreign_dtype,
        })
    }

    pub(crate) fn check(&self, array: &Array, batched: bool) -> Result<()> {
        let rows = array.view::<i64>(&self.shape)?.chunks_exact(array.width.max(1));
        for (row, values) in rows.enumerate() {
            for (element, (&value, space)) in values.iter().zip(self.elements()).enumerate() {
                space.index(value, batched.then_some(row), Some(element))?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for MultiDiscrete {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MultiDiscrete(")?;
        write_list(f, &self.nvec)?;
        if self.start.iter().any(|&start| start != 0) {
            f.write_str(", start=")?;
            write_list(f, &self.start)?;
        }
        if self.shape.len() != 1 {
            write!(f, ", shape={:?}", self.shape)?;
        }
        f.write_str(")")
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    nvec: Vec<usize>,
    start: Option<Vec<i64>>,
    shape: Option<Vec<usize>>,
    #[serde(default)]
    foreign_dtype: Foreign,
}

impl TryFrom<Saved> for MultiDiscrete {
    type Error = Error;

    fn try_from(Saved { nvec, start, shape, foreign_dtype }: Saved) -> Result<Self> {
        let start = start.unwrap_or_else(|| vec![0; nvec.len()]);
        let shape = shape.unwrap_or_else(|| vec![nvec.len()]);
        Ok(Self { foreign_dtype, ..Self::new(&nvec, &start, &shape)? })
    }
}
