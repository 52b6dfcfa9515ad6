//! Gymnasium's classic control tasks.

mod acrobot;
mod canvas;
mod cart_pole;
pub(crate) mod factories;
mod mountain_car;
mod pendulum;
mod pictures;

pub use acrobot::Acrobot;
pub use cart_pole::CartPole;
pub use mountain_car::{MountainCar, MountainCarContinuous};
pub use pendulum::Pendulum;
use stoke_spaces::{BoxSpace, Sample, Space};

use crate::{Error, Result};

/// The vectors from `-high` to `high`.
fn symmetric_box<const N: usize>(high: [f32; N]) -> Space {
    BoxSpace::new(&high.map(|x| -x), &high, &[N]).expect("the bounds are positive").into()
}

/// The number in an action of `space`, a box of one `f32`. It may be out of bounds, but not NaN.
fn scalar_action(space: &Space, action: &Sample) -> Result<f64> {
    match action.as_slice::<f32>() {
        Ok(&[value]) if action.shape() == [1] && !value.is_nan() => Ok(value.into()),
        _ => {
            let problem = space.check(action).expect_err("the space has only single numbers");
            Err(Error::InvalidAction(problem))
        }
    }
}
