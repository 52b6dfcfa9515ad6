#![doc = include_str!("../README.md")]

#[cfg_attr(not(feature = "cube"), path = "graph/absent.rs")]
mod graph;

pub use graph::{Graph, has_graphs};
