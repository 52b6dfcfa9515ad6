#![doc = include_str!("../README.md")]

#[doc(hidden)]
pub mod carry;
mod device;
mod error;
mod grads;
#[doc(hidden)]
pub mod layers;
mod members;
#[doc(hidden)]
pub mod norm;
#[doc(hidden)]
pub mod random;
#[doc(hidden)]
pub mod recording;
mod role;
#[doc(hidden)]
pub mod slots;
mod state;
mod tensor;
#[doc(hidden)]
pub mod walk;

pub use carry::{Carried, Carrier};
#[doc(hidden)]
pub use device::tf32_use;
pub use device::{auto_device, device, device_name, devices, instruction_set, seed, seed_randomly};
pub use error::{Error, Mismatch, Result};
pub use grads::Grads;
pub use layers::{ParamKind, declare_buffer, declare_parameter};
pub use members::{Member, count_parameters, deep_clone, members};
pub use random::with_generator;
pub use role::Role;
pub use state::{Entry, StateDict, Stateful};
pub use tensor::AnyTensor;
