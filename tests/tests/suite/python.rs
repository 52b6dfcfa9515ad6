//! Running the scripts of `tests/python`.

use std::path::Path;
use std::process::Command;

use burn::tensor::{Device, Tensor};
use stoke_ckpt::Weights;

#[track_caller]
pub(crate) fn run(script: &str, action: &str, folder: &Path) {
    let mut command = Command::new(std::env::var("STOKE_PYTHON").expect("STOKE_PYTHON is not set"));
    let script = format!("{}/python/{script}.py", env!("CARGO_MANIFEST_DIR"));
    assert!(command.args([&script, action]).arg(folder).status().unwrap().success());
}

pub(crate) fn tensor<const D: usize>(file: &Weights, key: &str, device: &Device) -> Tensor<D> {
    Tensor::from_data(file.tensor(key).unwrap().convert::<f32>(), device)
}

/// Both have the same keys, and values that differ by at most `tolerance`.
#[track_caller]
pub(crate) fn assert_close(found: &Weights, expected: &Weights, tolerance: f64) {
    assert_eq!(found.iter().len(), expected.iter().len());
    for (key, ..) in expected.iter() {
        let [found, expected] = [found, expected].map(|it| it.tensor(key).unwrap());
        assert_eq!(found.shape(), expected.shape(), "{key}");
        for (found, expected) in found.iter::<f64>().zip(expected.iter::<f64>()) {
            assert!((found - expected).abs() <= tolerance, "{key}: {found} for {expected}");
        }
    }
}
