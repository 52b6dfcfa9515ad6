#![doc = include_str!("../README.md")]

pub mod blend;
pub mod carry;
pub mod dry_run;
mod error;
mod grads;
pub mod layers;
mod members;
mod modes;
pub mod norm;
pub mod parameter_list;
pub mod random;
pub mod recording;
mod role;
pub mod slots;
mod state;
mod tensor;
pub mod tensors;
pub mod walk;

pub use error::{Error, Mismatch, Result};
pub use grads::Grads;
pub use layers::ParamKind;
pub use members::{Member, count_parameters, deep_clone, members};
pub use role::Role;
pub use state::{Entry, StateDict, Stateful};
pub use tensor::AnyTensor;
