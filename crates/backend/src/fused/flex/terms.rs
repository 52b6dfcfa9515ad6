//! Log-probabilities and entropies, each as one operation.

use burn::backend::flex::FlexTensor;
use burn::tensor::{Int, Tensor};
use stoke_kernels::categorical::{self, Softmax};
use stoke_kernels::gaussian;

use super::buffer::Buffer;
use super::extension::{Op, Operands, Sink};
use super::means::scaled;
use super::{dims, values};

pub(in crate::fused) fn categorical_log_prob(
    logits: &Tensor<2>,
    actions: &Tensor<1, Int>,
) -> Option<Tensor<1>> {
    let [batch, classes] = logits.dims();
    let inputs = Operands::of(&[logits]).filter(|_| classes > 0 && actions.dims() == [batch])?;
    Some(inputs.run(Categorical::LogProb(actions.try_to_vec_as().ok()?)))
}

pub(in crate::fused) fn categorical_entropy(logits: &Tensor<2>) -> Option<Tensor<1>> {
    Some(Operands::of(&[logits]).filter(|_| logits.dims()[1] > 0)?.run(Categorical::Entropy))
}

pub(in crate::fused) fn gaussian_log_prob(
    mean: &Tensor<2>,
    log_std: &Tensor<2>,
    value: &Tensor<2>,
) -> Option<Tensor<1>> {
    let fits = super::sample::fit(mean, log_std, value);
    Some(Operands::of(&[mean, log_std, value]).filter(|_| fits)?.run(GaussianLogProb))
}

/// Takes the logits. Saves the probabilities, their logarithms and the output.
#[derive(Debug)]
enum Categorical {
    LogProb(Vec<i64>),
    Entropy,
}

fn softmax(saved: &[FlexTensor]) -> Softmax<'_> {
    Softmax { classes: dims(&saved[0])[1], probs: values(&saved[0]), log_probs: values(&saved[1]) }
}

impl Op for Categorical {
    fn forward(&self, inputs: &[FlexTensor], saved: &mut Vec<FlexTensor>) -> FlexTensor {
        let shape = dims(&inputs[0]);
        let (mut probs, mut log_probs) = (Buffer::new(shape), Buffer::new(shape));
        categorical::softmax(probs.values(), log_probs.values(), values(&inputs[0]), shape[1]);
        saved.extend([probs.finish(), log_probs.finish()]);
        let output = Buffer::fill([shape[0]], |out| match self {
            Self::LogProb(actions) => softmax(saved).log_prob(out, actions),
            Self::Entropy => softmax(saved).entropy(out),
        });
        saved.push(output.clone());
        output
    }

    fn backward(
        &self,
        inputs: &[FlexTensor],
        saved: &[FlexTensor],
        grad: FlexTensor,
        sink: &mut Sink,
    ) {
        sink.give(0, || {
            Buffer::fill(dims(&inputs[0]), |out| match self {
                Self::LogProb(actions) => {
                    softmax(saved).log_prob_backward(out, values(&grad), actions)
                }
                Self::Entropy => {
                    softmax(saved).entropy_backward(out, values(&grad), values(&saved[2]))
                }
            })
        });
    }
}

/// Takes the mean, the log of the standard deviation and the value. Saves the standard scores and
/// the inverse of the standard deviation.
#[derive(Debug)]
struct GaussianLogProb;

impl Op for GaussianLogProb {
    fn forward(&self, inputs: &[FlexTensor], saved: &mut Vec<FlexTensor>) -> FlexTensor {
        let (mean, log_std, value) = (&inputs[0], &inputs[1], &inputs[2]);
        let shape = dims(mean);
        let (mut scores, mut inverse_std) = (Buffer::new(shape), Buffer::new(dims(log_std)));
        gaussian::standardise(
            scores.values(),
            inverse_std.values(),
            values(value),
            values(mean),
            values(log_std),
        );
        saved.extend([scores.finish(), inverse_std.finish()]);
        Buffer::fill([shape[0]], |out| {
            gaussian::log_prob(out, values(&saved[0]), values(log_std), shape[1])
        })
    }

    fn backward(
        &self,
        inputs: &[FlexTensor],
        saved: &[FlexTensor],
        grad: FlexTensor,
        sink: &mut Sink,
    ) {
        let shape = dims(&inputs[0]);
        let (mut mean, mut log_std) = (Buffer::new(shape), Buffer::new(dims(&inputs[1])));
        gaussian::log_prob_backward(
            mean.values(),
            log_std.values(),
            values(&grad),
            values(&saved[0]),
            values(&saved[1]),
            shape[1],
        );
        let mean = mean.finish();
        sink.give(2, || scaled(&mean, -1.0));
        sink.give(1, || log_std.finish());
        sink.give(0, || mean);
    }
}
