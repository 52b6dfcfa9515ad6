#![doc = include_str!("../README.md")]

#[cfg(feature = "cube")]
mod fusion;
#[cfg_attr(not(feature = "cube"), path = "graph/absent.rs")]
mod graph;

#[cfg(feature = "cube")]
pub use fusion::set_up_fusion;
#[cfg(not(feature = "cube"))]
pub use graph::set_up_fusion;
pub use graph::{Graph, has_graphs};
