//! A replay buffer of a million transitions, with HalfCheetah's sizes.

use std::hint::black_box;

use anyhow::Result;
use burn::tensor::Device;
use clap::{Args, ValueEnum};
use stoke_rng::Rng;
use stoke_rollout::{ReplayBuffer, TransitionArrays};
use stoke_spaces::{Sample, Space};

use crate::timing::{median_of_few, median_seconds, timed};

const COUNT: usize = 1_000_000;

#[derive(Debug, Args)]
pub(crate) struct Replay {
    contender: Contender,
    operation: Operation,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Contender {
    Stoke,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Operation {
    /// Adding them all from arrays.
    Fill,
    /// Drawing 256 by priority as tensors with their weights, and setting their priorities.
    Prioritized,
}

impl Replay {
    /// The seconds that the operation takes.
    pub(crate) fn time(&self, device: &Device, rng: &mut Rng) -> Result<f64> {
        let mut normal = |len| (0..len).map(|_| rng.normal() as f32).collect::<Vec<_>>();
        let (seen, done) =
            (Space::uniform_box(-9_f32, 9.0, &[17])?, Space::uniform_box(-9_f32, 9.0, &[6])?);
        let (states, actions, rewards) =
            (normal(17 * (COUNT + 1)), normal(6 * COUNT), normal(COUNT));
        let (before, _) = seen.rows_of(&Sample::new(&states[..17 * COUNT], &[COUNT, 17])?)?;
        let (after, _) = seen.rows_of(&Sample::new(&states[17..], &[COUNT, 17])?)?;
        let fill = || {
            let mut buffer =
                ReplayBuffer::for_spaces(&seen, &done, COUNT, device)?.with_priorities(0.6)?;
            buffer
                .extend(TransitionArrays::new(&before, &actions, &rewards, &after))
                .map(|()| buffer)
        };
        if matches!(self.operation, Operation::Fill) {
            return median_of_few(|| timed(|| Ok(fill().map(drop)?)));
        }
        let mut buffer = fill()?;
        buffer.set_priorities(&Vec::from_iter(0..COUNT), &rewards)?;
        median_seconds(|| {
            let drawn = buffer.sample_by_priority(256, 0.4, rng)?;
            let errors = black_box(buffer.transitions(&drawn.indices, 1, 0.99)?).rewards;
            Ok(buffer.set_priorities(&drawn.indices, &errors.try_into_vec_as::<f32>()?)?)
        })
    }
}
