//! The Atari pipeline. A Python worker plays the game and pools its frames
//! (`gym/python/atari.py`); they are resized and stacked here.

mod config;
mod resize;
mod screens;

pub use config::AtariConfig;
pub(crate) use screens::Screens;
