//! A vector that a forward pass refines: a singular vector, or a running statistic.

use std::sync::{Mutex, MutexGuard, PoisonError};

use burn::module::{
    Content, Devices, Module, ModuleDisplay, ModuleDisplayDefault, ModuleMapper, ModuleVisitor,
    Param, ParamId,
};
use burn::tensor::{Device, Tensor};

/// A buffer, outside autodiff. Burn's `RunningState` would be shared with clones, and saved one
/// update late.
#[derive(Debug)]
pub(crate) struct Estimate {
    id: ParamId,
    value: Mutex<Tensor<1>>,
}

impl Estimate {
    pub(crate) fn new(value: Tensor<1>) -> Self {
        Self { id: ParamId::new(), value: Mutex::new(value) }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Tensor<1>> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn get(&self) -> Tensor<1> {
        self.lock().clone()
    }

    fn with(&self, value: Tensor<1>) -> Self {
        Self { id: self.id, value: Mutex::new(value.without_autodiff()) }
    }
}

impl Clone for Estimate {
    fn clone(&self) -> Self {
        self.with(self.get())
    }
}

impl Module for Estimate {
    fn collect_devices(&self, devices: Devices) -> Devices {
        // It lies with its layer's weight, which reports the device with its autodiff setting.
        devices
    }

    fn fork(self, device: &Device) -> Self {
        self.to_device(device)
    }

    fn to_device(self, device: &Device) -> Self {
        self.with(self.get().to_device(device))
    }

    fn train(self) -> Self {
        self
    }

    fn valid(&self) -> Self {
        self.clone()
    }

    fn materialize(self) -> Self {
        self
    }

    fn num_params(&self) -> usize {
        0
    }

    fn visit<V: ModuleVisitor>(&self, visitor: &mut V) {
        visitor.visit_float(&Param::initialized(self.id, self.get()));
    }

    fn map<M: ModuleMapper>(self, mapper: &mut M) -> Self {
        let (id, value, _) = mapper.map_float(Param::initialized(self.id, self.get())).consume();
        Self { id, ..self.with(value) }
    }
}

impl ModuleDisplayDefault for Estimate {
    fn content(&self, content: Content) -> Option<Content> {
        content.add_formatted(&format_args!("{:?}", self.lock().dims())).optional()
    }
}

impl ModuleDisplay for Estimate {}
