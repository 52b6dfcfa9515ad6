#![doc = include_str!("../README.md")]

mod config;
mod distribution;
mod error;
mod fields;
mod grid;
mod parameter;
mod search;
mod tpe;
mod trial;

pub use config::{Goal, SweepConfig};
pub use error::{Error, Result};
pub use search::Sweep;
pub use trial::Trial;
