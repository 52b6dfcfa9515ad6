#![doc = include_str!("../README.md")]

mod bc;
mod crossq;
mod dqn;
mod ppo;
mod pqn;
mod sac;
mod shared;
mod td3;
mod td3_bc;
mod tqc;

pub use bc::{Bc, BcAlgorithm, BcConfig, BcPolicy, BcPolicyConfig};
pub use crossq::networks::{CrossQActor, CrossQCritics, CrossQNetworksConfig};
pub use crossq::{CrossQ, CrossQAlgorithm, CrossQConfig};
pub use dqn::network::{DqnNetwork, Greedy, QFunction, QNetwork, QNetworkConfig};
pub use dqn::{Dqn, DqnAlgorithm, DqnConfig, DqnSettings};
pub use ppo::actor_critic::ActorCritic;
pub use ppo::network::{ActorCriticConfig, PpoNetwork};
pub use ppo::stats::PpoStats;
pub use ppo::{Ppo, PpoAlgorithm, PpoConfig, PpoSettings};
pub use pqn::{Pqn, PqnAlgorithm, PqnConfig, PqnPolicy};
pub use sac::networks::{Critics, SacActor, SacCritics, SacNetworks, SacNetworksConfig};
pub use sac::{Sac, SacAlgorithm, SacConfig, SacSettings};
pub use stoke_learner::{
    Agent, AgentResult, Decay, Episodes, Error, Experience, ExperienceConfig, Given, Inheritance,
    Result, Start, Stats,
};
pub use td3::{Td3, Td3Algorithm, Td3Config};
pub use td3_bc::{Td3Bc, Td3BcAlgorithm, Td3BcConfig};
pub use tqc::{Tqc, TqcAlgorithm, TqcConfig};
