//! Draws from the commonest distributions on the host.
//!
//! A step's actions have to be read back anyway. Reading the distribution instead saves the several small
//! tensor operations of a draw and its log-probability, which cost more than a small policy does.

use std::f32::consts::TAU;

use rand::RngExt;
use stoke_backend::fused::to_host;
use stoke_rng::Rng;

use crate::{ActionDistribution, Result};

/// Flat actions and their log-probabilities, if the distribution is of a kind served here and fits `shape`.
pub(crate) fn on_host(
    distribution: &ActionDistribution,
    shape @ [rows, width]: [usize; 2],
    rng: &mut Rng,
) -> Result<Option<(Vec<f32>, Vec<f32>)>> {
    Ok(match distribution {
        ActionDistribution::Categorical(inner) if [inner.logits().dims()[0], 1] == shape => {
            let mut logits = to_host(inner.logits())?;
            let classes = logits.len() / rows;
            Some(logits.chunks_exact_mut(classes).map(|row| categorical(row, rng)).unzip())
        }
        ActionDistribution::Gaussian(inner) if inner.mean().dims() == shape => {
            let (mut actions, log_std) = (to_host(inner.mean())?, to_host(inner.log_std())?);
            let rows = actions.chunks_exact_mut(width).zip(log_std.chunks_exact(width).cycle());
            let log_probs = rows.map(|(mean, log_std)| gaussian(mean, log_std, rng)).collect();
            Some((actions, log_probs))
        }
        _ => None,
    })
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
