//! Tests that span crates or backends.

mod conformance;
#[cfg(target_os = "linux")]
mod memory;
mod own_layer;
mod pytorch;
mod threads;
