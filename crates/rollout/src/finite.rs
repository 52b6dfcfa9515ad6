//! Finds the numbers of an env's step that are not finite.

use stoke_envs::VecStep;
use stoke_spaces::{Batch, DType};

use crate::{Error, Result};

pub(crate) fn check_rewards(outcome: &VecStep, step: u64) -> Result<()> {
    match first_fault(outcome.rewards(), |reward| reward) {
        Some((env, value)) => Err(Error::NotFinite { env, what: "a reward", value, step }),
        None => Ok(()),
    }
}

pub(crate) fn check_observations(outcome: &VecStep, step: u64) -> Result<()> {
    let last = |(row, value): (usize, f32)| (outcome.episodes()[row].env, value);
    match in_batch(outcome.observations())
        .or_else(|| in_batch(outcome.final_observations()).map(last))
    {
        Some((env, value)) => Err(Error::NotFinite { env, what: "an observation", value, step }),
        None => Ok(()),
    }
}

/// The row and the value.
pub(crate) fn in_batch(batch: &Batch) -> Option<(usize, f32)> {
    let in_leaf = |leaf: &Batch| {
        let (at, value) = match leaf.dtype() {
            DType::F32 => first_fault(leaf.as_slice().ok()?, |x| x)?,
            DType::F64 => first_fault(leaf.as_slice().ok()?, |x: f64| x as f32)?,
            _ => return None,
        };
        Some((at / leaf.row_shape().iter().product::<usize>(), value))
    };
    if batch.is_empty() { None } else { batch.leaves().find_map(in_leaf) }
}

/// The place and the value, as a network would get it.
pub(crate) fn first_fault<T: Copy>(values: &[T], float: impl Fn(T) -> f32) -> Option<(usize, f32)> {
    let floats = || values.iter().map(|&value| float(value));
    // The first pass has no branch, and so is vectorised.
    let are_finite = floats().fold(true, |all, x| all & x.is_finite());
    if are_finite { None } else { floats().enumerate().find(|(_, x)| !x.is_finite()) }
}
