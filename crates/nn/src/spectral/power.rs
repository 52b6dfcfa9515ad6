//! The power iteration, on a weight as a matrix of `[outputs, inputs]`. It reads nothing back.

use burn::tensor::{Tensor, TensorData};
use stoke_rng::Rng;

use crate::estimate::Estimate;
use crate::init::normal;
use crate::ops::constant;

const EPS: f64 = 1e-12;
const FIRST_ITERATIONS: usize = 15;

/// The leading left and right singular vectors, estimated from a random start.
pub(crate) fn singular_vectors(matrix: Tensor<2>, rng: &mut Rng) -> [Tensor<1>; 2] {
    let matrix = matrix.without_autodiff();
    let [mut u, mut v] = matrix.dims().map(|len| {
        let values = TensorData::new(normal(len, 1.0, rng), [len]);
        let start = Tensor::from_data(values, (&matrix.device(), matrix.dtype()));
        unit_or(start.clone(), start)
    });
    iterate(&matrix, &mut u, &mut v, FIRST_ITERATIONS);
    [u, v]
}

/// Refines the estimates, and returns `u . matrix v` as `[1]`. Its gradient flows to `matrix`.
pub(super) fn sigma(matrix: Tensor<2>, u: &Estimate, v: &Estimate, iterations: usize) -> Tensor<1> {
    let (mut u, mut v) = (u.lock(), v.lock());
    iterate(&constant(matrix.clone()), &mut u, &mut v, iterations);
    let sigma = (product(matrix, v.clone()) * u.clone()).sum_dim(0);
    // A zero weight stays zero, and keeps a gradient.
    sigma.clone().mask_fill(sigma.equal_elem(0.0), 1.0)
}

fn iterate(matrix: &Tensor<2>, u: &mut Tensor<1>, v: &mut Tensor<1>, iterations: usize) {
    for _ in 0..iterations {
        *u = unit_or(product(matrix.clone(), v.clone()), u.clone());
        *v = unit_or(product(matrix.clone().transpose(), u.clone()), v.clone());
    }
}

fn product(matrix: Tensor<2>, vector: Tensor<1>) -> Tensor<1> {
    matrix.matmul(vector.unsqueeze_dim(1)).squeeze_dim(1)
}

/// `vector` scaled to length 1, or `fallback` if it has no direction. An estimate of zero would stay
/// zero for ever.
fn unit_or(vector: Tensor<1>, fallback: Tensor<1>) -> Tensor<1> {
    let length = vector.clone().square().sum_dim(0).sqrt();
    let is_null = length.clone().lower_elem(EPS).expand(vector.dims());
    (vector / length.clamp_min(EPS)).mask_where(is_null, fallback)
}
