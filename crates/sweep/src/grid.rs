//! A grid, whose points are computed from their numbers and never stored.

use std::collections::HashSet;

use serde_json::Value;

use crate::distribution::{Choice, Distribution, Shape};
use crate::fields::{Numeral, Reading};
use crate::parameter::Parameter;
use crate::{Error, Result};

#[derive(Clone, Debug)]
pub(crate) struct Grid(Vec<Axis>);

/// One parameter's values, of which there is at least one.
#[derive(Clone, Debug)]
enum Axis {
    List(Vec<Value>),
    Integers { first: i64, step: u64, len: u64 },
    Floats { first: f64, step: f64, len: u64 },
}

impl Grid {
    pub(crate) fn new(parameters: &[Parameter]) -> Result<Self> {
        let axis = |Parameter { path, distribution }: &Parameter| {
            Axis::new(distribution).map_err(|reason| Error::parameter(path, reason))
        };
        parameters.iter().map(axis).collect::<Result<_, _>>().map(Self)
    }

    /// The number of points, or `u64::MAX` if there are more.
    pub(crate) fn len(&self) -> u64 {
        self.0.iter().map(Axis::len).fold(1, u64::saturating_mul)
    }

    /// The last axis changes fastest.
    pub(crate) fn point(&self, mut number: u64) -> Vec<Value> {
        let mut values = Vec::new();
        for axis in self.0.iter().rev() {
            values.push(axis.get(number % axis.len()));
            number /= axis.len();
        }
        values.reverse();
        values
    }
}

impl Axis {
    fn new(distribution: &Distribution) -> Reading<Self> {
        match *distribution {
            Distribution::Choice(Choice { ref values, cumulative: None }) => {
                let mut seen = HashSet::new();
                let distinct = values.iter().filter(|value| seen.insert(canonical(value)));
                Ok(Self::List(distinct.cloned().collect()))
            }
            Distribution::Choice(_) => Err("a grid takes no `probabilities`".into()),
            Distribution::Integers { min, max } => {
                Ok(Self::Integers { first: min, step: 1, len: max.abs_diff(min).saturating_add(1) })
            }
            Distribution::Real { shape: Shape::Uniform { min, max }, q: Some(q) } => {
                Self::range(min, max, q)
            }
            Distribution::Real { .. } => {
                Err("a grid takes only `value`, `values`, `int_uniform` and `q_uniform`".into())
            }
        }
    }

    /// `numpy.arange(min, max, q)`, with its rounding.
    fn range(min: Numeral, max: Numeral, q: Numeral) -> Reading<Self> {
        if let (Numeral::Integer(first), Numeral::Integer(max), Numeral::Integer(q)) = (min, max, q)
        {
            let step = q.unsigned_abs();
            return Ok(Self::Integers { first, step, len: max.abs_diff(first).div_ceil(step) });
        }
        let (first, max, q) = (min.float(), max.float(), q.float());
        if q < 4.0 * f64::EPSILON * first.abs().max(max.abs()) {
            return Err("`q` is too small to tell neighbouring points apart".into());
        }
        let len = ((max - first) / q).ceil().max(1.0) as u64;
        Ok(Self::Floats { first, step: if len > 1 { (first + q) - first } else { 0.0 }, len })
    }

    fn len(&self) -> u64 {
        match *self {
            Self::List(ref values) => values.len() as u64,
            Self::Integers { len, .. } | Self::Floats { len, .. } => len,
        }
    }

    fn get(&self, index: u64) -> Value {
        match *self {
            Self::List(ref values) => values[index as usize].clone(),
            Self::Integers { first, step, .. } => {
                first.saturating_add_unsigned(index * step).into()
            }
            Self::Floats { first, step, .. } => (first + index as f64 * step).into(),
        }
    }
}

/// One spelling for equal values, such as `1e6` and `1000000`.
fn canonical(value: &Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => {
            Numeral::of(value).and_then(Numeral::whole).map_or_else(|| value.clone(), Value::from)
        }
        Value::Array(items) => items.iter().map(canonical).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (key, canonical(value))).collect(),
        _ => value.clone(),
    }
}
