//! The edges of small operations.

use burn::tensor::{Device, Int, Tensor};
use stoke_nn::distribution::Categorical;
use stoke_nn::ops::{minimum, one_hot, quantile, stop_gradient};

fn floats(tensor: Tensor<1>) -> String {
    format!("{:?}", tensor.try_into_vec_as::<f32>().unwrap())
}

fn leaf<const N: usize>(values: [f32; N]) -> Tensor<1> {
    Tensor::from_floats(values, &Device::flex().autodiff()).require_grad()
}

#[test]
fn an_action_out_of_range_gives_nan() {
    let even = Categorical::new(Tensor::zeros([3, 2], &Device::flex())).unwrap();
    let actions = Tensor::<1, Int>::from_data([-1, 1, 2], &Device::flex());
    assert_eq!(floats(even.log_prob(actions).exp()), "[NaN, 0.5, NaN]");
}

#[test]
fn the_first_gets_the_gradient_of_a_tied_minimum_and_nan_wins() {
    let (a, b) = (leaf([1.0, 2.0, f32::NAN, 0.0]), leaf([1.0, 1.0, 0.0, f32::NAN]));
    let least = minimum(a.clone(), b);
    assert_eq!(floats(least.clone()), "[1.0, 1.0, NaN, NaN]");
    assert_eq!(floats(a.grad(&least.sum().backward()).unwrap()), "[1.0, 0.0, 1.0, 0.0]");
}

#[test]
fn no_gradient_passes_a_stop() {
    let x = leaf([3.0]);
    let product = x.clone() * stop_gradient(x.clone()) * stop_gradient(x.clone() + 1.0);
    assert_eq!(floats(x.grad(&product.backward()).unwrap()), "[12.0]");
}

#[test]
fn one_hot_takes_a_single_class() {
    let vectors: Tensor<2> = one_hot(Tensor::<1, Int>::zeros([2], &Device::flex()), 1);
    assert_eq!(floats(vectors.squeeze_dim(1)), "[1.0, 1.0]");
}

#[test]
fn a_nan_of_either_sign_spoils_the_quantiles_of_its_row() {
    let rows = [[1.0, f32::NAN, 2.0], [1.0, -f32::NAN, 2.0], [f32::INFINITY, 1.0, 2.0]];
    let found = quantile(Tensor::<2>::from_floats(rows, &Device::flex()), &[0.25, 1.0], 1);
    assert_eq!(floats(found.flatten(0, 1)), "[NaN, NaN, NaN, NaN, 1.5, inf]");
}

#[test]
#[should_panic = "fractions from 0 to 1, and got [95.0]"]
fn a_percentage_is_no_fraction() {
    quantile(leaf([1.0, 2.0]), &[95.0], 0);
}
