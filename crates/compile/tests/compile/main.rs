//! Compiled functions against the same functions in eager Burn.

mod changes;
mod draws;
mod graphs;
mod layers;
mod limits;
mod memory;
mod net;
mod notices;
mod operations;
mod soundness;
mod traps;
mod updates;

use std::process::Command;

use burn::tensor::{Device, Tensor, TensorData};
use stoke_backend::AnyTensor;
use stoke_compile::Grads;
use stoke_rng::Rng;

/// Runs the current test again in a process of its own, and gives what it wrote to its standard error. In that process it gives `None`.
fn rerun_alone() -> Option<String> {
    const IS_ALONE: &str = "STOKE_TEST_IS_ALONE";
    if std::env::var_os(IS_ALONE).is_some() {
        return None;
    }
    let mut test = Command::new(std::env::current_exe().unwrap());
    test.args(["--nocapture", "--exact", std::thread::current().name().unwrap()]);
    let output = test.env(IS_ALONE, "").output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("ok. 1 passed"), "{said}");
    Some(said)
}

fn device() -> Device {
    Device::flex().autodiff()
}

fn normal<const D: usize>(shape: [usize; D], rng: &mut Rng) -> Tensor<D> {
    let values = (0..shape.iter().product()).map(|_| rng.normal() as f32).collect();
    Tensor::from_data(TensorData::new(values, shape), &device())
}

fn floats(tensor: impl Into<AnyTensor>) -> Vec<f32> {
    tensor.into().to_data().unwrap().iter().collect()
}

#[track_caller]
fn assert_close(what: &str, found: impl Into<AnyTensor>, expected: impl Into<AnyTensor>) {
    let (found, expected) = (found.into(), expected.into());
    assert_eq!((found.shape(), found.dtype()), (expected.shape(), expected.dtype()), "{what}");
    let (found, expected) = (floats(found), floats(expected));
    let scale = expected.iter().fold(1f32, |most, x| most.max(x.abs()));
    for (found, expected) in found.iter().zip(&expected) {
        assert!((found - expected).abs() <= 1e-4 * scale, "{what}: {found}, expected {expected}");
    }
}

#[track_caller]
fn assert_same_grads(what: &str, found: &Grads, expected: &Grads) {
    let paths = |grads: &Grads| grads.iter().map(|(path, _)| path.to_owned()).collect::<Vec<_>>();
    assert_eq!(paths(found), paths(expected), "{what}");
    for ((path, found), (_, expected)) in found.iter().zip(expected.iter()) {
        assert_close(&format!("{what}: {path}"), found.clone(), expected.clone());
    }
}
