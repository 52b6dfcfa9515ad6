//! Several convolutions and their activations, forward and backward.
//!
//! Images come and go with their channels first. In between the channels are last, so that a patch is a
//! few long runs and a product's columns are the channels. A few images at a time pass through all the
//! layers, while their patches are in the cache. Nothing is empty: no batch, image or layer.

mod window;

use std::cell::RefCell;
use std::ops::Range;

pub use window::Window;
use window::{Order, transpose_each};

use crate::mlp::grown;
use crate::{Activation, LayerGrads, Matrix, Start, add, column_sums, matmul, parallel};

/// The most parts of a batch. Each sums its own gradients, so their number must not follow the threads'.
const PARTS: usize = 8;
/// The multiply-adds of a forward pass that are worth a part.
const PART_WORK: usize = 1 << 24;
/// The patches of one product, unless one image has more.
const PATCHES: usize = 200;
/// Patches lie a cache line further apart than they are long, or a power of two would send a column of
/// them to the same few cache sets.
const PADDING: usize = 16;

/// `activation(convolution(x, weight) + bias)`.
#[derive(Clone, Copy, Debug)]
pub struct Convolution<'a> {
    /// The geometry.
    pub window: Window,
    /// `[outputs, channels, height, width]`.
    pub weight: &'a [f32],
    /// Of `outputs` values.
    pub bias: Option<&'a [f32]>,
    /// Applied last.
    pub activation: Activation,
}

/// A layer, made ready for the order of its input.
struct Stage<'a> {
    layer: Convolution<'a>,
    order: Order,
    channels: usize,
    /// A row for each output channel, in the order of a patch.
    weight: Vec<f32>,
    /// The images of one product.
    group: usize,
}

impl<'a> Stage<'a> {
    fn all(layers: &[Convolution<'a>]) -> Vec<Self> {
        let stage = |(index, &layer): (usize, &Convolution<'a>)| {
            let (window, mut weight) = (layer.window, layer.weight.to_vec());
            let order = if index == 0 { Order::ChannelsFirst } else { Order::ChannelsLast };
            if order == Order::ChannelsLast {
                let area = window.kernel.iter().product();
                transpose_each(&mut weight, layer.weight, window.image[0], area);
            }
            let group = (PATCHES / window.patch_count()).max(1);
            Self { layer, order, channels: weight.len() / window.patch_len(), weight, group }
        };
        layers.iter().enumerate().map(stage).collect()
    }

    fn output_len(&self) -> usize {
        self.layer.window.patch_count() * self.channels
    }

    fn weight(&self) -> Matrix<'_> {
        Matrix::new(&self.weight, self.channels, self.layer.window.patch_len())
    }

    fn patches<'s>(&self, images: &[f32], scratch: &'s mut Vec<f32>) -> Matrix<'s> {
        let window = &self.layer.window;
        let rows = images.len() / window.image_len() * window.patch_count();
        let pitch = window.patch_len() + PADDING;
        let patches = grown(scratch, rows * pitch);
        window.gather(self.order, images, patches, pitch);
        Matrix::new(patches, rows, pitch).left(window.patch_len())
    }
}

fn span(images: &Range<usize>, len: usize) -> Range<usize> {
    images.start * len..images.end * len
}

fn parts(stages: &[Stage], input: &[f32]) -> impl Iterator<Item = Range<usize>> + use<> {
    let count = input.len() / stages[0].layer.window.image_len();
    let work = |stage: &Stage| stage.weight.len() * stage.layer.window.patch_count();
    let worth = stages.iter().map(work).sum::<usize>().saturating_mul(count) / PART_WORK;
    parallel::blocks(0..count, count.div_ceil(1 << worth.clamp(1, PARTS).ilog2()))
}

fn cut<'a>(rest: &mut &'a mut [f32], len: usize) -> &'a mut [f32] {
    rest.split_off_mut(..len).expect("a buffer has room for the whole batch")
}

/// Writes the last layer's output to `out`, and each layer's to `saved` in an order of its own.
pub fn forward(
    layers: &[Convolution],
    input: &[f32],
    mut saved: Vec<&mut [f32]>,
    mut out: &mut [f32],
) {
    thread_local!(static SCRATCH: RefCell<Vec<f32>> = RefCell::default());
    let stages = Stage::all(layers);
    let last = &stages[stages.len() - 1];
    let columns = |stage: &Stage| {
        let mut columns = vec![0.0; stage.weight.len()];
        transpose_each(&mut columns, &stage.weight, stage.channels, stage.layer.window.patch_len());
        columns
    };
    let weights: Vec<_> = stages.iter().map(columns).collect();
    let part = |images: Range<usize>| {
        let share = |(rest, stage): (_, &Stage)| cut(rest, images.len() * stage.output_len());
        let saved: Vec<_> = saved.iter_mut().zip(&stages).map(share).collect();
        let input = &input[span(&images, layers[0].window.image_len())];
        (input, saved, cut(&mut out, images.len() * last.output_len()))
    };
    parallel::for_each(parts(&stages, input).map(part).collect(), |(mut x, saved, out)| {
        for ((stage, weight), maps) in stages.iter().zip(&weights).zip(saved) {
            let Convolution { window, bias, activation, .. } = stage.layer;
            let weight = Matrix::new(weight, window.patch_len(), stage.channels);
            let outputs = maps.chunks_mut(stage.group * stage.output_len());
            for (images, maps) in x.chunks(stage.group * window.image_len()).zip(outputs) {
                SCRATCH.with_borrow_mut(|scratch| {
                    let start = bias.map_or(Start::Zero, Start::Bias);
                    matmul(maps, stage.patches(images, scratch), weight, start);
                });
                activation.apply(maps);
            }
            x = maps;
        }
        transpose_each(out, x, last.layer.window.patch_count(), last.channels);
    });
}

/// Given what [`forward`] saved and the gradient of its output, writes the gradients that have a place.
pub fn backward(
    layers: &[Convolution],
    input: &[f32],
    saved: &[&[f32]],
    grad: &[f32],
    grads: &mut [LayerGrads],
    mut input_grad: Option<&mut [f32]>,
) {
    let Some(lowest) = LayerGrads::lowest(grads, input_grad.is_some()) else { return };
    let pass = Backward { stages: &Stage::all(layers), input, saved, grad, lowest };
    let zeros = |stage: &Stage| Sums {
        weight: vec![0.0; stage.weight.len()],
        bias: vec![0.0; stage.channels],
    };
    let mut sums: Vec<Vec<_>> =
        parts(pass.stages, input).map(|_| pass.stages.iter().map(zeros).collect()).collect();
    let part = |(images, sums): (Range<usize>, _)| {
        let len = images.len() * layers[0].window.image_len();
        (images, sums, input_grad.as_mut().map(|rest| cut(rest, len)))
    };
    let parts = parts(pass.stages, input).zip(&mut sums).map(part).collect();
    parallel::for_each(parts, |(images, sums, input_grad)| pass.run(images, sums, input_grad));

    for (index, (stage, grads)) in pass.stages.iter().zip(grads).enumerate() {
        let (mut total, window) = (zeros(stage), stage.layer.window);
        for part in &sums {
            add(&mut total.weight, &part[index].weight);
            add(&mut total.bias, &part[index].bias);
        }
        grads.bias.iter_mut().for_each(|bias| bias.copy_from_slice(&total.bias));
        if let Some(weight) = &mut grads.weight {
            transpose_each(weight, &total.weight, window.patch_len(), stage.channels);
            if stage.order == Order::ChannelsLast {
                total.weight.copy_from_slice(weight);
                transpose_each(
                    weight,
                    &total.weight,
                    window.kernel.iter().product(),
                    window.image[0],
                );
            }
        }
    }
}

/// A layer's gradients over some images. The weight's has a column for each output channel.
struct Sums {
    weight: Vec<f32>,
    bias: Vec<f32>,
}

struct Backward<'a> {
    stages: &'a [Stage<'a>],
    input: &'a [f32],
    saved: &'a [&'a [f32]],
    grad: &'a [f32],
    lowest: usize,
}

impl Backward<'_> {
    fn run(&self, part: Range<usize>, sums: &mut [Sums], mut input_grad: Option<&mut [f32]>) {
        thread_local!(static SCRATCH: RefCell<[Vec<f32>; 3]> = RefCell::default());
        let [mut above, mut below, mut scratch] = SCRATCH.take();
        let last = &self.stages[self.stages.len() - 1];
        for images in
            parallel::blocks(part, self.stages.iter().map(|stage| stage.group).fold(1, usize::max))
        {
            let grad = &self.grad[span(&images, last.output_len())];
            let places = last.layer.window.patch_count();
            transpose_each(grown(&mut above, grad.len()), grad, last.channels, places);
            for (index, stage) in self.stages.iter().enumerate().skip(self.lowest).rev() {
                let x = index.checked_sub(1).map_or(self.input, |under| self.saved[under]);
                let x = &x[span(&images, stage.layer.window.image_len())];
                let y = &self.saved[index][span(&images, stage.output_len())];
                let grad = &mut above[..y.len()];
                stage.layer.activation.backward(grad, y);
                let x_grad = match index > self.lowest {
                    true => Some(grown(&mut below, x.len())),
                    false => input_grad.as_mut().map(|rest| cut(rest, x.len())),
                };
                stage.backward(x, grad, &mut sums[index], x_grad, &mut scratch);
                std::mem::swap(&mut above, &mut below);
            }
        }
        SCRATCH.set([above, below, scratch]);
    }
}

impl Stage<'_> {
    /// `grad` is that of the output before the activation.
    fn backward(
        &self,
        x: &[f32],
        grad: &[f32],
        sums: &mut Sums,
        mut x_grad: Option<&mut [f32]>,
        scratch: &mut Vec<f32>,
    ) {
        let window = &self.layer.window;
        column_sums(grown(scratch, self.channels), grad);
        add(&mut sums.bias, &scratch[..self.channels]);
        let grads = grad.chunks(self.group * self.output_len());
        for (images, grad) in x.chunks(self.group * window.image_len()).zip(grads) {
            let rows = grad.len() / self.channels;
            let grad = Matrix::new(grad, rows, self.channels);
            matmul(&mut sums.weight, self.patches(images, scratch).t(), grad, Start::Output);
            if let Some(rest) = &mut x_grad {
                let patches = grown(scratch, rows * window.patch_len());
                matmul(patches, grad, self.weight(), Start::Zero);
                window.scatter(self.order, cut(rest, images.len()), patches, window.patch_len());
            }
        }
    }
}
