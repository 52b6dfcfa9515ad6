//! Taking actions from a distribution, on the host where it is one of the commonest.
//!
//! A step's actions have to be read back anyway. Reading the distribution instead saves the several small
//! tensor operations of a draw and its log-probability, which cost more than a small policy does.

use std::f32::consts::TAU;

use burn::tensor::Tensor;
use rand::RngExt;
use stoke_rng::Rng;

use crate::read_back::{read, to_host};
use crate::{ActionDistribution, Joint, Result};

/// Flat actions. The collector reuses the vectors.
#[derive(Debug, Default)]
pub(crate) struct Chosen {
    pub(crate) actions: Vec<f32>,
    /// Empty unless they came with the actions.
    pub(crate) log_probs: Vec<f32>,
    pub(crate) is_squashed: bool,
}

/// A batch of distributions. Its methods fill an empty `chosen` with actions of this `shape`.
pub(crate) trait Draw {
    fn is_squashed(&self) -> bool;

    fn mode_into(&self, chosen: &mut Chosen, shape: [usize; 2]) -> Result<()>;

    fn sample_into(&self, chosen: &mut Chosen, shape: [usize; 2], rng: &mut Rng) -> Result<()>;
}

/// The parameters of a batch of distributions, row by row.
#[derive(Clone, Copy, Debug)]
pub enum OnHost<'a> {
    Categorical {
        logits: &'a [f32],
    },
    /// The logits of each choice.
    MultiCategorical {
        choices: &'a [Vec<f32>],
    },
    Bernoulli {
        logits: &'a [f32],
    },
    /// `log_std` may be one row for all.
    Gaussian {
        mean: &'a [f32],
        log_std: &'a [f32],
        is_squashed: bool,
    },
    /// The parameters of each part in turn.
    Joint {
        joint: &'a Joint,
        values: &'a [Vec<f32>],
    },
}

impl ActionDistribution {
    /// What [`OnHost::of`] takes, if the actions are of this shape.
    pub(crate) fn parameters(&self, shape @ [rows, width]: [usize; 2]) -> Option<Vec<&Tensor<2>>> {
        let parameters = match self {
            Self::Categorical(it) => vec![it.logits()],
            Self::MultiCategorical(it) => it.choices().iter().map(|it| it.logits()).collect(),
            Self::Bernoulli(it) => vec![it.logits()],
            Self::Gaussian(it) => vec![it.mean(), it.log_std()],
            Self::SquashedGaussian(it) => vec![it.unsquashed().mean(), it.unsquashed().log_std()],
            Self::Joint(it) => {
                let each = it.parts().iter().map(|part| part.parameters(part.shape()));
                each.collect::<Option<Vec<_>>>()?.concat()
            }
        };
        (self.shape() == shape && rows * width > 0).then_some(parameters)
    }
}

impl<'a> OnHost<'a> {
    /// `distribution`, from the values of its [parameters](ActionDistribution::parameters).
    pub(crate) fn of(distribution: &'a ActionDistribution, values: &'a [Vec<f32>]) -> Self {
        match distribution {
            ActionDistribution::Categorical(_) => Self::Categorical { logits: &values[0] },
            ActionDistribution::MultiCategorical(_) => Self::MultiCategorical { choices: values },
            ActionDistribution::Bernoulli(_) => Self::Bernoulli { logits: &values[0] },
            ActionDistribution::Joint(joint) => Self::Joint { joint, values },
            _ => Self::Gaussian {
                mean: &values[0],
                log_std: &values[1],
                is_squashed: distribution.is_squashed(),
            },
        }
    }

    /// Whether its actions are of this shape. It has that many rows.
    pub(crate) fn fits(self, [rows, width]: [usize; 2]) -> bool {
        match self {
            Self::Categorical { .. } => width == 1,
            Self::MultiCategorical { choices } => width == choices.len(),
            Self::Bernoulli { logits: each } | Self::Gaussian { mean: each, .. } => {
                each.len() == rows * width
            }
            Self::Joint { joint, .. } => {
                width == joint.parts().iter().map(|part| part.shape()[1]).sum::<usize>()
            }
        }
    }
}

impl Draw for OnHost<'_> {
    fn is_squashed(&self) -> bool {
        matches!(self, Self::Gaussian { is_squashed: true, .. })
    }

    fn mode_into(&self, chosen: &mut Chosen, shape @ [rows, _]: [usize; 2]) -> Result<()> {
        match *self {
            Self::Joint { joint, values } => {
                by_parts(joint, values, chosen, shape, &mut |part, own, shape| {
                    part.mode_into(own, shape)
                })?;
            }
            Self::Categorical { logits } => {
                chosen.actions.extend(logits.chunks_exact(logits.len() / rows).map(likeliest));
            }
            Self::MultiCategorical { choices } => {
                chosen
                    .actions
                    .extend((0..rows).flat_map(|row| rows_of(choices, row, rows)).map(likeliest));
            }
            Self::Bernoulli { logits } => {
                chosen.actions.extend(logits.iter().map(|&it| likeliest(&[0.0, it])))
            }
            Self::Gaussian { mean, is_squashed, .. } => {
                chosen.actions.extend(mean.iter().map(|&x| if is_squashed { x.tanh() } else { x }));
            }
        }
        Ok(())
    }

    fn sample_into(
        &self,
        chosen: &mut Chosen,
        [rows, width]: [usize; 2],
        rng: &mut Rng,
    ) -> Result<()> {
        let Chosen { actions, log_probs, .. } = chosen;
        match *self {
            Self::Joint { joint, values } => {
                by_parts(joint, values, chosen, [rows, width], &mut |part, own, shape| {
                    part.sample_into(own, shape, rng)
                })?;
            }
            Self::Categorical { logits } => {
                let rows = logits.chunks_exact(logits.len() / rows);
                log_probs.extend(rows.map(|row| push_class(actions, row, rng)));
            }
            Self::MultiCategorical { choices } => {
                for row in 0..rows {
                    log_probs.push(
                        rows_of(choices, row, rows).map(|it| push_class(actions, it, rng)).sum(),
                    );
                }
            }
            Self::Bernoulli { logits } => {
                for row in logits.chunks_exact(width) {
                    log_probs
                        .push(row.iter().map(|&it| push_class(actions, &[0.0, it], rng)).sum());
                }
            }
            Self::Gaussian { mean, log_std, is_squashed } => {
                actions.extend(mean);
                let rows = actions.chunks_exact_mut(width).zip(log_std.chunks_exact(width).cycle());
                log_probs.extend(rows.map(|(mean, log_std)| gaussian(mean, log_std, rng)));
                if is_squashed {
                    actions.iter_mut().for_each(|x| *x = x.tanh());
                    log_probs.clear();
                }
            }
        }
        Ok(())
    }
}

impl Draw for ActionDistribution {
    fn is_squashed(&self) -> bool {
        matches!(self, Self::SquashedGaussian(_))
    }

    fn mode_into(&self, chosen: &mut Chosen, shape: [usize; 2]) -> Result<()> {
        chosen.actions = read("actions", self.mode(), shape)?;
        Ok(())
    }

    fn sample_into(&self, chosen: &mut Chosen, shape: [usize; 2], rng: &mut Rng) -> Result<()> {
        match self {
            Self::Categorical(inner) if [inner.logits().dims()[0], 1] == shape => {
                let logits = &to_host(inner.logits())?;
                OnHost::Categorical { logits }.sample_into(chosen, shape, rng)
            }
            Self::Gaussian(inner) if inner.mean().dims() == shape => {
                let (mean, log_std) = (&to_host(inner.mean())?, &to_host(inner.log_std())?);
                OnHost::Gaussian { mean, log_std, is_squashed: false }
                    .sample_into(chosen, shape, rng)
            }
            _ => read("actions", self.sample(rng), shape).map(|actions| chosen.actions = actions),
        }
    }
}

type DrawPart<'a> = dyn FnMut(OnHost, &mut Chosen, [usize; 2]) -> Result<()> + 'a;

/// Lets `draw` choose in each part, and puts their actions side by side.
fn by_parts(
    joint: &Joint,
    mut values: &[Vec<f32>],
    chosen: &mut Chosen,
    [rows, width]: [usize; 2],
    draw: &mut DrawPart,
) -> Result<()> {
    chosen.actions.resize(rows * width, 0.0);
    let mut column = 0;
    for part in joint.parts() {
        let (shape @ [_, own_width], mut own) = (part.shape(), Chosen::default());
        let count = part.parameters(shape).map_or(0, |parameters| parameters.len());
        let own_values = values.split_off(..count).unwrap_or_default();
        draw(OnHost::of(part, own_values), &mut own, shape)?;
        for (row, action) in chosen.actions.chunks_mut(width).zip(own.actions.chunks(own_width)) {
            row[column..][..own_width].copy_from_slice(action);
        }
        column += own_width;
        chosen.log_probs.resize(own.log_probs.len(), 0.0);
        chosen.log_probs.iter_mut().zip(own.log_probs).for_each(|(sum, own)| *sum += own);
    }
    Ok(())
}

/// One row of each choice's logits.
fn rows_of(choices: &[Vec<f32>], row: usize, rows: usize) -> impl Iterator<Item = &[f32]> {
    choices.iter().filter_map(move |logits| logits.chunks_exact(logits.len() / rows).nth(row))
}

fn likeliest(logits: &[f32]) -> f32 {
    (1..logits.len()).fold(0, |best, at| if logits[at] > logits[best] { at } else { best }) as f32
}

/// Adds a drawn class to `actions`, and returns its log-probability.
fn push_class(actions: &mut Vec<f32>, logits: &[f32], rng: &mut Rng) -> f32 {
    // The end of `actions` serves as room for the weights.
    let done = actions.len();
    actions.extend(logits);
    let (class, log_prob) = categorical(&mut actions[done..], rng);
    actions.truncate(done);
    actions.push(class);
    log_prob
}

/// A class, and its log-probability. It spoils `logits`.
fn categorical(logits: &mut [f32], rng: &mut Rng) -> (f32, f32) {
    let max = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    logits.iter_mut().for_each(|logit| *logit = (*logit - max).exp());
    let weights = logits.iter().map(|&weight| f64::from(weight));
    let total: f64 = weights.clone().sum();
    let point = rng.random::<f64>() * total;
    let mut sums = weights.scan(0.0, |sum, weight| Some(*sum + weight).inspect(|new| *sum = *new));
    // Only NaN leaves the point beyond every sum.
    let class = sums.position(|sum| point < sum).unwrap_or(0);
    (class as f32, (logits[class] / total as f32).ln())
}

/// Turns `mean` into a draw, and returns its log-density.
fn gaussian(mean: &mut [f32], log_std: &[f32], rng: &mut Rng) -> f32 {
    let element = |(x, log_std): (&mut f32, &f32)| {
        let noise = rng.normal() as f32;
        *x += log_std.exp() * noise;
        -0.5 * noise * noise - log_std - 0.5 * TAU.ln()
    };
    mean.iter_mut().zip(log_std).map(element).sum()
}
