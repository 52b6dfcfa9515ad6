//! Gymnasium's classic control tasks.

mod cart_pole;
mod pendulum;

pub use cart_pole::CartPole;
pub use pendulum::Pendulum;
use stoke_spaces::{BoxSpace, Space};

/// The vectors from `-high` to `high`.
fn symmetric_box<const N: usize>(high: [f32; N]) -> Space {
    BoxSpace::new(&high.map(|x| -x), &high, &[N]).expect("the bounds are positive").into()
}
