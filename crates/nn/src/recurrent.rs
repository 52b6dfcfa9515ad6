//! Recurrent layers over sequences in which episodes start.

use std::iter;

use burn::nn::gru::Gru;
use burn::nn::{Lstm, LstmState};
use burn::tensor::Tensor;

/// A layer with a memory, which it loses when an episode starts: Burn's `Lstm` and `Gru`, or your own.
///
/// ```
/// use burn::nn::gru::GruConfig;
/// use burn::tensor::Tensor;
/// use stoke_nn::{Recurrent, backend};
///
/// let device = backend::device("cpu")?;
/// let gru = GruConfig::new(3, 16, true).init(&device);
/// let (inputs, starts) = (Tensor::ones([32, 8, 3], &device), Tensor::zeros([32, 8], &device));
/// let (outputs, memory) = gru.unroll(inputs, starts, Tensor::zeros([8, 16], &device));
/// assert_eq!((outputs.dims(), memory.dims()), ([32, 8, 16], [8, 16]));
/// # Ok::<(), backend::Error>(())
/// ```
pub trait Recurrent {
    /// What one step leaves for the next, with a row for each sequence.
    type Memory;

    /// Takes `[sequences, inputs]`, and gives `[sequences, outputs]` with the new memory. The old one is first
    /// multiplied by `keep`, which is `[sequences, 1]`.
    fn step(
        &self,
        input: Tensor<2>,
        keep: Tensor<2>,
        memory: Self::Memory,
    ) -> (Tensor<2>, Self::Memory);

    /// Takes `[time, sequences, inputs]`, and gives `[time, sequences, outputs]` with the last memory. `starts`
    /// is `[time, sequences]`: 1 where a step is the first of its episode, and else 0.
    ///
    /// Time always runs forwards along the first axis, whatever the layer's own `batch_first` and `reverse`.
    ///
    /// # Panics
    ///
    /// If there is no step, or the shapes do not fit each other.
    fn unroll(
        &self,
        inputs: Tensor<3>,
        starts: Tensor<2>,
        mut memory: Self::Memory,
    ) -> (Tensor<3>, Self::Memory) {
        let [time, sequences, _] = inputs.dims();
        assert_eq!(starts.dims(), [time, sequences], "`starts` must be [time, sequences]");
        let (keeps, mut outputs) = (-starts + 1.0, Vec::with_capacity(time));
        for (input, keep) in inputs.iter_dim(0).zip(keeps.iter_dim(0)) {
            let output;
            (output, memory) =
                self.step(input.squeeze_dim(0), keep.reshape([sequences, 1]), memory);
            outputs.push(output);
        }
        (Tensor::stack(outputs, 0), memory)
    }
}

impl Recurrent for Lstm {
    type Memory = LstmState<2>;

    fn step(
        &self,
        input: Tensor<2>,
        keep: Tensor<2>,
        memory: LstmState<2>,
    ) -> (Tensor<2>, LstmState<2>) {
        let kept = memory.map_state(|part: Tensor<2>| part * keep.clone());
        let (sequences, device) = (input.dims()[0], input.device());
        let steps = iter::once((0, input.unsqueeze_dim(1)));
        let (_, memory) = self.forward_iter(steps, Some(kept), sequences, 1, &device);
        (memory.hidden.clone(), memory)
    }
}

impl Recurrent for Gru {
    type Memory = Tensor<2>;

    fn step(&self, input: Tensor<2>, keep: Tensor<2>, memory: Tensor<2>) -> (Tensor<2>, Tensor<2>) {
        let hidden = self.forward(input.unsqueeze_dim(1), Some(memory * keep)).squeeze_dim(1);
        (hidden.clone(), hidden)
    }
}
