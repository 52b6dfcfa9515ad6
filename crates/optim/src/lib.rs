#![doc = include_str!("../README.md")]

mod adamw;
mod config;
mod error;

pub use adamw::AdamW;
pub use config::AdamWConfig;
pub use error::{Error, Result};
