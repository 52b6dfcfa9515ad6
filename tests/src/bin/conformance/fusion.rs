//! Chains of operations that a GPU fuses into one kernel, against the CPU. All values are whole, so the results are equal.

use anyhow::{Context, Result};
use burn::tensor::{Device, Int, Tensor, TensorData};
use rand::RngExt;
use rand::seq::IndexedRandom;
use stoke_rng::Rng;

use crate::fixture::{close, floats};
use crate::products::whole;

const PROGRAMS: u64 = 60;
const STEPS: usize = 8;
/// The lengths that a kernel reads in vectors of each width.
const LENGTHS: [usize; 5] = [2, 3, 4, 6, 8];

/// Holds what `program` gives on the device against what it gives on the CPU.
fn agrees(
    device: &Device,
    seed: u64,
    program: impl Fn(&Device, &mut Rng) -> Vec<Tensor<2>>,
) -> Result<()> {
    let expected = program(&stoke_backend::device("cpu")?, &mut Rng::new(seed));
    let found = program(&device.clone().without_autodiff(), &mut Rng::new(seed));
    for (at, (found, expected)) in found.into_iter().zip(expected).enumerate() {
        close(found, &floats(expected)?, 0.0)
            .with_context(|| format!("result {at} of seed {seed}"))?;
    }
    Ok(())
}

fn indices<const D: usize>(
    shape: [usize; D],
    end: usize,
    device: &Device,
    rng: &mut Rng,
) -> Tensor<D, Int> {
    let draws = (0..shape.iter().product()).map(|_| rng.random_range(0..end as i32));
    Tensor::from_data(TensorData::new(draws.collect(), shape), device)
}

/// `x - q.gather(1, actions)`, as in a loss of Q-learning, and the same with `select`.
pub(crate) fn indexed_columns_broadcast(device: &Device) -> Result<()> {
    LENGTHS.into_iter().try_for_each(|columns| {
        agrees(device, columns as u64, |device, rng| {
            let [x, q] = [(); 2].map(|()| whole([8, columns], 50.0, device, rng));
            let (actions, column) =
                (indices([8, 1], columns, device, rng), indices([1], columns, device, rng));
            let gathered = || q.clone().gather(1, actions.clone());
            vec![
                x.clone() - gathered(),
                (x.clone() * gathered()).sum_dim(0),
                x - q.clone().select(1, column),
            ]
        })
    })
}

pub(crate) fn random_programs_equal_the_cpus(device: &Device) -> Result<()> {
    (0..PROGRAMS).try_for_each(|seed| agrees(device, seed, random_program))
}

/// Each tensor has the whole shape, or is a row, a column or one number. An upload ends a fused kernel, so all come first.
fn random_program(device: &Device, rng: &mut Rng) -> Vec<Tensor<2>> {
    let [rows, columns] = [(); 2].map(|()| *LENGTHS.choose(rng).expect("there are lengths"));
    let shapes = [[rows, columns], [rows, columns], [rows, 1], [1, columns]];
    let mut tensors = shapes.map(|shape| whole(shape, 4.0, device, rng)).to_vec();
    let (transposed, flat) =
        (whole([columns, rows], 4.0, device, rng), whole([rows * columns], 4.0, device, rng));
    let weight = whole([columns, columns], 1.0, device, rng);
    let (actions, order) =
        (indices([rows, 1], columns, device, rng), indices([rows], rows, device, rng));
    for _ in 0..STEPS {
        let a = tensors[tensors.len() - 1 - rng.random_range(0..3)].clone();
        let b = tensors[rng.random_range(0..tensors.len())].clone();
        let (axis, full) = (rng.random_range(0..2), |x: Tensor<2>| x.expand([rows, columns]));
        let next = match rng.random_range(0..16) {
            0 | 1 => a + b,
            2 => a - b * 2.0,
            3 => a * b.clamp(-1.0, 1.0),
            4 => a.greater(b).float(),
            5 => full(a.clone()).mask_where(full(b.clone()).lower_elem(0.0), full(a - b)),
            6 | 7 => a.sum_dim(axis).clamp(-99.0, 99.0),
            8 => a.max_dim(axis),
            9 => a.clone() - a.sum_dim(axis).clamp(-99.0, 99.0),
            10 => a + transposed.clone().transpose(),
            11 => a + flat.clone().reshape([rows, columns]),
            12 => full(a).matmul(weight.clone()),
            13 => full(a).gather(1, actions.clone()),
            14 => full(a).select(0, order.clone()),
            _ => Tensor::cat(vec![full(a), full(b)], axis).narrow(axis, 1, [rows, columns][axis]),
        };
        tensors.push(next);
    }
    tensors.split_off(tensors.len() - 3)
}
