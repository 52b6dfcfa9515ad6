#![doc = include_str!("../README.md")]

mod collector;
mod distribution;
mod error;
mod evaluate;
mod policy;
mod storage;

pub use collector::{ActionChoice, Collector, CollectorState};
pub use distribution::ActionDistribution;
pub use error::{Error, Result};
pub use evaluate::evaluate;
pub use policy::{Policy, PolicyInput, PolicyOutput};
pub use storage::{Minibatch, Rollout, RolloutStorage};
