//! The device `auto`: a GPU if there is one, unless the work is known to be too small for it.

use std::panic::{self, AssertUnwindSafe};

use burn::tensor::{Device, Tensor};

use super::{Family, device, device_name};
use crate::Result;

/// The multiply-adds of an update from which `cuda` wins, whose graphs are one launch.
const CUDA_SIZE: u64 = 200_000_000;
/// The same for the other GPU devices, which pay for each kernel.
const GPU_SIZE: u64 = 1_000_000_000;
const HAS_GPU_BACKEND: bool = cfg!(any(feature = "wgpu", feature = "tch", feature = "cuda"));

/// The device that [`choose_device`] has chosen.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DeviceChoice {
    /// The device's name, for [`device`] or [`devices`](crate::devices).
    pub name: &'static str,
    /// Why it was chosen. There is no reason in a build that has only one kind of device.
    pub reason: Option<String>,
}

/// A real GPU if there is one, else the CPU. Small networks are faster on the CPU, which [`choose_device`] heeds.
///
/// A GPU counts once a small kernel has run on it, since a driver may be there without the rest that the backend needs. A
/// software rasteriser does not count.
///
/// # Errors
///
/// If there is no GPU, and no CPU backend is compiled in.
pub fn auto_device() -> Result<Device> {
    device(gpus().find(works).or_else(cpu).unwrap_or(Family::Cpu).name())
}

/// The device for updates of a certain size: `cuda` from 200 million multiply-adds on, any GPU from a billion on, and else the CPU.
///
/// `size` counts them, or fails to, on the CPU device that it gets. It is not called if the build leaves no choice.
pub fn choose_device(size: impl FnOnce(&Device) -> Option<u64>) -> DeviceChoice {
    let with_device = |cpu: Family| Some((cpu, cpu.devices(false)?.pop()?));
    let (family, reason) = match cpu().and_then(with_device) {
        Some((cpu, device)) if HAS_GPU_BACKEND => {
            let (gpu, reason) = gpu_for(size(&device), works);
            (gpu.unwrap_or(cpu), Some(reason))
        }
        _ => (gpus().find(works).or_else(cpu).unwrap_or(Family::Cpu), None),
    };
    DeviceChoice { name: family.name(), reason }
}

/// The GPU to take, and why. `works` starts a GPU's driver, so it is asked only about those for which the size is enough.
fn gpu_for(size: Option<u64>, works: impl Fn(&Family) -> bool) -> (Option<Family>, String) {
    let Some(size) = size else { return (None, "the size of an update is unknown".into()) };
    let least = |family| if family == Family::Cuda { CUDA_SIZE } else { GPU_SIZE };
    let gpu = gpus().filter(|&family| size >= least(family)).find(works);
    let verdict = match gpu {
        Some(_) => "enough for a GPU",
        None if size >= GPU_SIZE => "but no GPU works here",
        None if size >= CUDA_SIZE => "too few for a GPU without `cuda`",
        None => "too few for a GPU",
    };
    let millions = size.div_ceil(1_000_000);
    (gpu, format!("an update has about {millions} million multiply-adds, {verdict}"))
}

fn cpu() -> Option<Family> {
    Family::ALL.into_iter().find(|family| !family.is_gpu() && family.devices(false).is_some())
}

fn gpus() -> impl Iterator<Item = Family> {
    Family::ALL.into_iter().filter(|family| family.is_gpu())
}

fn works(family: &Family) -> bool {
    family.devices(false).is_some_and(|found| found.first().is_some_and(computes))
}

/// Whether a kernel gives the right result. `exp` is there for CUDA, which takes it from the toolkit's libdevice.
fn computes(device: &Device) -> bool {
    let kernel =
        || Tensor::<1>::from_floats([0.0, 1.0], device).exp().try_into_vec_as::<f32>().ok();
    let found = panic::catch_unwind(AssertUnwindSafe(kernel)).ok().flatten();
    let is_right = found.is_some_and(|it| (it[1] / it[0] - std::f32::consts::E).abs() < 1e-3);
    if !is_right {
        tracing::warn!("{} cannot run a kernel, so it is passed over", device_name(device));
    }
    is_right
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_that_cannot_give_a_kernels_result_is_passed_over() {
        assert!(computes(&Device::flex()));
        assert!(!computes(&Device::capture()));
    }

    #[test]
    fn only_a_large_update_goes_to_a_gpu() {
        let (gpu, reason) = gpu_for(Some(7_000_000), |_| panic!("a driver was started"));
        assert_eq!(gpu, None);
        assert_eq!(reason, "an update has about 7 million multiply-adds, too few for a GPU");
        assert_eq!(gpu_for(None, |_| true).0, None);
        assert!(gpu_for(Some(GPU_SIZE), |_| false).1.ends_with("but no GPU works here"));
    }

    #[test]
    fn cuda_takes_smaller_updates_than_the_others() {
        let without_cuda = |family: &Family| *family != Family::Cuda;
        assert_eq!(gpu_for(Some(CUDA_SIZE), |_| true).0, Some(Family::Cuda));
        assert_eq!(gpu_for(Some(GPU_SIZE - 1), without_cuda).0, None);
        assert_eq!(gpu_for(Some(GPU_SIZE), without_cuda).0, Some(Family::Wgpu));
    }
}
