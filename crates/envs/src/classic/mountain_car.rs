use rand::RngExt;
use serde_json::Value;
use stoke_rng::Rng;
use stoke_spaces::{BoxSpace, Discrete, Sample, Space};

use super::{pictures, scalar_action, symmetric_box};
use crate::{Env, Error, Frame, Observation, Result, Step};

const GRAVITY: f64 = 0.0025;
const MIN_POSITION: f64 = -1.2;
const MAX_POSITION: f64 = 0.6;
const MAX_SPEED: f64 = 0.07;

/// The car and the valley, which both tasks share.
#[derive(Clone, Debug)]
struct Car {
    /// `None` until the first reset.
    state: Option<[f64; 2]>,
    terminated: bool,
    goal_position: f64,
    goal_velocity: f64,
    rng: Rng,
}

impl Car {
    fn new(goal_position: f64) -> Self {
        Self { state: None, terminated: false, goal_position, goal_velocity: 0.0, rng: Rng::new(0) }
    }

    fn move_to(&mut self, state: [f64; 2], out: &mut Observation) -> Result<()> {
        out.set(&state.map(|x| x as f32))?;
        (self.state, self.terminated) = (Some(state), false);
        Ok(())
    }

    /// Takes a step with the engine's `push`, and tells whether it reached the goal.
    fn drive(&mut self, push: f64, out: &mut Observation) -> Result<bool> {
        let (Some([position, velocity]), false) = (self.state, self.terminated) else {
            return Err(Error::NeedsReset);
        };
        let acceleration = push - GRAVITY * (3.0 * position).cos();
        let velocity = (velocity + acceleration).clamp(-MAX_SPEED, MAX_SPEED);
        let position = (position + velocity).clamp(MIN_POSITION, MAX_POSITION);
        let velocity = if position == MIN_POSITION { velocity.max(0.0) } else { velocity };
        self.move_to([position, velocity], out)?;
        self.terminated = position >= self.goal_position && velocity >= self.goal_velocity;
        Ok(self.terminated)
    }
}

/// Rock a weak car out of a valley: Gymnasium's `MountainCar-v0`, without its time limit.
///
/// The observation is the [state](Self::state) as `f32`. Actions 0, 1 and 2 push left, coast and
/// push right. Every step earns -1, and the episode terminates at position 0.5.
#[derive(Clone, Debug)]
pub struct MountainCar {
    car: Car,
    actions: Discrete,
}

impl MountainCar {
    /// Creates the env. Until a reset gives it a seed, its seed is 0.
    pub fn new() -> Self {
        let actions = Discrete::new(3).expect("three actions are a valid space");
        Self { car: Car::new(0.5), actions }
    }

    fn act(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
        let force = self.actions.index_of(action).map_err(Error::InvalidAction)? as f64 - 1.0;
        Ok(Step::new(-1.0).with_terminated(self.car.drive(0.001 * force, out)?))
    }
}

/// [`MountainCar`] with a throttle: Gymnasium's `MountainCarContinuous-v0`, without its time limit.
///
/// The action is one `f32` force, which is clipped to ±1; NaN is an error. A step earns
/// `-0.1 force²`, of the force before clipping as in Gymnasium, and 100 more if it reaches position
/// 0.45, which terminates the episode.
#[derive(Clone, Debug)]
pub struct MountainCarContinuous {
    car: Car,
    actions: Space,
}

impl MountainCarContinuous {
    /// Creates the env. Until a reset gives it a seed, its seed is 0.
    pub fn new() -> Self {
        Self { car: Car::new(0.45), actions: symmetric_box([1.0]) }
    }

    fn act(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
        let force = scalar_action(&self.actions, action)?;
        let arrived = self.car.drive(0.0015 * force.clamp(-1.0, 1.0), out)?;
        let prize = if arrived { 100.0 } else { 0.0 };
        Ok(Step::new(prize - 0.1 * (force * force)).with_terminated(arrived))
    }
}

/// All that does not depend on the kind of action.
macro_rules! car_env {
    ($env:ident) => {
        impl $env {
            /// Sets the least velocity at which the goal counts, 0 by default.
            #[must_use]
            pub fn with_goal_velocity(mut self, goal_velocity: f64) -> Self {
                self.car.goal_velocity = goal_velocity;
                self
            }

            /// The car's position and velocity, once reset.
            pub fn state(&self) -> Option<[f64; 2]> {
                self.car.state
            }

            /// Continues from the given [state](Self::state).
            pub fn set_state(&mut self, state: [f64; 2]) {
                (self.car.state, self.car.terminated) = (Some(state), false);
            }
        }

        impl Default for $env {
            fn default() -> Self {
                Self::new()
            }
        }

        impl Env for $env {
            fn observation_space(&self) -> Space {
                let low = [MIN_POSITION as f32, -MAX_SPEED as f32];
                let high = [MAX_POSITION as f32, MAX_SPEED as f32];
                BoxSpace::new(&low, &high, &[2]).expect("the bounds are in order").into()
            }

            fn action_space(&self) -> Space {
                self.actions.clone().into()
            }

            fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<()> {
                if let Some(seed) = seed {
                    self.car.rng = Rng::new(seed);
                }
                let position = self.car.rng.random_range(-0.6..-0.4);
                self.car.move_to([position, 0.0], out)
            }

            fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step> {
                self.act(action, out)
            }

            fn save(&self) -> Option<Value> {
                crate::state::save((&self.car.state, &self.car.terminated, &self.car.rng))
            }

            fn restore(&mut self, state: &Value) -> Result<()> {
                (self.car.state, self.car.terminated, self.car.rng) = crate::state::read(state)?;
                Ok(())
            }

            fn render(&mut self) -> Result<Option<Frame>> {
                let [position, _] = self.car.state.ok_or(Error::NeedsReset)?;
                Ok(Some(pictures::mountain_car(position, self.car.goal_position)))
            }
        }
    };
}

car_env!(MountainCar);
car_env!(MountainCarContinuous);
