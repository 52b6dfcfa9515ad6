use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use stoke_rng::Rng;

use crate::array::{Array, checked_size, write_list};
use crate::foreign::Foreign;
use crate::number::Numbers;
use crate::values::{Values, typed};
use crate::{DType, Element, Error, Result};

/// Arrays of one shape and type whose elements each lie in a closed interval: Gymnasium's `Box`.
///
/// The bounds' Rust type is the space's [`DType`]. Float bounds may be infinite. Gymnasium's
/// boxes of `bool` are boxes of `u8` from 0 to 1, which have the same values and the same bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct BoxSpace {
    shape: Vec<usize>,
    size: usize,
    // Each bound has `size` values, or a single one if all are equal.
    low: Values,
    high: Values,
    pub(crate) foreign_dtype: Foreign,
}

impl BoxSpace {
    /// The most dimensions that a box may have.
    pub const MAX_RANK: usize = 32;

    /// Creates a box. Each bound is one value for all elements, or one for each in row-major order.
    ///
    /// # Errors
    ///
    /// If an interval is empty or has a NaN end, a bound has the wrong length, or the shape passes
    /// [`MAX_RANK`](Self::MAX_RANK) or [`MAX_FLAT_SIZE`](crate::Space::MAX_FLAT_SIZE).
    pub fn new<T: Element>(low: &[T], high: &[T], shape: &[usize]) -> Result<Self> {
        let invalid = |problem| Err(Error::InvalidSpace(problem));
        let size = checked_size("Box", shape)?;
        for (name, len) in [("low", low.len()), ("high", high.len())] {
            if len != 1 && len != size {
                return invalid(format!(
                    "{name} has {len} values; shape {shape:?} needs {size}, or 1 for all"
                ));
            }
        }
        for (i, (low, high)) in intervals(low, high).take(low.len().max(high.len())).enumerate() {
            let has_number = low <= high
                && low.to_number().float() < f64::INFINITY
                && high.to_number().float() > f64::NEG_INFINITY;
            if !has_number {
                return invalid(format!("no number lies in {low:?}..={high:?}, at element {i}"));
            }
        }
        let (low, high) = (compact(low), compact(high));
        Ok(Self { shape: shape.to_vec(), size, low, high, foreign_dtype: Foreign::default() })
    }

    /// The dimensions of a sample; none for a scalar.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The type of a sample's elements.
    pub fn dtype(&self) -> DType {
        self.low.dtype()
    }

    /// Every element's lower bound in row-major order, as the nearest `f64`.
    pub fn low(&self) -> Vec<f64> {
        self.expand(&self.low)
    }

    /// Every element's upper bound in row-major order, as the nearest `f64`.
    pub fn high(&self) -> Vec<f64> {
        self.expand(&self.high)
    }

    fn expand(&self, bound: &Values) -> Vec<f64> {
        bound.to_numbers().iter().map(|x| x.float()).cycle().take(self.size).collect()
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn check(&self, array: &Array, batched: bool) -> Result<()> {
        typed!(&self.low, low => {
            let values = array.view(&self.shape)?;
            if let Some((low, high)) = self.common_interval(low)
                && values.iter().all(|x| (low..=high).contains(x))
            {
                return Ok(());
            }
            for (i, (x, (low, high))) in values.iter().zip(self.intervals(low)).enumerate() {
                if !(low..=high).contains(x) {
                    let [value, low, high] = [*x, low, high].map(|x| format!("{x:?}"));
                    let row = batched.then_some(i / self.size);
                    let element = (!self.shape.is_empty()).then_some(i % self.size);
                    return Err(Error::OutOfRange { value, low, high, row, element });
                }
            }
        });
        Ok(())
    }

    pub(crate) fn clip(&self, array: &mut Array) -> Result<()> {
        typed!(&self.low, low => {
            array.check_shape(&self.shape)?;
            let found = array.values.dtype();
            let Ok(values) = array.values.as_mut_slice() else {
                return Err(Error::DType { expected: self.dtype(), found });
            };
            if let Some((low, high)) = self.common_interval(low) {
                values.iter_mut().for_each(|x| clamp(x, low, high));
                return Ok(());
            }
            for (x, (low, high)) in values.iter_mut().zip(self.intervals(low)) {
                clamp(x, low, high);
            }
        });
        Ok(())
    }

    pub(crate) fn sample(&self, rng: &mut Rng) -> Values {
        typed!(&self.low, low => draw(self.intervals(low).take(self.size), rng))
    }

    /// The elements' intervals, over and over, given the typed contents of `self.low`.
    fn intervals<'a, T: Element>(&'a self, low: &'a [T]) -> impl Iterator<Item = (T, T)> {
        intervals(low, T::view(&self.high).expect("both bounds have one type"))
    }

    /// The interval of every element, if they have the same.
    fn common_interval<T: Element>(&self, low: &[T]) -> Option<(T, T)> {
        let (&[low], &[high]) = (low, T::view(&self.high)?) else { return None };
        Some((low, high))
    }
}

fn intervals<T: Element>(low: &[T], high: &[T]) -> impl Iterator<Item = (T, T)> {
    low.iter().copied().cycle().zip(high.iter().copied().cycle())
}

fn compact<T: Element>(bound: &[T]) -> Values {
    match bound {
        [first, rest @ ..] if rest.iter().all(|x| x == first) => T::wrap(vec![*first]),
        _ => T::wrap(bound.to_vec()),
    }
}

fn clamp<T: Element>(x: &mut T, low: T, high: T) {
    // Unlike a branch, these choices cost the same for any action.
    let raised = if *x < low { low } else { *x };
    *x = if raised > high { high } else { raised };
}

fn draw<T: Element>(intervals: impl Iterator<Item = (T, T)>, rng: &mut Rng) -> Values {
    T::wrap(intervals.map(|(low, high)| T::draw(low, high, rng)).collect())
}

impl fmt::Display for BoxSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Box(")?;
        for bound in [&self.low, &self.high] {
            typed!(bound, values => match values.as_slice() {
                [all] => write!(f, "{all:?}")?,
                each => write_list(f, each)?,
            });
            f.write_str(", ")?;
        }
        write!(f, "{:?}, {})", self.shape, self.dtype())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Saved {
    dtype: DType,
    shape: Vec<usize>,
    low: Numbers,
    high: Numbers,
    #[serde(default, skip_serializing_if = "Foreign::is_none")]
    foreign_dtype: Foreign,
}

impl Serialize for BoxSpace {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let [low, high] = [&self.low, &self.high].map(|bound| match bound.to_numbers() {
            numbers if numbers.len() == 1 => Numbers::One(numbers[0]),
            numbers => Numbers::Many(numbers),
        });
        let (shape, foreign_dtype) = (self.shape.clone(), self.foreign_dtype);
        Saved { dtype: self.dtype(), shape, low, high, foreign_dtype }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for BoxSpace {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Saved { dtype, shape, low, high, foreign_dtype } = Saved::deserialize(deserializer)?;
        let read = |name, bound: Numbers| {
            Values::from_numbers(dtype, bound.as_slice())
                .map_err(|problem| de::Error::custom(format_args!("{name}: {problem}")))
        };
        let (low, high) = (read("low", low)?, read("high", high)?);
        typed!(&low, low => high.as_slice().and_then(|high| Self::new(low, high, &shape)))
            .map(|space| Self { foreign_dtype, ..space })
            .map_err(de::Error::custom)
    }
}
