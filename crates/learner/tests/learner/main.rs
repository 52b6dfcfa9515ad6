//! The drivers, with algorithms that only show what they are given.

mod check;
mod off_policy;
mod offline;
mod spy;

use burn::tensor::Device;

fn device() -> Device {
    Device::flex().autodiff()
}
