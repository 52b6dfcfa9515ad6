#![doc = include_str!("../README.md")]

mod actor_critic;
mod error;
mod ppo;

pub use actor_critic::{ActorCritic, ActorCriticConfig};
pub use error::{Error, Result};
pub use ppo::{Decay, Ppo, PpoConfig, PpoStats};
