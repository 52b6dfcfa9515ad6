//! The spaces that a data set implies, for a run that names no env.

use std::path::Path;

use burn::tensor::{DType, TensorData};
use stoke_spaces::{BoxSpace, Space};

use super::source::Source;
use super::{blame, lacking};
use crate::{AgentResult, Result};

/// The observation space and the action space of a data set.
///
/// One integer a step is a Discrete up to its largest value, and so are several in an action. Other actions are a Box from their least values to their
/// greatest. Other observations are a Box without bounds.
///
/// # Errors
///
/// If the file cannot be read, or its observations are a Dict.
pub fn dataset_spaces(path: &Path) -> Result<[Space; 2]> {
    let read = || {
        let source = Source::open(path)?;
        let array = |key| {
            let data = source
                .array(key)?
                .filter(|data| !data.shape().is_empty() && data.num_elements() > 0);
            AgentResult::Ok(data.ok_or_else(|| format!("{}, so name its env", lacking(key)))?)
        };
        Ok([observation_space(&array("observations")?)?, action_space(&array("actions")?)?])
    };
    read().map_err(|fault| blame(path, fault))
}

fn observation_space(data: &TensorData) -> AgentResult<Space> {
    let shape = &data.shape()[1..];
    Ok(match data.dtype() {
        dtype if shape.is_empty() && !dtype.is_float() => action_space(data)?,
        DType::U8 => Space::uniform_box(0, u8::MAX, shape)?,
        DType::F64 => Space::uniform_box(f64::NEG_INFINITY, f64::INFINITY, shape)?,
        _ => Space::uniform_box(f32::NEG_INFINITY, f32::INFINITY, shape)?,
    })
}

fn action_space(data: &TensorData) -> AgentResult<Space> {
    let shape = &data.shape()[1..];
    let width = shape.iter().product();
    let (mut low, mut high) = (vec![f32::INFINITY; width], vec![f32::NEG_INFINITY; width]);
    for (at, value) in (0..width).cycle().zip(data.iter::<f32>()) {
        (low[at], high[at]) = (low[at].min(value), high[at].max(value));
    }
    if data.dtype().is_float() {
        return Ok(Space::Box(BoxSpace::new(&low, &high, shape)?));
    } else if low.iter().any(|&low| low < 0.0) {
        return Err("its choices do not count from 0, so name its env".into());
    }
    Ok(match Vec::from_iter(high.iter().map(|&high| (high as usize).saturating_add(1)))[..] {
        [count] => Space::discrete(count)?,
        ref counts => Space::multi_discrete(counts)?,
    })
}
