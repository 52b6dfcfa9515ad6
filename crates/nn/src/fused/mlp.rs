//! Several linear layers and their activations as one operation.

use burn::tensor::{Shape, Tensor};
use smallvec::SmallVec;
use stoke_host::{Array, Buffer, MAX_INPUTS, Op, Operands, Sink};
use stoke_kernels::mlp::{self, Dense};
use stoke_kernels::{Activation as Kernel, LayerGrads, Matrix};

use super::Layer;
use crate::Activation;

/// The layers whose weights and biases fit in one node, beside the batch.
const MAX_LAYERS: usize = (MAX_INPUTS - 1) / 2;

/// The output of as many of the first layers as make one node, and their number.
pub(super) fn first_layers<const D: usize>(
    input: &Tensor<D>,
    layers: &[Layer],
) -> Option<(Tensor<D>, usize)> {
    layers.first()?;
    let mut inputs = Operands::of(input)?;
    let mut width = *input.dims().last()?;
    let mut chain = Few::new();
    let mut last_activation = Activation::Identity;
    // A node ends when it is full, or at an activation that has no kernel.
    for layer in layers.iter().take(MAX_LAYERS) {
        let [rows, cols] = layer.weight.dims();
        if rows != width || layer.bias.as_ref().is_some_and(|bias| bias.dims() != [cols]) {
            return None;
        }
        width = cols;
        let kernel = layer.activation.kernel();
        let activation = kernel.unwrap_or(Kernel::Identity);
        chain.push(Link::push(&mut inputs, &layer.weight, layer.bias.as_ref(), activation)?);
        if kernel.is_none() {
            last_activation = layer.activation;
            break;
        }
    }
    let done = chain.len();
    Some((last_activation.plain(inputs.run(Chain(chain))), done))
}

/// Input 0 is the batch. What is saved is each layer's output.
#[derive(Debug)]
struct Chain(Few<Link>);

/// A layer, with the places of its tensors among the inputs.
#[derive(Debug)]
struct Link {
    weight: usize,
    bias: Option<usize>,
    activation: Kernel,
}

impl Link {
    /// Adds a layer's tensors to `inputs`.
    fn push<const D: usize>(
        inputs: &mut Operands,
        weight: &Tensor<D>,
        bias: Option<&Tensor<1>>,
        activation: Kernel,
    ) -> Option<Self> {
        let weight = inputs.push(weight)?;
        let bias = if let Some(bias) = bias { Some(inputs.push(bias)?) } else { None };
        Some(Self { weight, bias, activation })
    }

    /// Room for the layer's output, if it is a linear one.
    fn output(&self, inputs: &[Array]) -> Buffer {
        let mut shape = Shape::from(inputs[0].dims());
        let last = shape.num_dims() - 1;
        shape[last] = inputs[self.weight].dims()[1];
        Buffer::new(shape)
    }
}

type Few<T> = SmallVec<[T; MAX_LAYERS]>;

impl Chain {
    fn layers<'a>(&self, inputs: &'a [Array]) -> Few<Dense<'a>> {
        let dense = |link: &Link| Dense {
            weight: matrix(&inputs[link.weight]),
            bias: link.bias.map(|bias| inputs[bias].values()),
            activation: link.activation,
        };
        self.0.iter().map(dense).collect()
    }
}

/// A tensor as a matrix whose rows run over all dimensions but the last.
fn matrix(tensor: &Array) -> Matrix<'_> {
    let (&cols, leading) = tensor.dims().split_last().expect("a tensor has a dimension");
    Matrix::new(tensor.values(), leading.iter().product(), cols)
}

impl Op for Chain {
    fn forward(&self, inputs: &[Array], saved: &mut Vec<Array>) -> Array {
        let mut outputs: Few<_> = self.0.iter().map(|link| link.output(inputs)).collect();
        let slices = outputs.iter_mut().map(Buffer::values);
        mlp::forward(&self.layers(inputs), matrix(&inputs[0]), slices);
        saved.extend(outputs.into_iter().map(Buffer::finish));
        saved.last().unwrap_or(&inputs[0]).clone()
    }

    fn evaluate(&self, inputs: &[Array]) -> Array {
        let mut output = self.0[self.0.len() - 1].output(inputs);
        mlp::evaluate(&self.layers(inputs), matrix(&inputs[0]), output.values());
        output.finish()
    }

    fn backward(&self, inputs: &[Array], outputs: &[Array], grad: Array, sink: &mut dyn Sink) {
        let outputs: Few<_> = outputs.iter().map(Array::values).collect();
        give_layer_grads(&self.0, inputs, sink, |grads, input_grad| {
            let (layers, input) = (self.layers(inputs), matrix(&inputs[0]));
            mlp::backward(&layers, input, &outputs, grad.values(), grads, input_grad);
        });
    }
}

/// Makes a buffer for each gradient that `sink` wants, has `write` fill those of the layers and that of
/// input 0, and gives them.
fn give_layer_grads(
    links: &[Link],
    inputs: &[Array],
    sink: &mut dyn Sink,
    write: impl FnOnce(&mut [LayerGrads], Option<&mut [f32]>),
) {
    let wanted = |(at, input): (_, &Array)| sink.wants(at).then(|| Buffer::new(input.dims()));
    let mut buffers: SmallVec<[_; MAX_INPUTS]> = inputs.iter().enumerate().map(wanted).collect();
    // The inputs are in the order of the layers, each weight before its bias.
    let mut slices = buffers.iter_mut().map(|buffer| buffer.as_mut().map(Buffer::values));
    let input_grad = slices.next().flatten();
    let layer = |link: &Link| LayerGrads {
        weight: slices.next().flatten(),
        bias: link.bias.and_then(|_| slices.next()?),
    };
    write(&mut links.iter().map(layer).collect::<Few<_>>(), input_grad);
    for (at, buffer) in buffers.into_iter().enumerate() {
        buffer.into_iter().for_each(|buffer| sink.give(at, buffer.finish()));
    }
}
