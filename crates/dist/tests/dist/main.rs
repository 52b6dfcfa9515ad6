//! A single process, and with the feature `mpi` real jobs of several ranks on this host.

mod launcher;
#[cfg(feature = "mpi")]
mod mpi;
mod single;

use std::process::{Command, Output};

use burn::module::Param;
use burn::nn::Linear;
use burn::tensor::Device;
use stoke_backend::{AnyTensor, Stateful};

/// Set in a process that a test has started to run its other half.
const CHILD: &str = "STOKE_DIST_TEST_CHILD";

fn is_child() -> bool {
    std::env::var_os(CHILD).is_some()
}

/// Has `command`, which ends in this binary, run only the test called `name`.
fn run_child(command: &mut Command, name: &str) -> Output {
    command.args(["--exact", name, "--include-ignored", "--nocapture"]).env(CHILD, "1");
    command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"))
}

/// Both streams of a process.
fn text(output: &Output) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).into_owned()
}

fn device() -> Device {
    Device::flex().autodiff()
}

/// A layer whose one weight and one bias are `value`.
fn unit(value: f32) -> Linear {
    Linear {
        weight: Param::from_data([[value]], &device()),
        bias: Some(Param::from_data([value], &device())),
    }
}

fn values(tensor: &AnyTensor) -> Vec<f32> {
    tensor.to_data().unwrap().try_into_vec_as().unwrap()
}

/// All weights and buffers, in path order.
fn weights(module: &impl Stateful) -> Vec<f32> {
    module.state_dict().iter().flat_map(|(_, entry)| values(entry.as_tensor().unwrap())).collect()
}
