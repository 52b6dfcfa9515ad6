//! The steps of convolutional, recurrent and attention networks.

use burn::module::Param;
use burn::nn::GroupNormConfig;
use burn::tensor::activation::{relu, silu};
use burn::tensor::ops::{
    AttentionModuleOptions, ConvOptions, ConvTransposeOptions, InterpolateMode, InterpolateOptions,
    PadMode,
};
use burn::tensor::ops::{AvgPoolOptions, MaxPoolOptions};
use burn::tensor::{Tensor, module};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::dense::Builder;

/// How a window moves along each of `N` axes.
struct Window<const N: usize> {
    taps: [usize; N],
    stride: [usize; N],
    dilation: [usize; N],
    padding: [(usize, usize); N],
}

impl Builder<'_> {
    fn up_to(&mut self, most: usize) -> usize {
        self.rng.random_range(1..=most)
    }

    fn divisor(&mut self, of: usize) -> usize {
        let all: Vec<_> = (1..=of.min(6)).filter(|&it| of.is_multiple_of(it)).collect();
        *all.choose(&mut self.rng).unwrap()
    }

    fn shaped<const D: usize>(&mut self, shape: [usize; D]) -> Tensor<D> {
        let fan: usize = shape[1..].iter().product();
        (self.weight)([1, shape[0], fan]).reshape(shape) / (fan as f64).sqrt()
    }

    /// One that fits these lengths. That of a pooling always covers an element.
    fn window<const N: usize>(&mut self, lens: [usize; N], pools: bool) -> Window<N> {
        let axes = lens.map(|len| {
            loop {
                let (taps, dilation) = (self.up_to(4), if pools { 1 } else { self.up_to(3) });
                let [before, after] =
                    [(); 2].map(|()| self.up_to(if pools { taps / 2 + 1 } else { 4 }) - 1);
                let after = if self.rng.random() { before } else { after };
                if (taps - 1) * dilation < before + len + after {
                    break (taps, self.up_to(3), dilation, (before, after));
                }
            }
        });
        Window {
            taps: axes.map(|it| it.0),
            stride: axes.map(|it| it.1),
            dilation: axes.map(|it| it.2),
            padding: axes.map(|it| it.3),
        }
    }

    pub(super) fn deep(&mut self, x: Tensor<3>) -> Tensor<3> {
        let [rows, middle, cols] = x.dims();
        let x = x.narrow(1, 0, middle.min(8)).narrow(2, 0, cols.min(24));
        match self.rng.random_range(0..8) {
            0 => self.signal(x),
            1 => self.attention(x),
            2 => self.sequence(x),
            _ => {
                let height = self.up_to(7);
                let images = x.unsqueeze_dim::<4>(2) + self.shaped([height, 1]).unsqueeze();
                let images = (0..self.up_to(5)).fold(images.sin(), |x, _| self.image(x));
                images.reshape([rows as i64, 0, -1]) * 0.7
            }
        }
    }

    /// The weight of a convolution or of its transpose, its bias, and the number of groups.
    fn filters<const D: usize>(
        &mut self,
        channels: usize,
        taps: &[usize],
        transposes: bool,
    ) -> (Tensor<D>, Option<Tensor<1>>, usize) {
        let groups = self.divisor(channels);
        let each = *[1, 2, 3, 9, 17].choose(&mut self.rng).unwrap().min(&(18 / groups));
        let sides = if transposes { [channels, each] } else { [groups * each, channels / groups] };
        let weight = self.shaped([&sides, taps].concat().try_into().unwrap());
        (weight, self.rng.random::<bool>().then(|| self.shaped([groups * each])), groups)
    }

    fn transposed<const N: usize>(
        &mut self,
        lens: [usize; N],
        window: &Window<N>,
        groups: usize,
    ) -> ConvTransposeOptions<N> {
        let &Window { taps, stride, dilation, padding } = window;
        let padding = std::array::from_fn(|at| {
            padding[at].0.min(((lens[at] - 1) * stride[at] + (taps[at] - 1) * dilation[at]) / 2)
        });
        ConvTransposeOptions::new(
            stride,
            padding,
            stride.map(|it| self.up_to(it) - 1),
            dilation,
            groups,
        )
    }

    fn signal(&mut self, x: Tensor<3>) -> Tensor<3> {
        let ([_, channels, len], kind) = (x.dims(), self.rng.random_range(0..5));
        let window @ Window { taps, stride, dilation, padding } = self.window([len], kind > 1);
        let (weight, bias, groups) = self.filters(channels, &taps, kind == 1);
        // With groups and a stride, Burn's own gradient of the weight can be wrong.
        let stride = if groups > 1 { [1] } else { stride };
        match kind {
            0 => module::conv1d(
                x,
                weight,
                bias,
                ConvOptions::new_with_padding(stride, padding, dilation, groups),
            ),
            1 => module::conv_transpose1d(x, weight, bias, self.transposed([len], &window, groups)),
            2 => module::max_pool1d(x, self.max_options(&window)),
            3 => module::avg_pool1d(x, self.average_options(&window)),
            _ => module::adaptive_avg_pool1d(x, self.up_to(9)),
        }
    }

    fn max_options<const N: usize>(&mut self, window: &Window<N>) -> MaxPoolOptions<N> {
        let mut options = MaxPoolOptions::new(window.taps);
        (options.stride, options.padding, options.ceil_mode) =
            (window.stride, window.padding, self.rng.random());
        options
    }

    fn average_options<const N: usize>(&mut self, window: &Window<N>) -> AvgPoolOptions<N> {
        let mut options = AvgPoolOptions::new(window.taps);
        (options.stride, options.padding) = (window.stride, window.padding);
        (options.count_include_pad, options.ceil_mode) = (self.rng.random(), self.rng.random());
        options
    }

    fn image(&mut self, x: Tensor<4>) -> Tensor<4> {
        let x = (1..4).fold(x, |x, axis| x.clone().narrow(axis, 0, x.dims()[axis].min(18)));
        let ([_, channels, lens @ ..], kind) = (x.dims(), self.rng.random_range(0..16));
        let window @ Window { taps, stride, dilation, padding } = self.window(lens, kind > 3);
        let (weight, bias, groups) = self.filters(channels, &taps, kind == 3);
        let sizes = [self.up_to(11), self.up_to(11)];
        let mut vectors = || [(); 4].map(|()| self.shaped([channels]));
        match kind {
            0..3 => {
                let y = module::conv2d(
                    x,
                    weight,
                    bias,
                    ConvOptions::new_with_padding(stride, padding, dilation, groups),
                );
                if kind == 0 { relu(y - 0.1) } else { y }
            }
            3 => module::conv_transpose2d(x, weight, bias, self.transposed(lens, &window, groups)),
            4 => module::max_pool2d(x, self.max_options(&window)),
            5 => module::avg_pool2d(x, self.average_options(&window)),
            6 => module::adaptive_avg_pool2d(x, sizes),
            7 => module::interpolate(
                x,
                InterpolateOptions::new(InterpolateMode::Nearest).with_output_size(sizes),
            ),
            8 | 9 if channels * lens[0] * lens[1] > 2 => {
                let [gamma, beta, ..] =
                    vectors().map(|it| Some(Param::initialized(burn::module::ParamId::new(), it)));
                let mut norm = GroupNormConfig::new(groups, channels)
                    .with_affine(false)
                    .with_epsilon(0.1)
                    .init(&x.device());
                (norm.gamma, norm.beta, norm.affine) = (gamma, beta, true);
                silu(norm.forward(x))
            }
            10 => {
                let [gamma, beta, mean, spread] = vectors();
                module::batch_norm(x, gamma, beta, mean, spread.square(), 0.5)
            }
            11 => {
                let mode = *[PadMode::Constant(0.3), PadMode::Reflect, PadMode::Edge]
                    .choose(&mut self.rng)
                    .unwrap();
                x.pad(lens.map(|len| (self.up_to(len) - 1, self.up_to(len) - 1)), mode)
            }
            12 => Tensor::cat(
                vec![x.clone().tanh(), x.clone() * x.mean_dim(self.up_to(3))],
                self.up_to(3),
            ),
            13 => {
                let options = InterpolateOptions::new(InterpolateMode::Bilinear);
                module::interpolate(
                    x,
                    options.with_align_corners(self.rng.random()).with_output_size(sizes),
                )
            }
            14 => {
                let grid = self.shaped([sizes[0], sizes[1], 2]).unsqueeze::<4>() * 3.0;
                let grid = grid + x.clone().mean_dims(&[1, 2, 3]).tanh() * 0.3;
                x.grid_sample_2d(grid, InterpolateMode::Bilinear)
            }
            _ => x.clone().sin() * self.shaped([channels, 1, 1]).unsqueeze() + x,
        }
    }

    fn attention(&mut self, x: Tensor<3>) -> Tensor<3> {
        let ([rows, tokens, cols], keys) = (x.dims(), self.up_to(5));
        let heads = self.divisor(cols);
        let split = |x: Tensor<3>| x.reshape([0, 0, heads as i64, -1]).swap_dims(1, 2);
        let words = module::embedding(self.shaped([7, cols]), self.indices([rows, keys], 7, &x));
        let (query, key, value) =
            (split(x.clone()), split(words.clone() + x.clone().mean_dim(1)), split(words.sin()));
        let shape = [rows, heads, tokens, keys];
        let attended = if self.rng.random() {
            let shared = self.shaped([heads, cols / heads, keys]).unsqueeze();
            (query.clone().matmul(key.transpose()) + query.matmul(shared)).tanh().matmul(value)
        } else {
            let mask = self.rng.random::<bool>().then(|| self.indices(shape, 3, &x).equal_elem(0));
            let bias =
                self.rng.random::<bool>().then(|| self.shaped([heads, tokens, keys]).expand(shape));
            let [scale, softcap] = [0.4, 1.5].map(|it| self.rng.random::<bool>().then_some(it));
            module::attention(
                query,
                key,
                value,
                mask,
                bias,
                AttentionModuleOptions { scale, softcap, is_causal: self.rng.random() },
            )
        };
        attended.swap_dims(1, 2).reshape([rows, tokens, cols])
    }

    /// Slices that overlap or leave gaps, through weights that every step shares.
    fn sequence(&mut self, x: Tensor<3>) -> Tensor<3> {
        let ([rows, steps, cols], width) = (x.dims(), self.up_to(19));
        let (input, hidden, bias) =
            (self.shaped([cols, width]), self.shaped([width, width]), self.shaped([width]));
        let mut outputs = Tensor::<3>::zeros([rows, 9, width], (&x.device(), x.dtype()));
        let mut state = outputs.clone().narrow(1, 0, 1).squeeze_dim::<2>(1);
        for _ in 0..self.up_to(9) {
            let (step, place) = (self.up_to(steps) - 1, self.up_to(9) - 1);
            let seen = x.clone().narrow(1, step, (steps - step).min(2)).sum_dim(1).squeeze_dim(1);
            state = (module::linear(seen, input.clone(), Some(bias.clone())) * 0.3
                + state.matmul(hidden.clone()))
            .tanh();
            outputs =
                outputs.slice_assign([0..rows, place..place + 1], state.clone().unsqueeze_dim(1));
        }
        outputs + state.unsqueeze_dim(1)
    }
}
