//! Several convolutions and their activations as one operation.

use burn::tensor::Tensor;
use stoke_host::{Array, Buffer, Op, Operands, Sink};
use stoke_kernels::conv::{self, Window};

use super::Convolution;
use super::mlp::{Link, MAX_LAYERS, give_layer_grads};

pub(super) fn convolutions(images: &Tensor<4>, layers: &[Convolution]) -> Option<Tensor<4>> {
    let [batch, mut image @ ..] = images.dims();
    if batch == 0 || !(1..=MAX_LAYERS).contains(&layers.len()) {
        return None;
    }
    let (mut inputs, mut stack) = (Operands::of(images)?, Stack::default());
    for Convolution { weight, bias, stride, activation } in layers {
        let shape @ [outputs, channels, height, width] = weight.dims();
        let fits = !shape.contains(&0)
            && !stride.contains(&0)
            && (channels == image[0] && height <= image[1] && width <= image[2])
            && bias.as_ref().is_none_or(|bias| bias.dims() == [outputs]);
        let window = fits.then_some(Window { image, kernel: [height, width], stride: *stride })?;
        stack.links.push(Link::push(&mut inputs, weight, bias.as_ref(), activation.kernel()?)?);
        stack.windows.push(window);
        let [down, across] = window.places();
        image = [outputs, down, across];
    }
    Some(inputs.run(stack))
}

/// Input 0 is the batch. What is saved is each layer's output.
#[derive(Debug, Default)]
struct Stack {
    links: Vec<Link>,
    windows: Vec<Window>,
}

impl Stack {
    fn layers<'a>(&self, inputs: &'a [Array]) -> Vec<conv::Convolution<'a>> {
        let layer = |(link, &window): (&Link, _)| conv::Convolution {
            window,
            weight: inputs[link.weight].values(),
            bias: link.bias.map(|bias| inputs[bias].values()),
            activation: link.activation,
        };
        self.links.iter().zip(&self.windows).map(layer).collect()
    }
}

impl Op for Stack {
    fn forward(&self, inputs: &[Array], saved: &mut Vec<Array>) -> Array {
        let shape = |layer: usize| {
            let [down, across] = self.windows[layer].places();
            [inputs[0].dims()[0], inputs[self.links[layer].weight].dims()[0], down, across]
        };
        let mut maps: Vec<_> =
            (0..self.links.len()).map(|layer| Buffer::new(shape(layer))).collect();
        let output = Buffer::fill(shape(maps.len() - 1), |out| {
            let maps = maps.iter_mut().map(Buffer::values).collect();
            conv::forward(&self.layers(inputs), inputs[0].values(), maps, out);
        });
        saved.extend(maps.into_iter().map(Buffer::finish));
        output
    }

    fn backward(&self, inputs: &[Array], maps: &[Array], grad: Array, sink: &mut dyn Sink) {
        let (layers, maps): (_, Vec<_>) =
            (self.layers(inputs), maps.iter().map(Array::values).collect());
        give_layer_grads(&self.links, inputs, sink, |grads, input_grad| {
            conv::backward(&layers, inputs[0].values(), &maps, grad.values(), grads, input_grad);
        });
    }
}
