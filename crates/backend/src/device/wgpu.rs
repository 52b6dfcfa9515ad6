//! The devices of the wgpu backend.

use std::sync::LazyLock;

use burn::tensor::{Device, DeviceKind, DeviceType};

/// Asking loads every graphics driver, so it is done once.
static FOUND: LazyLock<Vec<Device>> =
    LazyLock::new(|| Device::enumerate(DeviceType::Wgpu).into_vec());

/// The GPUs, and after them with `software` an adapter that only emulates one.
pub(super) fn devices(software: bool) -> Vec<Device> {
    let kinds = [DeviceKind::DiscreteGpu, DeviceKind::IntegratedGpu, DeviceKind::VirtualGpu];
    let real = kinds.into_iter().flat_map(|kind| (0..FOUND.len()).map(kind));
    let candidates = real.chain(software.then_some(DeviceKind::Cpu)).map(Device::wgpu);
    candidates.filter(|device| FOUND.contains(device)).collect()
}
