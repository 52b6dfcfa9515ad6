//! A confusion matrix that stays on its device.

use burn::tensor::{Device, IndexingUpdateOp, Int, Tensor};

use crate::{ConfusionMatrix, Error, Result};

/// Counts predictions on a device, so that a loop reads them back once an epoch and not in each step.
#[derive(Clone, Debug)]
pub struct DeviceConfusionMatrix {
    classes: usize,
    /// Row by row, and then the count of labels that are no class.
    counts: Tensor<1, Int>,
}

impl DeviceConfusionMatrix {
    /// No predictions yet.
    ///
    /// # Errors
    ///
    /// As [`ConfusionMatrix::new`].
    pub fn new(classes: usize, device: &Device) -> Result<Self> {
        let cells = ConfusionMatrix::new(classes)?.counts().len();
        Ok(Self { classes, counts: Tensor::zeros([cells + 1], &device.clone().without_autodiff()) })
    }

    /// Counts the largest of each row of `logits`, `[batch, classes]`, as the prediction for its label in
    /// `truth`, `[batch]`. Nothing is read back.
    ///
    /// # Errors
    ///
    /// If the shapes differ from those.
    pub fn add_logits(&mut self, logits: Tensor<2>, truth: Tensor<1, Int>) -> Result<()> {
        let ([batch], classes, found) = (truth.dims(), self.classes, logits.dims());
        if found != [batch, classes] {
            return Err(Error::Tensor(format!(
                "the logits have shape {found:?}, expected [{batch}, {classes}]"
            )));
        }
        if batch > 0 {
            let (dtype, classes) = (self.counts.dtype(), classes as i64);
            let truth = truth.without_autodiff().cast(dtype);
            let predicted = logits.without_autodiff().argmax(1).squeeze_dim::<1>(1).cast(dtype);
            let is_no_class = truth.clone().clamp(0, classes - 1).not_equal(truth.clone());
            let cells = (truth * classes + predicted).mask_fill(is_no_class, classes * classes);
            self.counts = self.counts.clone().select_assign(
                0,
                cells.clone(),
                cells.ones_like(),
                IndexingUpdateOp::Add,
            );
        }
        Ok(())
    }

    /// Reads the counts back, and starts again from none. This waits for the device.
    ///
    /// # Errors
    ///
    /// If a label was no class, or the device has failed.
    pub fn take(&mut self) -> Result<ConfusionMatrix> {
        let zeros = self.counts.zeros_like();
        let counts = std::mem::replace(&mut self.counts, zeros).try_into_vec_as::<u64>();
        let mut counts =
            counts.map_err(|error| Error::Tensor(format!("cannot read the counts: {error}")))?;
        match counts.pop() {
            Some(strays @ 1..) => {
                Err(Error::Tensor(format!("{strays} labels are outside 0..{}", self.classes)))
            }
            _ => ConfusionMatrix::from_counts(self.classes, counts),
        }
    }
}
