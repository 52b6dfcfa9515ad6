//! The kernels that work out addresses themselves. Each buffer has exactly its length, so that a sanitiser
//! sees a stray access.

use proptest::prelude::*;
use stoke_kernels::{
    Axis, Finish, Function, Matrix, Patches, Slide, Spread, Start, StridedCopy, map,
};

use crate::{for_each_isa, noise};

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

#[track_caller]
fn assert_close(isa: &str, got: &[f32], expected: &[f64]) {
    assert_eq!(got.len(), expected.len());
    for (got, want) in got.iter().zip(expected) {
        assert!((f64::from(*got) - want).abs() < 1e-4, "{isa}: {got} != {want}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn patches_convolve_and_give_the_gradient_of_the_weight(
        (count, height, width) in (1..4usize, 1..8usize, 1..8usize),
        (groups, inputs_each, outputs_each) in (1..3usize, 1..5usize, 1..80usize),
        (down, across) in (slide(), slide()),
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
        for_each_isa(|isa| {
            let mut out = vec![f32::NAN; product.len()];
            let weight = Matrix::new(&weight, taps, outputs).into();
            patches.multiply(&mut out, &images, weight, Start::Zero, Finish::Nothing);
            assert_close(isa, &out, &product);
            let mut out = vec![0.0; slope.len()];
            patches.add_weight_gradient(&mut out, &images, &grad);
            assert_close(isa, &out, &slope);
        });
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
