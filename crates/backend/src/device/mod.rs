//! Choosing and seeding a device.

mod auto;
#[cfg(feature = "wgpu")]
mod wgpu;

use burn::tensor::Device;
use stoke_rng::Rng;

use crate::{Error, Result};
pub use auto::{DeviceChoice, auto_device, choose_device};

/// A family of devices, as the command line names it.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Family {
    Cuda,
    Wgpu,
    TchCuda,
    TchMps,
    Cpu,
    Tch,
}

impl Family {
    /// The families, in the order in which `auto` prefers them.
    const ALL: [Self; 6] =
        [Self::Cuda, Self::Wgpu, Self::TchCuda, Self::TchMps, Self::Cpu, Self::Tch];

    fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::TchCuda => "tch-cuda",
            Self::Wgpu => "wgpu",
            Self::TchMps => "tch-mps",
            Self::Cpu => "cpu",
            Self::Tch => "tch",
        }
    }

    fn feature(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Wgpu => "wgpu",
            Self::Cpu => "flex",
            Self::TchCuda | Self::TchMps | Self::Tch => "tch",
        }
    }

    fn is_gpu(self) -> bool {
        !matches!(self, Self::Cpu | Self::Tch)
    }

    fn is_indexed(self) -> bool {
        matches!(self, Self::Cuda | Self::TchCuda | Self::Wgpu)
    }

    /// The devices on this machine, or `None` if the backend is not compiled in. `software` adds
    /// the adapters that only emulate a GPU, after the real ones.
    #[allow(unused_variables, reason = "only some backends look at `software`")]
    fn devices(self, software: bool) -> Option<Vec<Device>> {
        stoke_graphs::set_up_fusion();
        match self {
            #[cfg(feature = "flex")]
            Self::Cpu => Some(vec![Device::flex()]),
            #[cfg(feature = "cuda")]
            Self::Cuda => Some(Device::enumerate(burn::tensor::DeviceType::Cuda).into_vec()),
            #[cfg(feature = "wgpu")]
            Self::Wgpu => Some(wgpu::devices(software)),
            #[cfg(feature = "tch")]
            Self::Tch | Self::TchCuda | Self::TchMps => Some(tch_devices(self)),
            #[allow(unreachable_patterns, reason = "a build may hold every backend")]
            _ => None,
        }
    }
}

#[cfg(feature = "tch")]
#[allow(
    deprecated,
    reason = "Burn 0.22 deprecates LibTorch, which is still the tested way to CUDA"
)]
fn tch_devices(family: Family) -> Vec<Device> {
    match family {
        Family::TchCuda => Device::enumerate(burn::tensor::DeviceType::LibTorch).into_vec(),
        // LibTorch has MPS wherever it is built for Apple silicon.
        Family::TchMps if cfg!(all(target_os = "macos", target_arch = "aarch64")) => {
            vec![Device::libtorch_mps()]
        }
        Family::TchMps => Vec::new(),
        _ => vec![Device::libtorch()],
    }
}

/// The device called `auto`, `cpu`, `wgpu[:N]`, `cuda[:N]`, `tch`, `tch-cuda[:N]` or `tch-mps`.
///
/// `wgpu:N` counts discrete, integrated, virtual and other GPUs in that order, then a software rasteriser. It finds
/// them through Vulkan, Metal or DX12, and never through OpenGL.
///
/// # Errors
///
/// If the name is unknown, its backend is not compiled in, the machine lacks the device, or [`check_device`] refuses it. There is
/// never a fallback to another device.
pub fn device(name: &str) -> Result<Device> {
    let lower = name.trim().to_ascii_lowercase();
    if lower == "auto" {
        return auto_device();
    }
    let unknown = || Error::UnknownDevice(name.to_owned());
    let (stem, index) =
        lower.split_once(':').map_or((&*lower, None), |(stem, index)| (stem, Some(index)));
    let family =
        Family::ALL.into_iter().find(|family| family.name() == stem).ok_or_else(unknown)?;
    let index: usize = match index {
        None => 0,
        Some(index) if family.is_indexed() => index.parse().map_err(|_| unknown())?,
        Some(_) => return Err(unknown()),
    };
    let (name, feature) = (name.to_owned(), family.feature());
    let Some(devices) = family.devices(true) else {
        return Err(Error::NotCompiled { name, feature });
    };
    let device =
        devices.get(index).ok_or(Error::MissingDevice { name, feature, found: devices.len() })?;
    check_device(device).map(|()| device.clone())
}

/// Readies a device that was made by Burn's own functions. Call it before the process's first operation on a GPU.
///
/// # Errors
///
/// If it is one of `wgpu` or `cuda`, and that operation has been. Stoke can then no longer keep Burn from fusing a `gather`.
pub fn check_device(device: &Device) -> Result<()> {
    let is_late = stoke_graphs::has_graphs(device) && !stoke_graphs::set_up_fusion();
    if is_late { Err(Error::LateDevice) } else { Ok(()) }
}

/// The devices that several processes may spread over when each asks for [`device`]`(name)`: all real
/// GPUs of its kind, or that device alone if it is no GPU or `name` has an index. Never empty.
///
/// # Errors
///
/// As [`device`].
pub fn devices(name: &str) -> Result<Vec<Device>> {
    let first = device(name)?;
    if name.contains(':') {
        return Ok(vec![first]);
    }
    // CPUs first, so that finding one starts no GPU driver.
    let mut families = Family::ALL.into_iter().rev().filter_map(|family| family.devices(false));
    Ok(families.find(|family| family.contains(&first)).unwrap_or_else(|| vec![first]))
}

/// The name under which [`device`] finds `device`, or Burn's description if it has none.
pub fn device_name(device: &Device) -> String {
    let device = device.clone().without_autodiff();
    // CPUs first, so that naming one starts no GPU driver.
    let named = Family::ALL.into_iter().rev().find_map(|family| {
        let index = family.devices(true)?.iter().position(|found| *found == device)?;
        Some(if family.is_indexed() {
            format!("{}:{index}", family.name())
        } else {
            family.name().to_owned()
        })
    });
    named.unwrap_or_else(|| format!("{device:?}"))
}

/// The hardware behind a device of `wgpu` or `cuda`, such as `NVIDIA H100 through Vulkan`.
#[allow(unused_variables, reason = "only some backends have adapters")]
pub fn adapter_name(device: &Device) -> Option<String> {
    #[cfg(feature = "wgpu")]
    if let Some(api) = wgpu::graphics_api(device) {
        return Some(format!("{} through {api:?}", device.identity()?.name));
    }
    #[cfg(any(feature = "wgpu", feature = "cuda"))]
    return device.identity().map(|identity| identity.name);
    #[cfg(not(any(feature = "wgpu", feature = "cuda")))]
    None
}

/// Whether `device` is a real GPU that [`device`] finds, and no software rasteriser.
pub fn is_gpu(device: &Device) -> bool {
    let device = device.clone().without_autodiff();
    // CPUs first, so that finding one starts no GPU driver.
    let has_it = |family: &Family| family.devices(false).is_some_and(|all| all.contains(&device));
    Family::ALL.into_iter().rev().find(has_it).is_some_and(Family::is_gpu)
}

/// What may round its `f32` inputs to TF32, with 10 bits of mantissa, on a device of this [name](device_name).
///
/// That is so on NVIDIA's GPUs from Ampere on. `cuda` does it in Burn's own kernels, where tuning finds tensor cores faster.
/// LibTorch does it as PyTorch does, unless `NVIDIA_TF32_OVERRIDE` is 0.
pub fn tf32_use(name: &str) -> Option<&'static str> {
    let is = |variable, value| std::env::var_os(variable).is_some_and(|it| it == value);
    match name.split(':').next() {
        Some("tch-cuda") if is("NVIDIA_TF32_OVERRIDE", "0") => None,
        Some("tch-cuda") if is("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "1") => {
            Some("matrix products and convolutions")
        }
        Some("tch-cuda") => Some("convolutions"),
        Some("cuda") => Some("convolutions other than `Conv2d`"),
        _ => None,
    }
}

/// Whether `device` is `cpu`, whose tensors are read without a wait.
pub fn is_cpu(device: &Device) -> bool {
    stoke_host::is_host(device)
}

/// The instruction set of Stoke's kernels on `device` (`avx512`, `avx2`, `neon` or `portable`), or
/// `None` where Burn's own operations run instead.
pub fn instruction_set(device: &Device) -> Option<&'static str> {
    stoke_host::is_host(device).then(|| stoke_kernels::Isa::current().name())
}

/// Seeds the device, and returns the generator of that seed.
///
/// The device's generator, which Burn's layers use, is shared by the process and cannot be saved. A loop
/// that is to resume exactly saves the returned one, and seeds the device from it before each update.
pub fn seed(device: &Device, seed: u64) -> Rng {
    device.seed(seed);
    Rng::new(seed)
}

/// [`seed`] with a seed drawn from the system. Record the returned seed to repeat the run; it is
/// also reported through `tracing`.
pub fn seed_randomly(device: &Device) -> (Rng, u64) {
    let drawn = stoke_rng::random_seed();
    tracing::info!(seed = drawn, "drew a seed");
    (seed(device, drawn), drawn)
}
