//! Losses that are means over elements, each as one operation.

use burn::backend::flex::FlexTensor;
use burn::tensor::Tensor;
use smallvec::SmallVec;
use stoke_kernels::loss;

use super::buffer::Buffer;
use super::extension::{MAX_INPUTS, Op, Operands, Sink};
use super::{dims, values};

pub(in crate::fused) fn mse<const D: usize>(x: &Tensor<D>, y: &Tensor<D>) -> Option<Tensor<1>> {
    Some(Operands::of(&[x, y]).filter(|_| x.dims() == y.dims())?.run(MeanLoss::Squared))
}

pub(in crate::fused) fn huber<const D: usize>(x: &Tensor<D>, y: &Tensor<D>) -> Option<Tensor<1>> {
    Some(Operands::of(&[x, y]).filter(|_| x.dims() == y.dims())?.run(MeanLoss::Huber))
}

pub(in crate::fused) fn clipped_surrogate(
    log_prob: &Tensor<1>,
    old_log_prob: &Tensor<1>,
    advantage: &Tensor<1>,
    clip: f64,
) -> Option<Tensor<1>> {
    let mut inputs = Operands::with_capacity(3);
    inputs.push(log_prob)?;
    for constant in [old_log_prob, advantage] {
        inputs.push_constant(constant).filter(|()| constant.dims() == log_prob.dims())?;
    }
    Some(inputs.run(MeanLoss::Surrogate { clip: clip as f32 }))
}

pub(in crate::fused) fn weighted_means<const D: usize>(
    terms: &[(Tensor<D>, f64)],
) -> Option<Tensor<1>> {
    let mut inputs = (terms.len() <= MAX_INPUTS).then(|| Operands::with_capacity(terms.len()))?;
    let weights = terms.iter().map(|(values, weight)| inputs.push(values).map(|_| *weight));
    let op = WeightedMeans(weights.collect::<Option<_>>()?);
    Some(inputs.run(op))
}

/// `factor` times each element.
pub(super) fn scaled(tensor: &FlexTensor, factor: f32) -> FlexTensor {
    Buffer::fill(dims(tensor), |out| {
        out.iter_mut().zip(values(tensor)).for_each(|(out, x)| *out = x * factor)
    })
}

/// A mean over elements. Saves its derivative by the first input.
#[derive(Debug)]
enum MeanLoss {
    /// Takes the prediction and the target.
    Squared,
    /// Takes the same.
    Huber,
    /// Takes the new and the old log-probabilities, and the advantages. The last two are constants.
    Surrogate { clip: f32 },
}

impl Op for MeanLoss {
    fn forward(&self, inputs: &[FlexTensor], saved: &mut Vec<FlexTensor>) -> FlexTensor {
        let mut slope = Buffer::new(dims(&inputs[0]));
        let (first, second) = (values(&inputs[0]), values(&inputs[1]));
        let loss = match *self {
            Self::Squared => loss::mse(slope.values(), first, second),
            Self::Huber => loss::huber(slope.values(), first, second),
            Self::Surrogate { clip } => {
                loss::clipped_surrogate(slope.values(), first, second, values(&inputs[2]), clip)
            }
        };
        saved.push(slope.finish());
        Buffer::fill([1], |out| out[0] = loss)
    }

    fn backward(&self, _: &[FlexTensor], saved: &[FlexTensor], grad: FlexTensor, sink: &mut Sink) {
        let grad = values(&grad)[0];
        sink.give(0, || scaled(&saved[0], grad));
        sink.give(1, || scaled(&saved[0], -grad));
    }
}

/// The sum of its inputs' means, with these weights.
#[derive(Debug)]
struct WeightedMeans(SmallVec<[f64; 4]>);

impl Op for WeightedMeans {
    fn forward(&self, inputs: &[FlexTensor], _: &mut Vec<FlexTensor>) -> FlexTensor {
        let term = |(x, weight): (&[f32], &f64)| {
            weight * x.iter().copied().map(f64::from).sum::<f64>() / x.len() as f64
        };
        let total: f64 = inputs.iter().map(values).zip(&self.0).map(term).sum();
        Buffer::fill([1], |out| out[0] = total as f32)
    }

    fn backward(&self, inputs: &[FlexTensor], _: &[FlexTensor], grad: FlexTensor, sink: &mut Sink) {
        let grad = f64::from(values(&grad)[0]);
        for (at, (input, weight)) in inputs.iter().zip(&self.0).enumerate() {
            let write = |out: &mut [f32]| out.fill((grad * weight / out.len() as f64) as f32);
            sink.give(at, || Buffer::fill(dims(input), write));
        }
    }
}
