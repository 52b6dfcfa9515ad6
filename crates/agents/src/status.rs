//! What an agent finds out about its updates.

use burn::tensor::Tensor;
use stoke_compile::Status;

/// That of a whole update if it was one launch, and else that of its loss.
pub(crate) fn of_either<'a>(update: &'a Status, loss: &'a Status) -> &'a Status {
    if *update == Status::Compiled { update } else { loss }
}

/// Reads tensors of shape `[1]` in one transfer.
pub(crate) fn read<const N: usize>(numbers: [Tensor<1>; N]) -> [f64; N] {
    let data = Tensor::cat(numbers.into(), 0).into_data();
    let mut values = data.iter();
    [(); N].map(|()| values.next().unwrap_or(f64::NAN))
}
