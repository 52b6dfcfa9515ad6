#![doc = include_str!("../README.md")]

pub mod distribution;
mod error;
mod init;
pub mod loss;
mod mlp;

pub use error::{Error, Result};
pub use init::Init;
pub use mlp::{Mlp, MlpConfig};
pub use stoke_backend::fused::Activation;
