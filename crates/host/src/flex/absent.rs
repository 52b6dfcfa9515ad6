//! A build without flex, in which nothing is on the host.

#![expect(missing_docs, reason = "the items are documented where they do something")]

use burn::backend::DispatchTensor;
use burn::tensor::Device;

use crate::{Array, Op};

pub fn device() -> Option<Device> {
    None
}

pub fn is_host(_: &Device) -> bool {
    false
}

pub fn holds(_: &DispatchTensor) -> bool {
    false
}

pub fn values(_: &DispatchTensor) -> Option<&[f32]> {
    None
}

pub fn values_mut(_: &mut DispatchTensor) -> Option<&mut [f32]> {
    None
}

pub fn as_floats(_: &DispatchTensor) -> Option<Array> {
    None
}

pub fn is_sole(_: &DispatchTensor) -> bool {
    false
}

pub fn modify(_: DispatchTensor, _: bool, _: impl FnOnce(&mut [f32])) -> DispatchTensor {
    unreachable!("no tensor is on the host")
}

impl Array {
    pub fn of(_: &DispatchTensor) -> Option<Self> {
        None
    }

    pub fn into_dispatch(self) -> DispatchTensor {
        unreachable!("no device is the host")
    }
}

#[derive(Debug, Default)]
pub(crate) struct Parents {}

impl Parents {
    pub(crate) fn add(&mut self, _: usize, _: &DispatchTensor) {}

    pub(crate) fn run(self, _: impl Op + 'static, _: Vec<Array>) -> DispatchTensor {
        unreachable!("no tensor is on the host")
    }
}
