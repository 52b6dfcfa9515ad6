use stoke_spaces::{DType, Sample, Space};

use crate::{Env, Error, Observation, Result, Step, leaves};

/// Turns actions of an outer space into those of an env's `Box` of floats.
#[derive(Clone, Debug)]
struct Converter {
    outer: Space,
    /// The env's bounds for each element.
    bounds: Vec<[f64; 2]>,
    action: Sample,
}

impl Converter {
    /// The outer space has the shape and type of `inner`, and these bounds.
    fn new(inner: &Space, low: f64, high: f64) -> Result<Self> {
        match inner {
            Space::Box(space) if matches!(space.dtype(), DType::F32 | DType::F64) => Ok(Self {
                outer: leaves::new_box(space.dtype(), &[low], &[high], space.shape())?,
                bounds: space.low().into_iter().zip(space.high()).map(Into::into).collect(),
                action: Sample::zeros(inner),
            }),
            _ => Err(Error::InvalidConfig(format!(
                "to be rescaled or clipped, actions must be a Box of floats, not {inner}"
            ))),
        }
    }

    /// Applies `change` to each element and its bounds, and clips the result to those.
    #[expect(clippy::unnecessary_cast, reason = "one of the element types is f64")]
    fn convert(
        &mut self,
        action: &Sample,
        change: impl Fn(f64, [f64; 2]) -> f64,
    ) -> Result<&Sample> {
        self.outer.check(action).map_err(Error::InvalidAction)?;
        leaves::with_element!(action.dtype(), T => {
            let pairs = self.action.as_mut_slice::<T>()?.iter_mut().zip(action.as_slice::<T>()?);
            for ((to, &from), &[low, high]) in pairs.zip(&self.bounds) {
                *to = change(from as f64, [low, high]).clamp(low, high) as T;
            }
            Ok(&self.action)
        }; F32 f32, F64 f64)
    }
}

/// Takes actions between two numbers, and maps them linearly onto the env's bounds.
#[derive(Clone, Debug)]
pub struct RescaleAction<E> {
    env: E,
    range: [f64; 2],
    converter: Converter,
}

/// Takes actions of any size, and clips them to the env's bounds. NaN is an error.
#[derive(Clone, Debug)]
pub struct ClipAction<E> {
    env: E,
    converter: Converter,
}

accessors!(RescaleAction, ClipAction);

impl<E: Env> RescaleAction<E> {
    /// Makes every element of an action run from `low` to `high`.
    ///
    /// # Errors
    ///
    /// Unless `low < high`, the env's actions are a `Box` of floats, and all bounds are finite.
    pub fn new(env: E, low: f64, high: f64) -> Result<Self> {
        let inner = env.action_space();
        if !(low < high && (high as f32 - low as f32).is_normal()) {
            let problem = format!("actions need a finite, rising range, not {low} to {high}");
            return Err(Error::InvalidConfig(problem));
        }
        let converter = Converter::new(&inner, low, high)?;
        if !converter.bounds.as_flattened().iter().all(|bound| bound.is_finite()) {
            let problem = format!("to be rescaled, actions need finite bounds, unlike {inner}");
            return Err(Error::InvalidConfig(problem));
        }
        Ok(Self { env, range: [low, high], converter })
    }
}

impl<E: Env> Env for RescaleAction<E> {
    forward!(observation_space, reset, state, call, render);

    fn action_space(&self) -> Space {
        self.converter.outer.clone()
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
        let [from, to] = self.range;
        let action = self.converter.convert(action, |x, [low, high]| {
            let share = (x - from) / (to - from);
            low * (1.0 - share) + high * share
        })?;
        self.env.step(action, out)
    }
}

impl<E: Env> ClipAction<E> {
    /// Wraps an env whose actions are a `Box` of floats.
    pub fn new(env: E) -> Result<Self> {
        let converter = Converter::new(&env.action_space(), f64::NEG_INFINITY, f64::INFINITY)?;
        Ok(Self { env, converter })
    }
}

impl<E: Env> Env for ClipAction<E> {
    forward!(observation_space, reset, state, call, render);

    fn action_space(&self) -> Space {
        self.converter.outer.clone()
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
        self.env.step(self.converter.convert(action, |x, _| x)?, out)
    }
}
