//! Jobs on an MLP's parameters alone.

use anyhow::{Result, bail};
use burn::nn::LinearConfig;
use burn::tensor::{Device, Tensor};
use clap::{Args, ValueEnum};
use stoke_backend::Grads;
use stoke_nn::{Init, Mlp, MlpConfig, Target};
use stoke_optim::AdamWConfig;
use stoke_rng::Rng;

use crate::timing::{median_of, median_seconds, timed};

#[derive(Debug, Args)]
pub(crate) struct Params {
    contender: Contender,
    operation: Operation,
    /// The widths of the input, the hidden layers and the output.
    #[arg(long, required = true, value_delimiter = ',')]
    widths: Vec<usize>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Contender {
    Stoke,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Operation {
    /// Orthogonal initialisation of the first layer.
    Orthogonal,
    /// An AdamW step, after a backward pass that is not timed.
    Adamw,
    /// A soft update of a target.
    Lerp,
}

impl Params {
    /// The seconds that the operation takes.
    pub(crate) fn time(&self, device: &Device, rng: &mut Rng) -> Result<f64> {
        let &[inputs, ref hidden @ .., outputs] = &self.widths[..] else {
            bail!("--widths needs at least an input and an output");
        };
        let config = MlpConfig::new(inputs, outputs).with_hidden(hidden.iter().copied());
        let mut model: Mlp = config.init(device, rng)?;
        match self.operation {
            Operation::Orthogonal => {
                let mut layer = LinearConfig::new(inputs, self.widths[1]).init(device);
                median_seconds(|| Ok(Init::Orthogonal(1.0).apply(&mut layer, rng)?))
            }
            Operation::Adamw => {
                let input = Tensor::<2>::random([8, inputs], Default::default(), device);
                let mut optim = AdamWConfig::new(1e-3).with_decay_on_everything().init(&model)?;
                median_of(|| {
                    let grads = Grads::of(&model, &model.forward(input.clone()).mean().backward());
                    timed(|| Ok(optim.step(&mut model, grads)?))
                })
            }
            Operation::Lerp => {
                let mut target = Target::new(&config.init(device, rng)?);
                median_seconds(|| Ok(target.soft_update(&model, 0.005)?))
            }
        }
    }
}
