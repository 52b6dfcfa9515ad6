//! The Atari pipeline.

mod config;

pub use config::AtariConfig;
