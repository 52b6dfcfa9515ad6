//! The kernels that work out addresses themselves. Each buffer has exactly its length, so that a sanitiser
//! sees a stray access.

use proptest::prelude::*;
use stoke_kernels::{
    Axis, Finish, Function, Matrix, Packed, Patches, Right, Slide, Spread, Start, StridedCopy, map,
    packed_cols,
};

use crate::{assert_close, for_each_isa, noise};

fn slide() -> impl Strategy<Value = Slide> {
    (1..4usize, 1..3usize, 1..5usize, 1..4usize, -3..2isize).prop_map(
        |(taps, dilation, places, stride, first)| Slide { taps, dilation, places, stride, first },
    )
}

/// Where a tap of a place is, unless that is outside an image of `len`.
fn pixel(slide: Slide, place: usize, tap: usize, len: usize) -> Option<usize> {
    (place * slide.stride + tap * slide.dilation)
        .checked_add_signed(slide.first)
        .filter(|&at| at < len)
}

/// Compares a convolution, and the gradient of its weight, with their sums.
fn convolve(
    [count, height, width]: [usize; 3],
    [groups, inputs_each, outputs_each]: [usize; 3],
    [down, across]: [Slide; 2],
) {
    let (channels, outputs) = (groups * inputs_each, groups * outputs_each);
    let (rows, taps) = (count * down.places * across.places, down.taps * across.taps * inputs_each);
    let images = noise(count * height * width * channels, 1);
    let (weight, grad) = (noise(taps * outputs, 2), noise(rows * outputs, 3));

    let patch = |row: usize, tap: usize, group: usize| {
        let (line, window) = (row / across.places, tap / inputs_each);
        let y = pixel(down, line % down.places, window / across.taps, height)?;
        let x = pixel(across, row % across.places, window % across.taps, width)?;
        let at = (line / down.places * height + y) * width + x;
        Some(f64::from(images[at * channels + group * inputs_each + tap % inputs_each]))
    };
    let (mut product, mut slope) = (vec![0.0; grad.len()], vec![0.0; weight.len()]);
    for (at, sum) in product.iter_mut().enumerate() {
        let (row, col) = (at / outputs, at % outputs);
        for tap in 0..taps {
            let x = patch(row, tap, col / outputs_each).unwrap_or(0.0);
            *sum += x * f64::from(weight[tap * outputs + col]);
            slope[tap * outputs + col] += x * f64::from(grad[at]);
        }
    }

    let patches = Patches::new([height, width, channels], [down, across], groups);
    let (bias, addend) = (noise(outputs, 4), noise(product.len(), 5));
    for (at, sum) in product.iter_mut().enumerate() {
        *sum += f64::from(bias[at % outputs]) + f64::from(addend[at]);
    }
    for_each_isa(|isa| {
        let (weight, mut room) =
            (Matrix::new(&weight, taps, outputs), vec![f32::NAN; taps * packed_cols(outputs)]);
        let packed = (groups == 1).then(|| Right::Packed(Packed::write(&mut room, weight)));
        for weight in packed.into_iter().chain([weight.into()]) {
            let mut out = vec![f32::NAN; product.len()];
            patches.multiply(&mut out, &images, weight, Start::Bias(&bias), Finish::Add(&addend));
            assert_close(isa, &out, &product);
        }
        let mut out = vec![0.0; slope.len()];
        patches.add_weight_gradient(&mut out, &images, &grad);
        assert_close(isa, &out, &slope);
    });
}

#[test]
fn many_small_images_convolve_with_zeros_around_them() {
    let full = |taps: usize, dilation: usize, stride, len: usize| {
        let zeros = (taps - 1) * dilation;
        Slide {
            taps,
            dilation,
            places: (len + zeros).div_ceil(stride),
            stride,
            first: -zeros.cast_signed(),
        }
    };
    convolve([13, 4, 5], [1, 3, 37], [full(3, 1, 1, 4), full(3, 1, 1, 5)]);
    convolve([50, 3, 2], [1, 2, 16], [full(2, 2, 2, 3), full(4, 1, 2, 2)]);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn patches_convolve_and_give_the_gradient_of_the_weight(
        (count, height, width) in (prop_oneof![1..4usize, 12..15usize], 1..8usize, 1..8usize),
        (groups, inputs_each, outputs_each) in (1..3usize, 1..5usize, 1..80usize),
        (down, across) in (slide(), slide()),
    ) {
        convolve([count, height, width], [groups, inputs_each, outputs_each], [down, across]);
    }

    #[test]
    fn a_strided_copy_permutes_axes(
        lens in [1..22usize, 1..22usize, 1..22usize],
        order in Just([0, 1, 2]).prop_shuffle(),
    ) {
        let source = noise(lens.iter().product(), 0);
        let from = order.map(|axis: usize| lens[axis + 1..].iter().product::<usize>());
        let [outer, middle, inner] = order.map(|axis| lens[axis]);
        let axes = [outer, middle, inner].into_iter().zip(from).zip([middle * inner, inner, 1]).map(
            |((len, from), to)| Axis { len, from: from.cast_signed(), to: to.cast_signed() },
        );
        let mut out = vec![f32::NAN; source.len()];
        StridedCopy::new(0, 0, axes).run(&mut out, &source);
        for (at, got) in out.iter().enumerate() {
            let place = at / inner / middle * from[0] + at / inner % middle * from[1] + at % inner * from[2];
            prop_assert_eq!(*got, source[place]);
        }
    }

    #[test]
    fn a_map_spreads_its_operands(rows in 1..5usize, cols in 1..70usize, kinds in [0..4usize, 0..4usize]) {
        let spreads = kinds.map(|kind| [Spread::Full, Spread::Row, Spread::Column, Spread::Scalar][kind]);
        let [a, b] = [0, 1].map(|side| noise([rows * cols, cols, rows, 1][kinds[side]], side + 1));
        let place = |kind: usize, at: usize| [at, at % cols, at / cols, 0][kind];
        let expected: Vec<_> = (0..rows * cols)
            .map(|at| f64::from(a[place(kinds[0], at)]) - f64::from(b[place(kinds[1], at)]))
            .collect();
        for_each_isa(|isa| {
            let mut out = vec![f32::NAN; rows * cols];
            map(Function::Sub, &mut out, cols, &[&a, &b], &spreads);
            assert_close(isa, &out, &expected);
        });
    }
}
