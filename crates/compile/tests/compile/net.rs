//! A small network, and calls of it that are held against eager Burn.

use burn::module::{Module, Param};
use burn::nn::Linear;
use burn::tensor::Tensor;
use stoke_compile::{Compiled, Grads};
use stoke_rng::Rng;

use crate::{assert_close, assert_same_grads, normal};

#[derive(Module, Debug)]
pub(crate) struct Net {
    pub(crate) first: Linear,
    pub(crate) last: Linear,
    pub(crate) temperature: f64,
}

impl Net {
    pub(crate) fn new(seed: u64) -> Self {
        let rng = &mut Rng::new(seed);
        let mut layer = || Linear {
            weight: Param::from_tensor(normal([4, 4], rng) * 0.5),
            bias: Some(Param::from_tensor(normal([4], rng))),
        };
        Self { first: layer(), last: layer(), temperature: 1.0 }
    }

    pub(crate) fn loss(&self, x: Tensor<2>) -> Tensor<1> {
        (self.last.forward(self.first.forward(x).tanh()) / self.temperature).square().mean()
    }
}

pub(crate) fn batch(rows: usize) -> Tensor<2> {
    normal([rows, 4], &mut Rng::new(rows as u64))
}

/// Calls `compiled`, requires the result of `eager`, and returns how the call ran.
#[track_caller]
pub(crate) fn call<M: Module, F: Fn(&M, Tensor<2>) -> Tensor<1>>(
    compiled: &mut Compiled<F>,
    eager: impl Fn(&M, Tensor<2>) -> Tensor<1>,
    module: &mut M,
    x: Tensor<2>,
) -> String {
    let (loss, grads) = compiled.loss(&mut *module, x.clone());
    let expected = eager(module, x);
    assert_same_grads("gradient", &grads, &Grads::of(module, &expected.backward()));
    assert_close("loss", loss, expected);
    compiled.status().to_string()
}

#[track_caller]
pub(crate) fn assert_eager(
    function: impl Fn(&Net, Tensor<2>) -> Tensor<1> + Clone,
    mut net: Net,
    reason: &str,
) {
    let mut compiled = Compiled::new(function.clone());
    for rows in [8, 8, 5] {
        let status = call(&mut compiled, &function, &mut net, batch(rows));
        assert!(status.contains("runs eagerly") && status.contains(reason), "{status}");
    }
}

pub(crate) const COMPILED: &str = "is compiled";
