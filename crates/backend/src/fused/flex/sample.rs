//! Reparameterised draws from Gaussians.

use burn::backend::flex::FlexTensor;
use burn::tensor::Tensor;
use stoke_kernels::{Activation as Kernel, column_sums, gaussian};

use super::buffer::Buffer;
use super::extension::{Op, Operands, Sink};
use super::{dims, values};

pub(in crate::fused) fn gaussian_sample(
    mean: &Tensor<2>,
    log_std: &Tensor<2>,
    noise: &Tensor<2>,
) -> Option<Tensor<2>> {
    Some(operands(mean, log_std, noise)?.run(Sample))
}

pub(in crate::fused) fn squashed_log_prob(
    raw: &Tensor<2>,
    log_std: &Tensor<2>,
    noise: &Tensor<2>,
) -> Option<Tensor<1>> {
    Some(operands(raw, log_std, noise)?.run(SquashedLogProb))
}

fn operands(first: &Tensor<2>, log_std: &Tensor<2>, noise: &Tensor<2>) -> Option<Operands> {
    let mut operands = Operands::of(&[first, log_std]).filter(|_| fit(first, log_std, noise))?;
    operands.push_constant(noise).map(|()| operands)
}

/// Whether these are two of `[batch, dims]`, with a `log_std` between them that may be one row.
pub(super) fn fit(first: &Tensor<2>, log_std: &Tensor<2>, last: &Tensor<2>) -> bool {
    let shape @ [_, dims] = first.dims();
    dims > 0 && last.dims() == shape && [shape, [1, dims]].contains(&log_std.dims())
}

/// The gradient of `log_std`, from that of each element of a batch of this shape.
fn log_std_grad(
    log_std: &FlexTensor,
    shape: &[usize],
    write: impl FnOnce(&mut [f32]),
) -> FlexTensor {
    let each = Buffer::fill(shape, write);
    if dims(log_std) == shape {
        return each;
    }
    Buffer::fill(dims(log_std), |out| column_sums(out, values(&each)))
}

/// Takes the mean, the log of the standard deviation and the noise. Saves the draws less the mean.
#[derive(Debug)]
struct Sample;

impl Op for Sample {
    fn forward(&self, inputs: &[FlexTensor], saved: &mut Vec<FlexTensor>) -> FlexTensor {
        let [mean, log_std, noise] = [0, 1, 2].map(|at| values(&inputs[at]));
        let mut offsets = Buffer::new(dims(&inputs[0]));
        let draws = Buffer::fill(dims(&inputs[0]), |out| {
            gaussian::sample(out, offsets.values(), mean, log_std, noise);
        });
        saved.push(offsets.finish());
        draws
    }

    fn backward(
        &self,
        inputs: &[FlexTensor],
        saved: &[FlexTensor],
        grad: FlexTensor,
        sink: &mut Sink,
    ) {
        sink.give(1, || {
            log_std_grad(&inputs[1], dims(&grad), |out| {
                let factors = values(&grad).iter().zip(values(&saved[0]));
                out.iter_mut().zip(factors).for_each(|(out, (grad, offset))| *out = grad * offset);
            })
        });
        sink.give(0, || grad);
    }
}

/// Takes the draws before the tanh, the log of the standard deviation and the noise.
#[derive(Debug)]
struct SquashedLogProb;

impl Op for SquashedLogProb {
    fn forward(&self, inputs: &[FlexTensor], _: &mut Vec<FlexTensor>) -> FlexTensor {
        let ([raw, log_std, noise], shape) =
            ([0, 1, 2].map(|at| values(&inputs[at])), dims(&inputs[0]));
        Buffer::fill([shape[0]], |out| {
            gaussian::squashed_log_prob(out, raw, log_std, noise, shape[1])
        })
    }

    fn backward(&self, inputs: &[FlexTensor], _: &[FlexTensor], grad: FlexTensor, sink: &mut Sink) {
        let (shape, grad) = (dims(&inputs[0]), values(&grad));
        sink.give(0, || {
            Buffer::fill(shape, |out| {
                out.copy_from_slice(values(&inputs[0]));
                Kernel::Tanh.apply(out);
                for (row, grad) in out.chunks_exact_mut(shape[1]).zip(grad) {
                    row.iter_mut().for_each(|x| *x *= 2.0 * grad);
                }
            })
        });
        sink.give(1, || {
            log_std_grad(&inputs[1], shape, |out| {
                out.chunks_exact_mut(shape[1]).zip(grad).for_each(|(row, grad)| row.fill(-grad));
            })
        });
    }
}
