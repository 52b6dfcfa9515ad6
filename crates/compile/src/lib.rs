#![doc = include_str!("../README.md")]

mod budget;
mod bundle;
mod cache;
mod call;
mod check;
mod compiled;
mod differentiate;
mod gpu;
mod graph;
mod layout;
mod modules;
mod notice;
#[cfg(feature = "onnx")]
pub mod onnx;
mod plan;
mod plans;
mod program;
mod record;
mod simplify;
mod snapshot;
mod status;
mod trial;
mod update;
mod watch;

pub use bundle::{Bundle, Packed};
pub use compiled::Compiled;
pub use modules::{Modules, Reads, Trains};
pub use snapshot::Snapshot;
pub use status::{Reason, Status};
pub use stoke_backend::{Carried, Carrier, Grads};
pub use stoke_reflect::recording::stop_gradient;
pub use update::Update;
