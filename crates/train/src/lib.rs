#![doc = include_str!("../README.md")]

mod algorithm;
mod catalog;
mod changes;
mod envs;
mod episodes;
mod error;
mod evaluation;
mod export;
mod first_release;
mod foreign_keys;
mod init_from;
mod many;
mod network;
mod ranks;
mod run;
mod run_files;
mod run_settings;
mod seat;
mod settings;
mod statistics;
mod trained;
mod training;
mod video;

pub use catalog::Catalog;
pub use error::{Error, ErrorKind, Result};
pub use evaluation::Evaluation;
pub use many::{Jobs, Ranking, Search, SeedRuns};
pub use ranks::follow;
pub use run::Run;
pub use settings::Settings;
pub use stoke_agents::{Agent, AgentResult, Episodes, Inheritance, Start};
pub use stoke_dist::World;
pub use stoke_run::Shutdown;
pub use stoke_run::config::Layers;
pub use trained::TrainedPolicy;
pub use training::{Event, Outcome};
