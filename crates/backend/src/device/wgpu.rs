//! The devices of the wgpu backend.

use std::sync::LazyLock;

use burn::tensor::{Device, DeviceKind, DeviceType};
use burn_cubecl::cubecl::wgpu::{WgpuDevice, WgpuDeviceKind};

/// Asking loads every graphics driver, so it is done once.
static FOUND: LazyLock<Vec<Device>> =
    LazyLock::new(|| Device::enumerate(DeviceType::Wgpu).into_vec());

/// The GPUs, and after them with `software` an adapter that only emulates one.
pub(super) fn devices(software: bool) -> Vec<Device> {
    let kinds = [DeviceKind::DiscreteGpu, DeviceKind::IntegratedGpu, DeviceKind::VirtualGpu];
    let real = kinds.into_iter().flat_map(|kind| (0..FOUND.len()).map(kind));
    // Some drivers class a real GPU as `Other`, for which Burn's `DeviceKind` has no name.
    let others =
        (0..FOUND.len()).map(|at| Device::from(WgpuDevice::new(WgpuDeviceKind::Other(at))));
    let software = software.then(|| Device::wgpu(DeviceKind::Cpu));
    let candidates = real.map(Device::wgpu).chain(others).chain(software);
    candidates.filter(|device| FOUND.contains(device)).collect()
}
