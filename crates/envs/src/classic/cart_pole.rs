use rand::RngExt;
use serde_json::Value;
use stoke_rng::Rng;
use stoke_spaces::{Discrete, Sample, Space};

use super::{pictures, symmetric_box};
use crate::{Env, Error, Frame, Observation, Result, Step};

const GRAVITY: f64 = 9.8;
const CART_MASS: f64 = 1.0;
const POLE_MASS: f64 = 0.1;
const TOTAL_MASS: f64 = CART_MASS + POLE_MASS;
const HALF_POLE_LENGTH: f64 = 0.5;
const POLE_MOMENT: f64 = POLE_MASS * HALF_POLE_LENGTH;
const FORCE: f64 = 10.0;
const SECONDS_PER_STEP: f64 = 0.02;
const MAX_POSITION: f64 = 2.4;
const MAX_ANGLE: f64 = 12.0 * std::f64::consts::TAU / 360.0;

/// Balance a pole on a cart: Gymnasium's `CartPole-v1`, without its time limit.
///
/// The observation is the [state](Self::state) as `f32`. Action 0 pushes left and 1 pushes right.
/// Every step earns 1, and the episode terminates once the pole leans more than 12° or the cart is
/// more than 2.4 from the centre.
#[derive(Clone, Debug)]
pub struct CartPole {
    /// `None` until the first reset.
    state: Option<[f64; 4]>,
    terminated: bool,
    /// The reward of a step that goes on, and of one that terminates.
    rewards: [f64; 2],
    actions: Discrete,
    rng: Rng,
}

impl CartPole {
    /// Creates the env. Until a reset gives it a seed, its seed is 0.
    pub fn new() -> Self {
        let actions = Discrete::new(2).expect("two actions are a valid space");
        Self { state: None, terminated: false, rewards: [1.0; 2], actions, rng: Rng::new(0) }
    }

    /// Chooses Sutton and Barto's rewards: -1 for the step that terminates, and 0 for the others.
    #[must_use]
    pub fn with_sutton_barto_reward(self, on: bool) -> Self {
        Self { rewards: if on { [0.0, -1.0] } else { [1.0; 2] }, ..self }
    }

    /// The cart's position and velocity and the pole's angle and angular velocity, once reset.
    pub fn state(&self) -> Option<[f64; 4]> {
        self.state
    }

    /// Continues from the given [state](Self::state).
    pub fn set_state(&mut self, state: [f64; 4]) {
        self.state = Some(state);
        self.terminated = false;
    }
}

/// The sine and cosine. Within an episode the angle is so small that six terms of each Taylor
/// series are exact to rounding, and faster than the maths library.
#[inline]
fn sin_cos(angle: f64) -> (f64, f64) {
    const SIN: [f64; 5] = [-6.0, 120.0, -5040.0, 362_880.0, -39_916_800.0];
    const COS: [f64; 5] = [-2.0, 24.0, -720.0, 40_320.0, -3_628_800.0];
    if angle.abs() > MAX_ANGLE {
        return angle.sin_cos();
    }
    let square = angle * angle;
    let fourth = square * square;
    let tail = |factorials: [f64; 5]| {
        let [a, b, c, d, e] = factorials.map(f64::recip);
        square * (a + b * square + fourth * (c + d * square + e * fourth))
    };
    (angle + angle * tail(SIN), 1.0 + tail(COS))
}

impl Default for CartPole {
    fn default() -> Self {
        Self::new()
    }
}

impl Env for CartPole {
    fn observation_space(&self) -> Space {
        // Twice the limits, so that the final observation is inside too.
        let high = [2.0 * MAX_POSITION, f64::INFINITY, 2.0 * MAX_ANGLE, f64::INFINITY];
        symmetric_box(high.map(|x| x as f32))
    }

    fn action_space(&self) -> Space {
        self.actions.into()
    }

    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<()> {
        if let Some(seed) = seed {
            self.rng = Rng::new(seed);
        }
        let state = std::array::from_fn(|_| self.rng.random_range(-0.05..0.05));
        out.set(&state.map(|x: f64| x as f32))?;
        self.set_state(state);
        Ok(())
    }

    #[inline]
    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
        let (Some([x, velocity, angle, spin]), false) = (self.state, self.terminated) else {
            return Err(Error::NeedsReset);
        };
        let force = [-FORCE, FORCE][self.actions.index_of(action).map_err(Error::InvalidAction)?];

        // Constants are divided first, since a step spends its time waiting on this chain.
        let (sin, cos) = sin_cos(angle);
        let push = (force + POLE_MOMENT * (spin * spin) * sin) * (1.0 / TOTAL_MASS);
        let angular_acceleration = (GRAVITY * sin - cos * push)
            / (HALF_POLE_LENGTH * 4.0 / 3.0 - POLE_MOMENT / TOTAL_MASS * (cos * cos));
        let acceleration = push - POLE_MOMENT / TOTAL_MASS * cos * angular_acceleration;
        let state @ [x, _, angle, _] = [
            x + SECONDS_PER_STEP * velocity,
            velocity + SECONDS_PER_STEP * acceleration,
            angle + SECONDS_PER_STEP * spin,
            spin + SECONDS_PER_STEP * angular_acceleration,
        ];

        out.set(&state.map(|x| x as f32))?;
        self.state = Some(state);
        self.terminated = x.abs() > MAX_POSITION || angle.abs() > MAX_ANGLE;
        Ok(Step::new(self.rewards[usize::from(self.terminated)]).with_terminated(self.terminated))
    }

    fn save(&self) -> Option<Value> {
        crate::state::save((&self.state, &self.terminated, &self.rng))
    }

    fn restore(&mut self, state: &Value) -> Result<()> {
        (self.state, self.terminated, self.rng) = crate::state::read(state)?;
        Ok(())
    }

    fn render(&mut self) -> Result<Option<Frame>> {
        Ok(Some(pictures::cart_pole(self.state.ok_or(Error::NeedsReset)?)))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_series_equal_the_maths_library() {
        for angle in (-3000..=3000).map(|i| f64::from(i) * 1e-4) {
            let (sin, cos) = super::sin_cos(angle);
            assert!((sin - angle.sin()).abs().max((cos - angle.cos()).abs()) < 3e-16, "{angle}");
        }
    }
}
