//! How far a device's results may be from PyTorch's.

use burn::tensor::Device;

/// The operations of a case that a device is likeliest to round.
#[derive(Clone, Copy)]
pub(crate) enum Work {
    Elementwise,
    Products,
    Convolutions,
}

impl Work {
    pub(crate) fn tolerance(self, device: &Device) -> f32 {
        let name = stoke_backend::device_name(device);
        self.tolerance_on(&name, stoke_backend::tf32_use(&name))
    }

    /// TF32 is off by up to 2^-11 in each factor of each layer, and CubeCL's kernels compute functions such as `exp` less exactly.
    fn tolerance_on(self, device: &str, tf32_use: Option<&str>) -> f32 {
        match (self, tf32_use) {
            (Self::Convolutions, Some(operations)) if operations.ends_with("convolutions") => 1e-2,
            (Self::Products, Some(operations)) if operations.contains("products") => 1e-2,
            _ if device == "cpu" || device.starts_with("tch") => 1e-5,
            _ => 1e-4,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Work::{Convolutions, Elementwise, Products};

    #[test]
    fn only_the_work_that_uses_tf32_has_its_tolerance() {
        let on = |name| {
            let tf32_use = stoke_backend::tf32_use(name);
            [Elementwise, Products, Convolutions].map(|work| work.tolerance_on(name, tf32_use))
        };
        assert_eq!(on("tch-cuda:0"), [1e-5, 1e-5, 1e-2]);
        assert_eq!(on("cuda:0"), [1e-4; 3]);
        assert_eq!(on("wgpu:0"), [1e-4; 3]);
    }
}
