#![doc = include_str!("../README.md")]

mod error;
mod gradients;
mod launcher;
mod link;
mod merge;
mod reduce;
mod state;
mod transport;
mod values;
mod watchdog;
mod world;

pub use error::{Error, Result};
pub use merge::Merge;
pub use reduce::{Number, Reduction};
pub use world::World;
