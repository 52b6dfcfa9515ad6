//! Structure, modes and errors. The numbers are checked by the workspace's conformance suite.

mod masks;
mod ops;
mod settings;
mod spectral;
mod target;

use burn::tensor::Device;
use stoke_backend::Stateful;

fn device() -> Device {
    Device::flex().autodiff()
}

fn values(source: &impl Stateful, path: &str) -> Vec<f32> {
    source.state_dict().get(path).unwrap().as_tensor().unwrap().to_data().unwrap().iter().collect()
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: stoke_nn::Result<T>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message:?} lacks {expected:?}");
}
