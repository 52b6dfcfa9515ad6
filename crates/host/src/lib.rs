#![doc = include_str!("../README.md")]

mod access;
mod array;
mod buffer;
#[cfg_attr(not(feature = "flex"), path = "flex/absent.rs")]
mod flex;
#[cfg_attr(not(feature = "cube"), path = "graph/absent.rs")]
mod graph;
mod node;
mod op;
mod tape;

pub use access::dispatch;
pub use array::Array;
pub use buffer::Buffer;
pub use flex::{as_floats, holds, is_host, is_sole, modify, values, values_mut};
pub use graph::{Graph, has_graphs};
pub use node::Operands;
pub use op::{MAX_INPUTS, Op, Sink};
pub use tape::{Tape, unfused};
