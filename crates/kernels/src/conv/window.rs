//! Between images and their patches, which turn a convolution into a matrix product.

use std::ops::Range;

/// How a kernel slides over an image, with no padding.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    /// The image's channels, height and width.
    pub image: [usize; 3],
    /// The kernel's height and width: at least 1, and at most the image's.
    pub kernel: [usize; 2],
    /// Down, and across: at least 1.
    pub stride: [usize; 2],
}

/// How an image lies in memory. A patch's values follow the same order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Order {
    ChannelsFirst,
    ChannelsLast,
}

/// The floats that are copied at a time. A length known to the compiler needs no call.
const CHUNK: usize = 8;

impl Window {
    /// The height and the width of the output.
    pub fn places(&self) -> [usize; 2] {
        [0, 1].map(|axis| (self.image[axis + 1] - self.kernel[axis]) / self.stride[axis] + 1)
    }

    pub(super) fn image_len(&self) -> usize {
        self.image.iter().product()
    }

    pub(super) fn patch_count(&self) -> usize {
        self.places().iter().product()
    }

    pub(super) fn patch_len(&self) -> usize {
        self.image[0] * self.kernel[0] * self.kernel[1]
    }

    /// Copies the patches of `images` to rows that lie `pitch` apart.
    pub(super) fn gather(&self, order: Order, images: &[f32], patches: &mut [f32], pitch: usize) {
        self.each_run(order, images.len(), pitch, |image, patch| {
            let (from, from_rest) = images[image].as_chunks::<CHUNK>();
            let (to, to_rest) = patches[patch].as_chunks_mut::<CHUNK>();
            match (from, to) {
                ([from], [to]) => *to = *from,
                (from, to) => to.copy_from_slice(from),
            }
            to_rest.iter_mut().zip(from_rest).for_each(|(to, from)| *to = *from);
        });
    }

    /// The transpose of [`gather`](Self::gather): each pixel becomes the sum of its copies.
    pub(super) fn scatter(&self, order: Order, images: &mut [f32], patches: &[f32], pitch: usize) {
        images.fill(0.0);
        self.each_run(order, images.len(), pitch, |image, patch| {
            images[image].iter_mut().zip(&patches[patch]).for_each(|(sum, x)| *sum += x);
        });
    }

    /// Calls `f` on each stretch that is unbroken in both an image and a patch, with its two places.
    #[inline(always)]
    fn each_run(
        &self,
        order: Order,
        images_len: usize,
        pitch: usize,
        mut f: impl FnMut(Range<usize>, Range<usize>),
    ) {
        let [channels, height, width] = self.image;
        let (planes, pixel) = match order {
            Order::ChannelsFirst => (channels, 1),
            Order::ChannelsLast => (1, channels),
        };
        let ([down, across], line, run) = (self.places(), width * pixel, self.kernel[1] * pixel);
        let mut patch = 0;
        for image in (0..images_len).step_by(self.image_len()) {
            for y in 0..down {
                for x in 0..across {
                    let corner = image + y * self.stride[0] * line + x * self.stride[1] * pixel;
                    let mut to = patch;
                    for plane in 0..planes {
                        for row in 0..self.kernel[0] {
                            let from = corner + (plane * height + row) * line;
                            f(from..from + run, to..to + run);
                            to += run;
                        }
                    }
                    patch += pitch;
                }
            }
        }
    }
}

/// Writes the transpose of each matrix of `rows` by `cols` in `from`.
pub(super) fn transpose_each(to: &mut [f32], from: &[f32], rows: usize, cols: usize) {
    assert_eq!(to.len(), from.len());
    for (to, from) in to.chunks_exact_mut(rows * cols).zip(from.chunks_exact(rows * cols)) {
        for (col, to) in to.chunks_exact_mut(rows).enumerate() {
            to.iter_mut().zip(from.chunks_exact(cols)).for_each(|(to, row)| *to = row[col]);
        }
    }
}
