#![doc = include_str!("../README.md")]

mod device;
mod error;
#[doc(hidden)]
pub mod fused;
mod grads;
mod members;
mod state;
mod tensor;
#[doc(hidden)]
pub mod walk;

pub use device::{auto_device, device, device_name, devices, instruction_set, seed, seed_randomly};
pub use error::{Error, Mismatch, Result};
pub use grads::Grads;
pub use members::{Member, Role, count_parameters, declare_buffer, deep_clone, members};
pub use state::{Entry, StateDict, Stateful};
pub use tensor::AnyTensor;
