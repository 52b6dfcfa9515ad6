#![doc = include_str!("../README.md")]

mod access;
mod array;
mod buffer;
#[cfg_attr(not(feature = "flex"), path = "flex/absent.rs")]
mod flex;
mod node;
mod op;
mod tape;

pub use access::dispatch;
pub use array::Array;
pub use buffer::Buffer;
pub use flex::{as_floats, device, holds, is_host, is_sole, modify, values, values_mut};
pub use node::Operands;
pub use op::{MAX_INPUTS, Op, Sink};
pub use tape::{Tape, unfused};
