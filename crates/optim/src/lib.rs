#![doc = include_str!("../README.md")]

mod adamw;
mod assigned;
mod binding;
mod config;
mod error;
mod groups;
mod rule;
mod schedule;
mod state;

pub use adamw::AdamW;
pub use config::AdamWConfig;
pub use error::{Error, Result};
pub use groups::{Group, ParamSettings};
pub use schedule::{Schedule, Scheduler};
pub use stoke_backend::Grads;
