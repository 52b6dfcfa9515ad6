use std::array;
use std::f64::consts::{PI, TAU};

use rand::RngExt;
use serde_json::Value;
use stoke_rng::Rng;
use stoke_spaces::{Discrete, Sample, Space};

use super::{pictures, symmetric_box};
use crate::{Env, Error, Frame, Observation, Result, Step};

const GRAVITY: f64 = 9.8;
const MAX_SPEEDS: [f64; 2] = [4.0 * PI, 9.0 * PI];
const SECONDS_PER_STEP: f64 = 0.2;

/// Swing a two-link chain above a line: Gymnasium's `Acrobot-v1`, without its time limit.
///
/// The observation is the cosine and sine of each angle, then both angular speeds, as `f32`.
/// Actions 0, 1 and 2 put a torque of -1, 0 and 1 on the middle joint. Every step earns -1, except
/// the one that lifts the tip a link's length above the hinge, which earns 0 and terminates.
#[derive(Clone, Debug)]
pub struct Acrobot {
    /// `None` until the first reset.
    state: Option<[f64; 4]>,
    terminated: bool,
    actions: Discrete,
    rng: Rng,
}

impl Acrobot {
    /// Creates the env. Until a reset gives it a seed, its seed is 0.
    pub fn new() -> Self {
        let actions = Discrete::new(3).expect("three actions are a valid space");
        Self { state: None, terminated: false, actions, rng: Rng::new(0) }
    }

    /// The upper link's angle from straight down, the lower link's angle from the upper, and their
    /// angular speeds, once reset.
    pub fn state(&self) -> Option<[f64; 4]> {
        self.state
    }

    /// Continues from the given [state](Self::state).
    pub fn set_state(&mut self, state: [f64; 4]) {
        self.state = Some(state);
        self.terminated = false;
    }

    fn move_to(&mut self, state: [f64; 4], out: &mut Observation) -> Result<()> {
        let ((sin1, cos1), (sin2, cos2)) = (state[0].sin_cos(), state[1].sin_cos());
        out.set(&[cos1, sin1, cos2, sin2, state[2], state[3]].map(|x| x as f32))?;
        self.set_state(state);
        Ok(())
    }
}

/// The state's rate of change, by Sutton and Barto's equations for links whose mass, length and
/// moment of inertia are 1, and whose centres of mass are halfway along.
fn rates([upper, lower, upper_speed, lower_speed]: [f64; 4], torque: f64) -> [f64; 4] {
    let (sin, cos) = lower.sin_cos();
    let (inertia, coupling) = (3.5 + cos, 1.25 + 0.5 * cos);
    let lower_load = 0.5 * GRAVITY * (upper + lower).sin();
    let upper_load = lower_load + 1.5 * GRAVITY * upper.sin()
        - sin * lower_speed * (0.5 * lower_speed + upper_speed);
    let centrifugal = 0.5 * sin * (upper_speed * upper_speed);
    let lower_acceleration = (torque + coupling / inertia * upper_load - centrifugal - lower_load)
        / (1.25 - coupling * coupling / inertia);
    let upper_acceleration = -(coupling * lower_acceleration + upper_load) / inertia;
    [upper_speed, lower_speed, upper_acceleration, lower_acceleration]
}

/// One step of the fourth-order Runge-Kutta method.
fn integrate(state: [f64; 4], torque: f64) -> [f64; 4] {
    let after = |share: f64, rate: [f64; 4]| {
        array::from_fn(|i| state[i] + share * SECONDS_PER_STEP * rate[i])
    };
    let k1 = rates(state, torque);
    let k2 = rates(after(0.5, k1), torque);
    let k3 = rates(after(0.5, k2), torque);
    let k4 = rates(after(1.0, k3), torque);
    after(1.0 / 6.0, array::from_fn(|i| k1[i] + 2.0 * k2[i] + 2.0 * k3[i] + k4[i]))
}

impl Default for Acrobot {
    fn default() -> Self {
        Self::new()
    }
}

impl Env for Acrobot {
    fn observation_space(&self) -> Space {
        symmetric_box([1.0, 1.0, 1.0, 1.0, MAX_SPEEDS[0] as f32, MAX_SPEEDS[1] as f32])
    }

    fn action_space(&self) -> Space {
        self.actions.into()
    }

    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<()> {
        if let Some(seed) = seed {
            self.rng = Rng::new(seed);
        }
        let state = array::from_fn(|_| self.rng.random_range(-0.1..0.1));
        self.move_to(state, out)
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
        let (Some(state), false) = (self.state, self.terminated) else {
            return Err(Error::NeedsReset);
        };
        let torque = self.actions.index_of(action).map_err(Error::InvalidAction)? as f64 - 1.0;
        let next = integrate(state, torque);
        let [upper, lower] = [0, 1].map(|i| (next[i] + PI).rem_euclid(TAU) - PI);
        let speeds = [0, 1].map(|i| next[2 + i].clamp(-MAX_SPEEDS[i], MAX_SPEEDS[i]));
        self.move_to([upper, lower, speeds[0], speeds[1]], out)?;
        self.terminated = -upper.cos() - (upper + lower).cos() > 1.0;
        Ok(Step::new(if self.terminated { 0.0 } else { -1.0 }).with_terminated(self.terminated))
    }

    fn save(&self) -> Option<Value> {
        crate::state::save((&self.state, &self.terminated, &self.rng))
    }

    fn restore(&mut self, state: &Value) -> Result<()> {
        (self.state, self.terminated, self.rng) = crate::state::read(state)?;
        Ok(())
    }

    fn render(&mut self) -> Result<Option<Frame>> {
        Ok(Some(pictures::acrobot(self.state.ok_or(Error::NeedsReset)?)))
    }
}
