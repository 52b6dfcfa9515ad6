//! One update of an MLP, with Stoke's blocks and with Burn's.

use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail};
use burn::module::Module;
use burn::nn::loss::{MseLoss, Reduction};
use burn::nn::{Linear, LinearConfig};
use burn::optim::GradientsParams;
use burn::tensor::{Device, Tensor, TensorData, activation};
use clap::{Args, ValueEnum};
use stoke_backend::Grads;
use stoke_nn::MlpConfig;
use stoke_rng::Rng;

use crate::timing::median_seconds;

const BURST: u32 = 10;
const LR: f64 = 1e-3;
const WEIGHT_DECAY: f64 = 0.01;
/// The updates that may follow the timed ones until the loss has fallen by a hundredth.
/// A loss that draws samples and bootstraps its targets needs hundreds to fall by more than its noise.
const PATIENCE: usize = 5_000;

#[derive(Debug, Args)]
pub(crate) struct Update {
    contender: Contender,
    /// The widths of the input, the hidden layers and the output.
    #[arg(long, required = true, value_delimiter = ',')]
    widths: Vec<NonZeroUsize>,
    /// What follows each hidden layer.
    #[arg(long)]
    activation: Activation,
    /// The number of rows in the batch.
    #[arg(long)]
    batch: NonZeroUsize,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Contender {
    Stoke,
    Burn,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Activation {
    Tanh,
    Relu,
}

impl Update {
    /// The seconds that one update takes, on a fixed batch of normal inputs and targets.
    pub(crate) fn time(&self, device: &Device, rng: &mut Rng) -> Result<f64> {
        let widths: Vec<_> = self.widths.iter().map(|width| width.get()).collect();
        let &[inputs, ref hidden @ .., outputs] = &widths[..] else {
            bail!("--widths needs at least an input and an output");
        };
        let input = normal([self.batch.get(), inputs], device, rng);
        let target = normal([self.batch.get(), outputs], device, rng);

        match self.contender {
            Contender::Stoke => {
                let activation = match self.activation {
                    Activation::Tanh => stoke_nn::Activation::Tanh,
                    Activation::Relu => stoke_nn::Activation::Relu,
                };
                let mut model = MlpConfig::new(inputs, outputs)
                    .with_hidden(hidden.iter().copied())
                    .with_activation(activation)
                    .init(device, rng)?;
                let mut optim = stoke_optim::AdamWConfig::new(LR)
                    .with_weight_decay(WEIGHT_DECAY)
                    .init(&model)?;
                time_learning(|| {
                    let loss = stoke_nn::loss::mse(model.forward(input.clone()), target.clone());
                    let grads = Grads::of(&model, &loss.backward());
                    optim.step(&mut model, grads)?;
                    Ok(loss)
                })
            }
            Contender::Burn => {
                let mut slot = Some(StockMlp::new(&widths, device));
                let mut optim = burn::optim::AdamWConfig::new()
                    .with_epsilon(1e-8)
                    .with_weight_decay(WEIGHT_DECAY as f32)
                    .init();
                time_learning(|| {
                    // Moved, not cloned, so that Burn is free to update in place.
                    let model = slot.take().context("an update lost the model")?;
                    let output = model.forward(input.clone(), self.activation);
                    let loss = MseLoss::new().forward(output, target.clone(), Reduction::Mean);
                    let grads = GradientsParams::from_grads(loss.backward(), &model);
                    slot = Some(optim.step(LR, model, grads));
                    Ok(loss)
                })
            }
        }
    }
}

/// Times an update that returns its loss, and refuses one that does not learn.
pub(crate) fn time_learning(mut update: impl FnMut() -> Result<Tensor<1>>) -> Result<f64> {
    let first = update()?;
    let seconds = if stoke_backend::instruction_set(&first.device()).is_some() {
        median_seconds(|| update().map(drop))?
    } else {
        // Other devices work through a queue, so a burst of updates is timed until its last loss is back.
        let mut burst = || {
            (1..BURST).try_for_each(|_| update().map(drop))?;
            update().map(|loss| drop(loss.into_data()))
        };
        burst()?;
        median_seconds(burst)? / f64::from(BURST)
    };
    let first: f32 = first.into_scalar();
    for _ in 0..PATIENCE {
        let loss: f32 = update()?.into_scalar();
        if loss < 0.99 * first {
            return Ok(seconds);
        }
    }
    bail!("the loss did not fall from {first}, so the updates do not learn")
}

pub(crate) fn normal(shape: [usize; 2], device: &Device, rng: &mut Rng) -> Tensor<2> {
    let values: Vec<_> = (0..shape[0] * shape[1]).map(|_| rng.normal() as f32).collect();
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// The network as a user of Burn alone writes it.
#[derive(Module, Debug)]
struct StockMlp {
    layers: Vec<Linear>,
}

impl StockMlp {
    fn new(widths: &[usize], device: &Device) -> Self {
        let layers = widths.windows(2).map(|pair| LinearConfig::new(pair[0], pair[1]).init(device));
        Self { layers: layers.collect() }
    }

    fn forward(&self, input: Tensor<2>, between: Activation) -> Tensor<2> {
        self.layers.iter().enumerate().fold(input, |x, (index, layer)| {
            layer.forward(match between {
                _ if index == 0 => x,
                Activation::Tanh => activation::tanh(x),
                Activation::Relu => activation::relu(x),
            })
        })
    }
}
