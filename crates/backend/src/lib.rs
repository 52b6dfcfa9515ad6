#![doc = include_str!("../README.md")]

mod device;

pub use device::{
    DeviceChoice, adapter_name, auto_device, check_device, choose_device, device, device_name,
    devices, instruction_set, is_cpu, is_gpu, seed, seed_randomly, tf32_use,
};
pub use stoke_reflect::carry::{Backup, Carried, Carrier};
pub use stoke_reflect::layers::{declare_buffer, declare_parameter};
pub use stoke_reflect::random::with_generator;
pub use stoke_reflect::{
    AnyTensor, Entry, Error, Grads, Member, Mismatch, ParamKind, Result, Role, StateDict, Stateful,
    count_parameters, deep_clone, members,
};
