//! Models as researchers write them, in Burn's own layers. `tests/python/bench/model.py` has their twins.

use anyhow::{Result, ensure};
use burn::module::Module;
use burn::nn::loss::{MseLoss, Reduction};
use burn::nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::tensor::activation::{log_softmax, relu, silu, softmax, tanh};
use burn::tensor::{Device, Int, Tensor};
use clap::{Args, ValueEnum};
use stoke_compile::{Bundle, Compiled, Status};
use stoke_optim::AdamWConfig;
use stoke_rng::Rng;

use crate::update::{normal, time_learning};

type Activation = fn(Tensor<2>) -> Tensor<2>;

#[derive(Debug, Args)]
pub(crate) struct Model {
    contender: Contender,
    name: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Contender {
    /// Compiled.
    Stoke,
    /// The same program with compiling turned off.
    Burn,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Name {
    Plain,
    SmallCritics,
    WideCritics,
    C51,
}

impl Model {
    /// The seconds of the loss, its gradients, a clip of their norm and a step of AdamW.
    pub(crate) fn time(&self, device: &Device, rng: &mut Rng) -> Result<f64> {
        let mut normal = |shape| normal(shape, device, rng);
        match self.name {
            Name::Plain => {
                let loss = |net: &Layers, (x, y)| mse(net.forward(x, tanh), y);
                let batch = (normal([256, 4]), normal([256, 2]));
                self.update(Layers::new(&[4, 64, 64, 2], false, device), loss, batch)
            }
            Name::SmallCritics | Name::WideCritics => {
                let (width, activation): (_, Activation) = match self.name {
                    Name::SmallCritics => (64, silu),
                    _ => (256, relu),
                };
                let loss = |[a, b]: &[Layers; 2], (x, y): (Tensor<2>, Tensor<2>)| {
                    mse(a.forward(x.clone(), activation), y.clone())
                        + mse(b.forward(x, activation), y)
                };
                let nets = [(); 2].map(|()| Layers::new(&[23, width, width, 1], true, device));
                self.update(nets, loss, (normal([256, 23]), normal([256, 1])))
            }
            Name::C51 => {
                let loss = |net: &Layers, (x, action, target): (_, Tensor<3, Int>, Tensor<2>)| {
                    let log_p = log_softmax(net.forward(x, relu).reshape([128, 2, 101]), 2);
                    let log_p = log_p.gather(1, action.expand([128, 1, 101])).squeeze_dim(1);
                    -(target * log_p).sum_dim(1).mean()
                };
                let action = normal([128, 1]).greater_elem(0.0).int().reshape([128, 1, 1]);
                let batch = (normal([128, 4]), action, softmax(normal([128, 101]), 1));
                self.update(Layers::new(&[4, 120, 84, 2 * 101], false, device), loss, batch)
            }
        }
    }

    fn update<M: Module, I: Bundle + Clone>(
        &self,
        mut model: M,
        loss: impl Fn(&M, I) -> Tensor<1>,
        batch: I,
    ) -> Result<f64> {
        let compiles = self.contender == Contender::Stoke;
        let mut update = Compiled::new(loss).with_compiling(compiles);
        let config = AdamWConfig::new(3e-4).with_decay_on_everything().with_max_grad_norm(0.5);
        let mut optim = config.init(&model)?;
        let seconds = time_learning(|| {
            let (loss, grads) = update.loss(&mut model, batch.clone());
            optim.step(&mut model, grads)?;
            Ok(loss)
        })?;
        ensure!((*update.status() == Status::Compiled) == compiles, "the loss {}", update.status());
        Ok(seconds)
    }
}

fn mse(prediction: Tensor<2>, target: Tensor<2>) -> Tensor<1> {
    MseLoss::new().forward(prediction, target, Reduction::Mean)
}

#[derive(Module, Debug)]
struct Layers {
    linears: Vec<Linear>,
    /// One for each hidden layer, or none.
    norms: Vec<LayerNorm>,
}

impl Layers {
    fn new(widths: &[usize], has_norms: bool, device: &Device) -> Self {
        let linears =
            widths.windows(2).map(|pair| LinearConfig::new(pair[0], pair[1]).init(device));
        let normed = widths[1..widths.len() - 1].iter().filter(|_| has_norms);
        let norms = normed.map(|&width| LayerNormConfig::new(width).init(device));
        Self { linears: linears.collect(), norms: norms.collect() }
    }

    fn forward(&self, input: Tensor<2>, activation: Activation) -> Tensor<2> {
        let first = self.linears[0].forward(input);
        self.linears[1..].iter().enumerate().fold(first, |x, (at, linear)| {
            let x = self.norms.get(at).into_iter().fold(x, |x, norm| norm.forward(x));
            linear.forward(activation(x))
        })
    }
}
