//! `conv2d` and its gradients, as products with a matrix of patches.
//!
//! The patches have the axes `[groups, batch, out height, out width, kernel height, kernel width, channels of a group]`.

use burn::backend::ir::Conv2dOptionsIr;
use burn::backend::ops::FloatTensorOps;
use burn::tensor::{DType, Shape};
use burn_cubecl::cubecl::calculate_cube_count_elemwise;
use burn_cubecl::cubecl::prelude::*;
use burn_cubecl::ops::numeric::empty_device_contiguous_dtype;
use burn_cubecl::ops::{permute, reshape};
use burn_cubecl::tensor::CubeTensor;
use burn_cubecl::{CubeBackend, cubecl};

use super::matmul::matmul;

/// The most bytes that the patches may take.
const MOST_BYTES: u64 = 1 << 31;

/// The sizes of one convolution.
pub(super) struct Convolution<'a> {
    options: &'a Conv2dOptionsIr,
    patches: [usize; 7],
    /// The output channels of a group.
    filters: usize,
}

impl<'a> Convolution<'a> {
    /// Gives `None` if the patches would be too large. `output` is the shape of the forward pass's.
    pub(super) fn new(
        options: &'a Conv2dOptionsIr,
        weight: &CubeTensor,
        output: &Shape,
    ) -> Option<Self> {
        let ([_, channels, height, width], [batch, filters, down, across]) =
            (weight.meta.shape().dims(), output.dims());
        let patches = [options.groups, batch, down, across, height, width, channels];
        let bytes = (patches.iter().product::<usize>() * size_of::<f32>()) as u64;
        (bytes <= MOST_BYTES.min(weight.client.properties().memory.max_page_size)).then_some(Self {
            options,
            patches,
            filters: filters / options.groups,
        })
    }

    pub(super) fn forward(
        &self,
        images: CubeTensor,
        weight: CubeTensor,
        bias: Option<CubeTensor>,
    ) -> CubeTensor {
        let [groups, batch, down, across, ..] = self.patches;
        let product = matmul(self.unfold(images), self.weight_matrix(weight));
        let channels = groups * self.filters;
        let mut maps =
            reshape(permute(product, &[1, 0, 2]), [batch, down, across, channels].into());
        if let Some(bias) = bias {
            maps = CubeBackend::float_add(maps, reshape(bias, [1, 1, 1, channels].into()));
        }
        permute(maps, &[0, 3, 1, 2])
    }

    pub(super) fn weight_gradient(&self, images: CubeTensor, grad: CubeTensor) -> CubeTensor {
        let [groups, .., height, width, channels] = self.patches;
        let product = matmul(permute(self.unfold(images), &[0, 2, 1]), self.grad_matrix(grad));
        let taps = reshape(product, [groups, height, width, channels, self.filters].into());
        let shape = [groups * self.filters, channels, height, width];
        reshape(permute(taps, &[0, 4, 3, 1, 2]), shape.into())
    }

    /// The gradient of images of this shape.
    pub(super) fn input_gradient(
        &self,
        weight: CubeTensor,
        grad: CubeTensor,
        shape: &Shape,
    ) -> CubeTensor {
        let product =
            matmul(self.grad_matrix(grad), permute(self.weight_matrix(weight), &[0, 2, 1]));
        let [batch, channels, height, width] = shape.dims();
        let (out, count, threads) = output(&product, [batch, height, width, channels].into(), 1);
        let [down, across] = self.slides();
        fold::launch(
            &out.client,
            count,
            threads,
            out.required_address_type(),
            reshape(product, self.patches.into()).into_tensor_arg(),
            out.clone().into_tensor_arg(),
            down,
            across,
        );
        permute(out, &[0, 3, 1, 2])
    }

    /// `[groups, places, taps]`.
    fn unfold(&self, images: CubeTensor) -> CubeTensor {
        let (out, count, threads) = output(&images, self.patches.into(), self.patches[3]);
        let [down, across] = self.slides();
        unfold::launch(
            &out.client,
            count,
            threads,
            images.required_address_type(),
            images.into_tensor_arg(),
            out.clone().into_tensor_arg(),
            down,
            across,
        );
        let [groups, batch, down, across, height, width, channels] = self.patches;
        reshape(out, [groups, batch * down * across, height * width * channels].into())
    }

    /// `[groups, taps, filters]`.
    fn weight_matrix(&self, weight: CubeTensor) -> CubeTensor {
        let [groups, .., height, width, channels] = self.patches;
        let grouped = reshape(weight, [groups, self.filters, channels, height, width].into());
        let shape = [groups, height * width * channels, self.filters];
        reshape(permute(grouped, &[0, 3, 4, 2, 1]), shape.into())
    }

    /// `[groups, places, filters]`.
    fn grad_matrix(&self, grad: CubeTensor) -> CubeTensor {
        let [groups, batch, down, across, ..] = self.patches;
        let shape = [batch * down * across, groups, self.filters];
        permute(reshape(permute(grad, &[0, 2, 3, 1]), shape.into()), &[1, 0, 2])
    }

    fn slides(&self) -> [SlideLaunch; 2] {
        let Conv2dOptionsIr { stride, padding, dilation, .. } = self.options;
        [0, 1].map(|axis| SlideLaunch::new(stride[axis], dilation[axis], padding[axis].0))
    }
}

/// A contiguous tensor beside another, and a launch in which each thread has a `share` of its elements.
fn output(beside: &CubeTensor, shape: Shape, share: usize) -> (CubeTensor, CubeCount, CubeDim) {
    let (client, len) = (beside.client.clone(), shape.num_elements() / share);
    let threads = CubeDim::new(&client, len);
    let count = calculate_cube_count_elemwise(&client, len, threads);
    let out = empty_device_contiguous_dtype(client, beside.device.clone(), shape, DType::F32);
    (out, count, threads)
}

/// How the window moves along one axis.
#[derive(CubeLaunch, CubeType)]
struct Slide {
    stride: usize,
    dilation: usize,
    /// The zeros in front.
    padding: usize,
}

/// The index of an element along an axis of a contiguous tensor.
#[cube]
fn coordinate(tensor: &Tensor<f32>, element: usize, axis: usize) -> usize {
    element / tensor.stride(axis) % tensor.shape(axis)
}

/// Copies `images`, which have their channels first, to `patches`. A thread takes one tap along one row of the output.
#[cube(launch, address_type = "dynamic")]
fn unfold(images: &Tensor<f32>, patches: &mut Tensor<f32>, down: Slide, across: Slide) {
    let taps = patches.stride(3);
    let start = ABSOLUTE_POS / taps * patches.stride(2) + ABSOLUTE_POS % taps;
    if start >= patches.len() {
        terminate!();
    }
    let channel =
        coordinate(&*patches, start, 0) * patches.shape(6) + coordinate(&*patches, start, 6);
    // A place in the padding wraps around, or lies past the end.
    let y = coordinate(&*patches, start, 2) * down.stride
        + coordinate(&*patches, start, 4) * down.dilation
        - down.padding;
    let left = coordinate(&*patches, start, 5) * across.dilation - across.padding;
    let map = coordinate(&*patches, start, 1) * images.stride(0) + channel * images.stride(1);
    for column in 0..patches.shape(3) {
        let x = left + column * across.stride;
        let mut value = 0.0f32;
        if y < images.shape(2) && x < images.shape(3) {
            value = images[map + y * images.stride(2) + x * images.stride(3)];
        }
        patches[start + column * taps] = value;
    }
}

/// Adds up what `patches` have for each element of `images`, which have their channels last.
#[cube(launch, address_type = "dynamic")]
fn fold(patches: &Tensor<f32>, images: &mut Tensor<f32>, down: Slide, across: Slide) {
    if ABSOLUTE_POS >= images.len() {
        terminate!();
    }
    let (y, x) = (
        coordinate(&*images, ABSOLUTE_POS, 1) + down.padding,
        coordinate(&*images, ABSOLUTE_POS, 2) + across.padding,
    );
    let (channel, channels) = (coordinate(&*images, ABSOLUTE_POS, 3), patches.shape(6));
    let start = channel / channels * patches.stride(0)
        + coordinate(&*images, ABSOLUTE_POS, 0) * patches.stride(1)
        + channel % channels * patches.stride(6);
    let mut sum = 0.0f32;
    for i in 0..min(patches.shape(4), y / down.dilation + 1) {
        let row = (y - i * down.dilation) / down.stride;
        if row * down.stride + i * down.dilation == y && row < patches.shape(2) {
            for j in 0..min(patches.shape(5), x / across.dilation + 1) {
                let column = (x - j * across.dilation) / across.stride;
                if column * across.stride + j * across.dilation == x && column < patches.shape(3) {
                    let place = row * patches.stride(2) + column * patches.stride(3);
                    sum += patches[start + place + i * patches.stride(4) + j * patches.stride(5)];
                }
            }
        }
    }
    images[ABSOLUTE_POS] = sum;
}
