//! Matrix products, convolutions and sorts, which have kernels of Stoke's on a GPU, against plain loops and the CPU.

use anyhow::{Context, Result, ensure};
use burn::tensor::module::conv2d;
use burn::tensor::ops::ConvOptions;
use burn::tensor::{Device, Tensor, TensorData};
use stoke_backend::{Carried, Carrier};
use stoke_compile::{Status, Update};
use stoke_rng::Rng;

use crate::fixture::{close, floats};
use crate::graphs::compiles;

/// TF32 would round whole numbers up to this size. With factors up to 1, their sums are exact in `f32`.
const LARGE: f64 = 8191.0;

/// Whole numbers up to this size.
pub(crate) fn whole<const D: usize>(
    shape: [usize; D],
    size: f64,
    device: &Device,
    rng: &mut Rng,
) -> Tensor<D> {
    let draw = |_| (rng.normal() * size / 2.0).round().clamp(-size, size) as f32;
    let values: Vec<_> = (0..shape.iter().product()).map(draw).collect();
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// Each size of tile, with ragged edges, split sums, transposed operands and a batch that broadcasts.
pub(crate) fn are_exact(device: &Device) -> Result<()> {
    let rng = &mut Rng::new(0);
    for (batch, rows, terms, columns) in [
        (1, 1, 1, 1),
        (1, 4, 4, 2),
        (3, 17, 70, 33),
        (1, 5, 1100, 3),
        (8, 33, 40, 33),
        (8, 65, 20, 70),
        (8, 129, 9, 130),
    ] {
        for is_transposed in [false, true] {
            let mut operand = |[a, b, c, d]: [usize; 4], size| match is_transposed {
                true => whole([a, b, d, c], size, device, rng).swap_dims(2, 3),
                false => whole([a, b, c, d], size, device, rng),
            };
            let outer = batch.min(4);
            let left = operand([outer, 1, rows, terms], LARGE);
            let right = operand([1, batch, terms, columns], 1.0);
            let (a, b) = (floats(left.clone())?, floats(right.clone())?);
            let element = |at: usize| {
                let (matrix, row, column) =
                    (at / columns / rows, at / columns % rows, at % columns);
                let a = &a[(matrix / batch * rows + row) * terms..][..terms];
                let b = &b[matrix % batch * terms * columns + column..];
                a.iter().zip(b.iter().step_by(columns)).map(|(a, b)| a * b).sum()
            };
            let expected: Vec<f32> = (0..outer * batch * rows * columns).map(element).collect();
            close(left.matmul(right), &expected, 0.0)
                .with_context(|| format!("{batch} of {rows} by {terms} by {columns}"))?;
        }
    }
    Ok(())
}

/// The output and the three gradients, with strides, padding, dilation and groups.
pub(crate) fn convolutions_equal_the_cpus(device: &Device) -> Result<()> {
    let on = |device: &Device, images, kernel: [usize; 4], options: &ConvOptions<2>| {
        let rng = &mut Rng::new(0);
        let [x, weight] = [images, kernel].map(|it| whole(it, 3.0, device, rng).require_grad());
        let bias = whole([kernel[0]], 3.0, device, rng).require_grad();
        let maps = conv2d(x.clone(), weight.clone(), Some(bias.clone()), options.clone());
        let loss = maps.clone() * whole(maps.dims(), 3.0, device, rng);
        let grads = loss.flatten::<1>(0, 3).sum_dim(0).backward();
        let [x, weight] = [x, weight].map(|it| floats(it.grad(&grads).context("no gradient")?));
        anyhow::Ok([floats(maps)?, x?, weight?, floats(bias.grad(&grads).context("no gradient")?)?])
    };
    let cpu = stoke_backend::device("cpu")?.autodiff();
    for (images, kernel, options) in [
        ([1, 1, 1, 1], [1, 1, 1, 1], ConvOptions::new([1, 1], [0, 0], [1, 1], 1)),
        ([3, 4, 21, 22], [5, 4, 8, 8], ConvOptions::new([4, 4], [0, 0], [1, 1], 1)),
        ([4, 3, 16, 16], [32, 3, 3, 3], ConvOptions::new([1, 1], [1, 1], [1, 1], 1)),
        ([2, 4, 9, 11], [6, 2, 3, 2], ConvOptions::new([2, 1], [3, 1], [1, 3], 2)),
        ([2, 3, 5, 1], [3, 1, 2, 1], ConvOptions::new([3, 1], [1, 0], [2, 1], 3)),
    ] {
        let expected = on(&cpu, images, kernel, &options)?;
        ensure!(on(device, images, kernel, &options)? == expected, "{kernel:?} with {options:?}");
    }
    Ok(())
}

struct Stateless;

impl Carried for Stateless {
    fn carry(&mut self, _: &mut Carrier) {}
}

/// With ties, along an axis in the middle, and in both directions.
pub(crate) fn a_sort_is_part_of_a_graph(device: &Device) -> Result<()> {
    let sorted = |x: Tensor<3>| Tensor::cat(vec![x.clone().sort(1), x.sort_descending(2)], 0);
    let mut update =
        Update::new(device, |_: &mut Stateless, x: Tensor<3>| Result::<_>::Ok(sorted(x)));
    let (cpu, rng) = (stoke_backend::device("cpu")?, &mut Rng::new(0));
    for _ in 0..6 {
        let x = whole([2, 13, 5], 4.0, &cpu, rng);
        let on_device = Tensor::from_data(x.to_data(), device);
        close(update.run(&mut Stateless, on_device)?, &floats(sorted(x))?, 0.0)?;
    }
    ensure!((*update.status() == Status::Compiled) == compiles(device), "it {}", update.status());
    Ok(())
}
