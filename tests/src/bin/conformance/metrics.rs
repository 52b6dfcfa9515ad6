//! Counting on the device.

use anyhow::{Result, ensure};
use burn::tensor::{Device, Int, Tensor};
use stoke_metrics::DeviceConfusionMatrix;

pub(crate) fn confusion_matrix(device: &Device) -> Result<()> {
    let labels = |labels: [i32; 3]| Tensor::<1, Int>::from_data(labels, device);
    let logits = |picks: [usize; 3]| {
        Tensor::<2>::from_floats(
            picks.map(|pick| [0, 1, 2].map(|class| f32::from(class == pick))),
            device,
        )
    };
    let mut matrix = DeviceConfusionMatrix::new(3, device)?;
    matrix.add_logits(logits([0, 0, 1]).require_grad(), labels([0, 0, 1]))?;
    matrix.add_logits(logits([1, 1, 1]), labels([1, 0, 1]))?;
    let counts = matrix.take()?;
    ensure!(counts.counts() == [2, 1, 0, 0, 3, 0, 0, 0, 0], "{counts:?}");

    ensure!(
        matrix.add_logits(logits([0; 3]).narrow(1, 0, 2), labels([0; 3])).is_err(),
        "narrow logits were counted"
    );
    matrix.add_logits(logits([0; 3]), labels([-1, 3, 2]))?;
    let error = matrix.take().err().map(|error| error.to_string());
    ensure!(error.as_deref() == Some("2 labels are outside 0..3"), "{error:?}");
    Ok(())
}
