//! Random functions, whose plain state changes at random calls, against eager Burn at every call.
//!
//! This fails if a call may use an earlier call's recording, if a plan's routes are not checked, or if a new state gets no check.

use std::cell::Cell;

use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::tensor::Tensor;
use burn::tensor::activation::{log_softmax, sigmoid, silu, softmax};
use rand::RngExt;
use stoke_compile::{Compiled, Grads, Status, stop_gradient};
use stoke_rng::Rng;

use crate::{floats, normal};

const FUNCTIONS: u64 = 150;
const CALLS: usize = 24;
const WIDTH: usize = 4;

#[derive(Module, Debug)]
struct Model {
    layers: [Linear; 3],
    temperature: f64,
    shift: Tensor<2>,
    /// Turns the branches of the function.
    is_flipped: bool,
    /// Switches the function's `detach` on.
    is_cutting: bool,
}

/// Makes a new value from one or two earlier ones.
#[derive(Clone, Copy, Debug)]
enum Step {
    Layer(usize),
    Tempered,
    Shifted,
    Captured,
    Branch,
    Softmax,
    LogSoftmax,
    Sum,
    Product,
    StopGradient,
}

/// How a side branch of the function is cut off from the gradient.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cut {
    Never,
    Detach,
    WithoutAutodiff,
    Valid,
}

#[derive(Debug)]
struct Function {
    steps: Vec<(Step, [usize; 2])>,
    cut: Cut,
    /// The value that the side branch starts from.
    side: usize,
    captured: Cell<f64>,
}

impl Function {
    fn new(rng: &mut Rng) -> Self {
        use Step::*;
        let (count, mut steps) = (rng.random_range(2..9), vec![(Layer(0), [0, 0])]);
        for made in 2..=count {
            let layer = Layer(rng.random_range(0..2));
            let all = [
                layer,
                Tempered,
                Shifted,
                Captured,
                Branch,
                Softmax,
                LogSoftmax,
                Sum,
                Product,
                StopGradient,
            ];
            steps
                .push((all[rng.random_range(0..all.len())], [made - 1, rng.random_range(0..made)]));
        }
        let cuts = [Cut::Never, Cut::Never, Cut::Detach, Cut::WithoutAutodiff, Cut::Valid];
        let (cut, side) = (cuts[rng.random_range(0..cuts.len())], rng.random_range(1..=count));
        Self { steps, cut, side, captured: Cell::new(1.0) }
    }

    /// `weight` is that of the side branch.
    fn loss(&self, model: &Model, (x, weight): (Tensor<2>, Tensor<1>)) -> Tensor<1> {
        // Every value stays near 1 whatever the input's scale, so that rounding does too.
        let mut values = vec![x.clone() / (x.clone().abs() + 1.0)];
        for &(step, places) in &self.steps {
            let [a, b] = places.map(|at| values[at].clone());
            values.push(match step {
                Step::Layer(at) => model.layers[at].forward(a).tanh(),
                Step::Tempered => a / model.temperature,
                Step::Shifted => a + model.shift.clone(),
                Step::Captured => a * self.captured.get(),
                Step::Branch if model.is_flipped => sigmoid(a),
                Step::Branch => silu(a),
                Step::Softmax => softmax(a, 1),
                Step::LogSoftmax => log_softmax(a, 1),
                Step::Sum => a + b,
                Step::Product => a * b,
                Step::StopGradient => stop_gradient(a) + b,
            });
        }
        let (hidden, head) = (values[self.side].clone(), &model.layers[2]);
        let side = match if model.is_cutting { self.cut } else { Cut::Never } {
            Cut::Never => head.forward(hidden),
            Cut::Detach => head.forward(hidden.detach()),
            Cut::WithoutAutodiff => head.forward(hidden.without_autodiff()),
            Cut::Valid => head.valid().forward(hidden),
        };
        let main = values.swap_remove(self.steps.len()) + values[0].clone();
        (main - x).square().mean() + side.square().mean() * weight
    }
}

fn model(rng: &mut Rng) -> Model {
    let layers = [(); 3].map(|()| Linear {
        weight: Param::from_tensor(normal([WIDTH, WIDTH], rng) * 0.5),
        bias: Some(Param::from_tensor(normal([WIDTH], rng) * 0.5)),
    });
    let (shift, is_cutting) = (normal([1, WIDTH], rng), rng.random());
    Model { layers, temperature: 1.0, shift, is_flipped: false, is_cutting }
}

/// Within a ten-thousandth of `size`.
#[track_caller]
fn assert_near(what: &str, found: &[f32], expected: &[f32], size: f32) {
    let is_near = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-4 * size;
    assert!(found.iter().zip(expected).all(is_near), "{what}: {found:?}, expected {expected:?}");
}

/// Whether the function was still compiled at its last call.
fn compare(seed: u64) -> bool {
    let rng = &mut Rng::new(seed);
    let (function, mut model) = (Function::new(rng), model(rng));
    let mut compiled = Compiled::new(|model: &Model, inputs| function.loss(model, inputs));
    for call in 0..CALLS {
        match rng.random_range(0..12) {
            0 => model.temperature = rng.random_range(0.5..2.0),
            1 => model.shift = normal([1, WIDTH], rng),
            2 => model.is_flipped ^= true,
            3 => model.is_cutting ^= true,
            4 => function.captured.set(rng.random_range(-2.0..2.0)),
            _ => {}
        }
        let scale = 10f32.powf(rng.random_range(-3.0..4.0));
        // The side branch does nothing at first, when the plan is made.
        let weight = if call < CALLS / 3 { 0.0 } else { 1.0 };
        let inputs = (normal([6, WIDTH], rng) * scale, normal([1], rng).full_like(weight));

        let (loss, grads) = compiled.loss(&mut model, inputs.clone());
        let expected = function.loss(&model, inputs);
        let expected_grads = Grads::of(&model, &expected.backward());
        let what = format!("seed {seed}, call {call} of {function:?}");
        let expected = floats(expected);
        assert_near(&what, &floats(loss), &expected, expected[0]);
        assert_eq!(grads.iter().count(), expected_grads.iter().count(), "{what}");
        for (path, expected) in expected_grads.iter() {
            let found = floats(grads.get(path).unwrap().clone());
            assert_near(
                &format!("{what}, {path}"),
                &found,
                &floats(expected.clone()),
                scale.max(1.0),
            );
        }
    }
    let is_compiled = *compiled.status() == Status::Compiled;
    assert!(is_compiled || function.cut != Cut::Never, "seed {seed}: it {}", compiled.status());
    is_compiled
}

#[test]
fn every_call_gives_the_values_and_gradients_of_eager_burn() {
    let compiled = (0..FUNCTIONS).filter(|&seed| compare(seed)).count() as u64;
    assert!((FUNCTIONS / 4..FUNCTIONS * 3 / 4).contains(&compiled), "{compiled} stayed compiled");
}
