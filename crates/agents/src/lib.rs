#![doc = include_str!("../README.md")]

mod actor_critic;
mod agent;
mod dqn;
mod episodes;
mod error;
mod experience;
#[cfg(test)]
mod fixture;
mod inheritance;
mod memory;
mod ppo;
mod sac;
mod settings;
mod status;

pub use actor_critic::{ActorCritic, ActorCriticConfig};
pub use agent::{Agent, AgentResult, Start};
pub use dqn::{Dqn, DqnConfig, DqnStats, Greedy, QFunction, QNetwork, QNetworkConfig};
pub use episodes::Episodes;
pub use error::{Error, Result};
pub use experience::{Experience, ExperienceConfig};
pub use inheritance::Inheritance;
pub use ppo::{Ppo, PpoConfig, PpoStats};
pub use sac::{Critics, Sac, SacActor, SacConfig, SacCritics, SacNetworksConfig, SacStats};
pub use settings::Decay;
