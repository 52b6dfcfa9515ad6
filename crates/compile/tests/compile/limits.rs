//! The ends of the ranges of floats, integers and indices.

use std::panic::{AssertUnwindSafe, catch_unwind};

use burn::nn::Relu;
use burn::tensor::activation::{log_softmax, sigmoid, softmax};
use burn::tensor::{IndexingUpdateOp, Int, Tensor};
use stoke_compile::{Compiled, Status};
use stoke_nn::ops::one_hot;

use crate::{device, floats};

type Ints = Tensor<1, Int>;

#[test]
fn exponentials_reach_both_ends_of_the_floats() {
    let check = |function: fn(Tensor<1>) -> Tensor<1>, x: [f32; 2], expected: [f64; 2]| {
        let mut compiled = Compiled::new(|_: &Relu, x: Tensor<1>| function(x));
        let found = floats(compiled.forward(&Relu, Tensor::from_floats(x, &device())));
        assert_eq!(*compiled.status(), Status::Compiled);
        let is_close = |(found, expected): (&f32, f64)| {
            (f64::from(*found) - expected).abs() <= 1e-5 * expected.abs()
        };
        assert!(found.iter().zip(expected).all(is_close), "{found:?}, expected {expected:?}");
    };
    check(Tensor::exp, [88.5, -90.0], [88.5f64.exp(), (-90f64).exp()]);
    check(|x| softmax(x, 0).log(), [45.0, -45.0], [0.0, -90.0]);
    check(|x| log_softmax(x, 0), [45.0, -45.0], [0.0, -90.0]);
    check(|x| sigmoid(x).log(), [200.0, -90.0], [0.0, -90.0]);
}

/// Compiles `function` on small integers, and then gives it some whose partial results no `f32` holds.
#[track_caller]
fn assert_exact(function: fn(Ints) -> Ints, large: [i32; 3], expected: &[i64]) {
    let mut compiled = Compiled::new(|_: &Relu, x: Ints| function(x));
    compiled.forward(&Relu, Tensor::from_data([1, 2, 3], &device()));
    assert_eq!(*compiled.status(), Status::Compiled);
    let found = compiled.forward(&Relu, Tensor::from_data(large, &device()));
    assert_eq!(found.try_into_vec_as::<i64>().unwrap(), expected);
}

#[test]
fn integers_stay_exact_when_a_partial_result_passes_2_to_the_24() {
    let terms = [16_777_215, 2, -5];
    assert_exact(Tensor::sum, terms, &[16_777_212]);
    assert_exact(|x| x.sum_dim(0), terms, &[16_777_212]);
    assert_exact(|x| x.reshape([3, 1]).sum_dims(&[0, 1]).reshape([1]), terms, &[16_777_212]);
    assert_exact(Tensor::mean, terms, &[5_592_404]);
    assert_exact(|x| x.cumsum(0).narrow(0, 2, 1), terms, &[16_777_212]);
    let scatter = |x: Ints| x.zeros_like().scatter(0, x.zeros_like(), x, IndexingUpdateOp::Add);
    assert_exact(scatter, terms, &[16_777_212, 0, 0]);
    let dot = |x: Ints| x.clone().abs().reshape([1, 3]).matmul(x.reshape([3, 1])).reshape([1]);
    assert_exact(dot, [4097, -4095, 0], &[4097 * 4097 - 4095 * 4095]);
    assert_exact(Tensor::prod, [4097, 4097, 1], &[4097 * 4097]);
}

#[test]
fn an_integer_scalar_is_not_rounded() {
    let x = Ints::from_data([-5], &device());
    let functions: [fn(Ints) -> Ints; 3] =
        [|x| x + 16_777_217, |x| x - -16_777_217, |x| x.remainder_scalar(16_777_217)];
    for function in functions {
        let found = Compiled::new(|_: &Relu, x: Ints| function(x)).forward(&Relu, x.clone());
        assert_eq!(found.into_scalar::<i64>(), 16_777_212);
    }
}

#[test]
fn a_class_out_of_range_or_a_division_by_zero_panics() {
    let encode: fn(Ints) -> Tensor<2> = |x| one_hot(x, 3);
    let divide: fn(Ints) -> Tensor<2> = |x| (x.ones_like() / x).float().unsqueeze();
    for (function, wrong) in [(encode, 3), (encode, -1), (divide, 0)] {
        let mut compiled = Compiled::new(|_: &Relu, x: Ints| function(x));
        compiled.forward(&Relu, Tensor::from_data([1, 2], &device()));
        assert_eq!(*compiled.status(), Status::Compiled);
        let call = || compiled.forward(&Relu, Tensor::from_data([1, wrong], &device()));
        assert!(catch_unwind(AssertUnwindSafe(call)).is_err(), "{wrong} was taken");
    }
}
