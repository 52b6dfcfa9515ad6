#![doc = include_str!("../README.md")]

mod dqn;
mod ppo;
mod sac;
mod shared;

pub use dqn::network::{DqnNetwork, Greedy, QFunction, QNetwork, QNetworkConfig};
pub use dqn::{Dqn, DqnAlgorithm, DqnConfig, DqnSettings};
pub use ppo::actor_critic::ActorCritic;
pub use ppo::network::{ActorCriticConfig, PpoNetwork};
pub use ppo::stats::PpoStats;
pub use ppo::{Ppo, PpoAlgorithm, PpoConfig, PpoSettings};
pub use sac::networks::{Critics, SacActor, SacCritics, SacNetworks, SacNetworksConfig};
pub use sac::{Sac, SacAlgorithm, SacConfig, SacSettings};
pub use stoke_learner::{
    Agent, AgentResult, Decay, Episodes, Error, Experience, ExperienceConfig, Given, Inheritance,
    Result, Start, Stats,
};
