//! Taking actions from a distribution, on the host where it is one of the commonest.
//!
//! A step's actions have to be read back anyway. Reading the distribution instead saves the several small
//! tensor operations of a draw and its log-probability, which cost more than a small policy does.

use std::f32::consts::TAU;

use burn::tensor::Tensor;
use rand::RngExt;
use stoke_rng::Rng;

use crate::host::{read, to_host};
use crate::{ActionDistribution, Result};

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
}

impl ActionDistribution {
    /// What [`OnHost::of`] takes, if the actions are of this shape.
    pub(crate) fn parameters(&self, shape @ [rows, width]: [usize; 2]) -> Option<Vec<&Tensor<2>>> {
        let (parameters, found) = match self {
            Self::Categorical(it) => (vec![it.logits()], [it.logits().dims()[0], 1]),
            Self::MultiCategorical(it) => {
                let logits: Vec<_> = it.choices().iter().map(|choice| choice.logits()).collect();
                let found = [logits.first()?.dims()[0], logits.len()];
                (logits, found)
            }
            Self::Bernoulli(it) => (vec![it.logits()], it.logits().dims()),
            Self::Gaussian(it) => (vec![it.mean(), it.log_std()], it.mean().dims()),
            Self::SquashedGaussian(it) => (
                vec![it.unsquashed().mean(), it.unsquashed().log_std()],
                it.unsquashed().mean().dims(),
            ),
        };
        (found == shape && rows * width > 0).then_some(parameters)
    }
}

impl<'a> OnHost<'a> {
    /// `distribution`, from the values of its [parameters](ActionDistribution::parameters).
    pub(crate) fn of(distribution: &ActionDistribution, values: &'a [Vec<f32>]) -> Self {
        match distribution {
            ActionDistribution::Categorical(_) => Self::Categorical { logits: &values[0] },
            ActionDistribution::MultiCategorical(_) => Self::MultiCategorical { choices: values },
            ActionDistribution::Bernoulli(_) => Self::Bernoulli { logits: &values[0] },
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
        }
    }
}

impl Draw for OnHost<'_> {
    fn is_squashed(&self) -> bool {
        matches!(self, Self::Gaussian { is_squashed: true, .. })
    }

    fn mode_into(&self, chosen: &mut Chosen, [rows, _]: [usize; 2]) -> Result<()> {
        match *self {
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
