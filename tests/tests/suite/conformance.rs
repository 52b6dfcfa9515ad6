//! The conformance suite, on each backend of this build.

use std::io::{self, Write};
use std::process::Command;

/// Runs the suite, and shows its report even if it passes.
fn passes_on(device: &str) -> bool {
    let output = Command::new(env!("CARGO_BIN_EXE_conformance")).arg(device).output().unwrap();
    io::stderr().write_all(&[&output.stdout[..], &output.stderr].concat()).unwrap();
    output.status.success() && output.stdout.starts_with(format!("device: {device}").as_bytes())
}

#[test]
fn on_flex() {
    assert!(passes_on("cpu"));
}

#[test]
#[cfg(feature = "wgpu")]
fn on_wgpu() {
    assert!(passes_on("wgpu"));
}

#[test]
#[cfg(feature = "tch")]
fn on_tch() {
    assert!(passes_on("tch"));
}

#[test]
fn a_missing_device_is_no_reason_to_use_another() {
    let output = Command::new(env!("CARGO_BIN_EXE_conformance")).arg("wgpu:99").output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty());
}
