//! Several linear layers and their activations as one operation.

use burn::backend::flex::FlexTensor;
use burn::tensor::Tensor;
use stoke_kernels::{Activation as Kernel, Matrix, Start, column_sums, matmul};

use super::buffer::Buffer;
use super::extension::{MAX_INPUTS, Op, Sink, run};
use super::{dims, operand, values};
use crate::fused::{Activation, Layer, plain};

pub(in crate::fused) fn mlp<const D: usize>(
    input: &Tensor<D>,
    layers: &[Layer],
) -> Option<Tensor<D>> {
    let mut inputs = Vec::with_capacity(MAX_INPUTS);
    inputs.push(operand(input)?);
    let mut width = *input.dims().last()?;
    let mut chain = Vec::with_capacity(layers.len());
    let mut last_activation = Activation::Identity;
    // A node ends when it is full, or at an activation that has no kernel.
    for layer in layers.iter().take((MAX_INPUTS - 1) / 2) {
        let [rows, cols] = layer.weight.dims();
        if rows != width || layer.bias.as_ref().is_some_and(|bias| bias.dims() != [cols]) {
            return None;
        }
        width = cols;
        let weight = inputs.len();
        inputs.push(operand(&layer.weight)?);
        if let Some(bias) = &layer.bias {
            inputs.push(operand(bias)?);
        }
        let kernel = kernel(layer.activation);
        let bias = layer.bias.is_some().then_some(weight + 1);
        chain.push(Link { weight, bias, activation: kernel.unwrap_or(Kernel::Identity) });
        if kernel.is_none() {
            last_activation = layer.activation;
            break;
        }
    }
    let rest = layers.get(chain.len()..).filter(|_| !chain.is_empty())?;
    let output = plain::activate(run(Chain(chain), inputs), last_activation);
    Some(if rest.is_empty() { output } else { crate::fused::mlp(output, rest) })
}

fn kernel(activation: Activation) -> Option<Kernel> {
    match activation {
        Activation::Identity => Some(Kernel::Identity),
        Activation::Relu => Some(Kernel::Relu),
        Activation::LeakyRelu => Some(Kernel::LeakyRelu),
        Activation::Tanh => Some(Kernel::Tanh),
        Activation::Elu => Some(Kernel::Elu),
        Activation::Silu | Activation::Gelu => None,
    }
}

/// Input 0 is the batch. What is saved is each layer's output.
#[derive(Debug)]
struct Chain(Vec<Link>);

/// A layer, with the places of its tensors among the inputs.
#[derive(Debug)]
struct Link {
    weight: usize,
    bias: Option<usize>,
    activation: Kernel,
}

/// A tensor as a matrix whose rows run over all dimensions but the last.
fn matrix(tensor: &FlexTensor) -> Matrix<'_> {
    let (&cols, leading) = dims(tensor).split_last().expect("a tensor has a dimension");
    Matrix::new(values(tensor), leading.iter().product(), cols)
}

impl Op for Chain {
    fn forward(&self, inputs: &[FlexTensor], saved: &mut Vec<FlexTensor>) -> FlexTensor {
        saved.reserve_exact(self.0.len());
        for link in &self.0 {
            let x = saved.last().unwrap_or(&inputs[0]);
            let weight = &inputs[link.weight];
            let mut shape = x.layout().shape().clone();
            let last = shape.num_dims() - 1;
            shape[last] = dims(weight)[1];
            let start = link.bias.map_or(Start::Zero, |bias| Start::Bias(values(&inputs[bias])));
            saved.push(Buffer::fill(shape, |out| {
                matmul(out, matrix(x), matrix(weight), start);
                link.activation.apply(out);
            }));
        }
        saved.last().unwrap_or(&inputs[0]).clone()
    }

    fn backward(
        &self,
        inputs: &[FlexTensor],
        outputs: &[FlexTensor],
        mut grad: FlexTensor,
        sink: &mut Sink,
    ) {
        if let (Some(link), Some(output)) = (self.0.last(), outputs.last())
            && link.activation != Kernel::Identity
        {
            grad = Buffer::fill(dims(output), |out| {
                out.copy_from_slice(values(&grad));
                link.activation.backward(out, values(output));
            });
        }
        // From here on, `grad` is the gradient of a layer's result before its activation.
        for (index, link) in self.0.iter().enumerate().rev() {
            let (x, x_activation) = match index.checked_sub(1) {
                Some(below) => (&outputs[below], self.0[below].activation),
                None => (&inputs[0], Kernel::Identity),
            };
            let weight = &inputs[link.weight];
            sink.give(link.weight, || {
                Buffer::fill(dims(weight), |out| {
                    matmul(out, matrix(x).t(), matrix(&grad), Start::Zero)
                })
            });
            if let Some(bias) = link.bias {
                sink.give(bias, || {
                    Buffer::fill(dims(&inputs[bias]), |out| column_sums(out, values(&grad)))
                });
            }
            if !(0..link.weight).any(|earlier| sink.wants(earlier)) {
                return;
            }
            grad = Buffer::fill(dims(x), |out| {
                matmul(out, matrix(&grad), matrix(weight).t(), Start::Zero);
                x_activation.backward(out, values(x));
            });
        }
        sink.give(0, || grad);
    }
}
