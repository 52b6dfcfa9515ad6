//! Tests that span crates or backends.

mod conformance;
#[cfg(target_os = "linux")]
mod memory;
mod pytorch;
mod threads;
