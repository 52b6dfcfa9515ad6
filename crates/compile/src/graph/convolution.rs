//! Adding convolutions. Images are `[count, height, width, channels]`, and a weight is the matrix
//! `[taps down * taps across * channels of a group, outputs]`.

use stoke_kernels::Slide;

use super::{Graph, Op, Product, Sliding, Value, Window};

impl Graph {
    /// A matrix with a row for each place in each image.
    pub(crate) fn convolution(&mut self, images: Value, weight: Value, sliding: Sliding) -> Value {
        let [down, across] = sliding.slides;
        let shape = [self[images].shape[0] * down.places * across.places, self[weight].shape[1]];
        let product = Product { patches: Some(sliding), ..Product::default() };
        self.add(Op::Product(product), &[images, weight], &shape)
    }

    /// The images of this shape that the transpose of a convolution makes of `outputs`. It is also the
    /// gradient of that convolution's input.
    ///
    /// Pixels whose places differ by a multiple of the stride meet the same taps. So this is a convolution
    /// of stride 1 with channels for each such *phase*, which then move to their pixels.
    pub(crate) fn transposed_convolution(
        &mut self,
        outputs: Value,
        weight: Value,
        Sliding { slides, groups }: Sliding,
        shape: &[usize],
    ) -> Value {
        let ([down, across], count) = (slides, shape[0]);
        let [inputs, each] = [shape[3], self[weight].shape[1]].map(|channels| channels / groups);
        let [back_down, back_across] = [0, 1].map(|axis| reversed(slides[axis], shape[1 + axis]));

        // With a stride, the gaps of a dilation become taps of weight zero.
        let taps = self.reshape(weight, &[down.taps, across.taps, inputs * groups * each]);
        let room =
            [back_down.taps * down.stride, back_across.taps * across.stride, self[taps].shape[2]];
        let mut window = Window::whole(&room);
        for (stride, slide) in window.strides.iter_mut().zip(slides).filter(|it| it.1.stride > 1) {
            *stride *= slide.dilation.cast_signed();
        }
        let taps = self.place(taps, window, &room);
        let phased =
            [back_down.taps, down.stride, back_across.taps, across.stride, inputs, groups, each];
        let taps = self.reshape(taps, &phased);
        let taps = self.flip(taps, &[0, 2]);
        let taps = self.permute(taps, &[0, 2, 6, 5, 1, 3, 4]);
        let matrix =
            [back_down.taps * back_across.taps * each, down.stride * across.stride * shape[3]];
        let weight = self.reshape(taps, &matrix);

        let outputs = self.reshape(outputs, &[count, down.places, across.places, groups * each]);
        let phases =
            self.convolution(outputs, weight, Sliding { slides: [back_down, back_across], groups });
        let [height, width] = [back_down.places, back_across.places];
        let phases = self
            .reshape(phases, &[count, height, width, groups, down.stride, across.stride, inputs]);
        let pixels = self.permute(phases, &[0, 1, 4, 2, 5, 3, 6]);
        let pixels =
            self.reshape(pixels, &[count, height * down.stride, width * across.stride, shape[3]]);
        (1..).zip(slides).fold(pixels, |pixels, (axis, slide)| {
            let start = (-slide.first).rem_euclid(slide.stride.cast_signed()).unsigned_abs();
            self.slice(pixels, axis, start..start + shape[axis])
        })
    }
}

/// The slide over the outputs that reaches each of `len` inputs in one of its phases.
fn reversed(slide: Slide, len: usize) -> Slide {
    let (taps, dilation) = match slide.stride {
        1 => (slide.taps, slide.dilation),
        stride => (slide.extent().div_ceil(stride), 1),
    };
    let place_of =
        |input: usize| (input.cast_signed() - slide.first).div_euclid(slide.stride.cast_signed());
    let places = place_of(len - 1).abs_diff(place_of(0)) + 1;
    let first = place_of(0) - ((taps - 1) * dilation).cast_signed();
    Slide { taps, dilation, places, stride: 1, first }
}
