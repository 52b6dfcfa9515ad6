//! Groups, schedules, state and errors. The workspace's conformance suite compares a run with PyTorch's.

mod groups;
mod schedule;
mod step;

use burn::module::Param;
use burn::nn::Linear;
use burn::tensor::Device;

fn device() -> Device {
    Device::flex().autodiff()
}

/// A layer whose one weight and one bias are 1.
fn unit() -> Linear {
    Linear {
        weight: Param::from_data([[1f32]], &device()),
        bias: Some(Param::from_data([1f32], &device())),
    }
}
