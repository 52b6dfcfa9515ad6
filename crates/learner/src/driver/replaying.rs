//! A round of updates from a replay buffer, which the off-policy and the offline drivers share.

use std::ops::Range;

use burn::tensor::Tensor;
use stoke_compile::Bundle;
use stoke_rng::{Rng, derive_seed};
use stoke_rollout::{EpisodeEnds, Policy, ReplayBatch, ReplayBuffer, ReplaySequences};
use stoke_spaces::Space;

use super::learner::Learner;
use crate::checks::require;
use crate::context::{Inputs, Moment};
use crate::{Algorithm, Error, Result, memory};

/// How batches are drawn.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    /// This rank's share of `batch_size`.
    pub(super) count: usize,
    pub(super) length: usize,
    pub(super) n_steps: usize,
    pub(super) gamma: f64,
}

impl Sampling {
    /// Refuses batches `B` that the algorithm's policy cannot take, or that would not fit in memory.
    pub(super) fn check<B: Draw>(
        self,
        observations: &Space,
        algorithm: &mut impl Algorithm,
    ) -> Result<()> {
        let memory_size = algorithm.policy().memory_size();
        let expected = "0 unless the batches are sequences";
        require(
            B::IS_SEQUENCES || memory_size == 0,
            "the policy's memory_size",
            expected,
            memory_size,
        )?;
        let rows = self.count.saturating_mul(if B::IS_SEQUENCES { self.length } else { 1 });
        memory::check_batch(rows, observations, algorithm)
    }
}

/// Host matrices that go to the device with a batch, by its number in the round.
type Extras<'a> = &'a dyn Fn(usize) -> Vec<(Vec<f32>, [usize; 2])>;

/// What an off-policy or offline algorithm learns from.
///
/// | type | a batch holds |
/// |---|---|
/// | `ReplayBatch` | `batch_size` transitions |
/// | `ReplaySequences` | `batch_size` sequences of `sequence_length` steps, which may run into the next episode |
pub trait Replayed: Draw + Bundle + Clone + 'static {}

impl Replayed for ReplayBatch {}
impl Replayed for ReplaySequences {}

pub trait Draw: Sized {
    const IS_SEQUENCES: bool;

    /// The batch that starts from these transitions.
    fn at(buffer: &ReplayBuffer, indices: &[usize], sampling: Sampling) -> Result<Self>;

    /// The batch that these single steps are, unless it is one of sequences.
    fn of_steps(_steps: ReplayBatch) -> Option<Self> {
        None
    }

    /// One to `most` batches that are drawn uniformly, each with as many of its extras as went with it.
    fn next(
        buffer: &ReplayBuffer,
        most: usize,
        sampling: Sampling,
        rng: &mut Rng,
        extras: Extras,
    ) -> Result<Vec<(Self, Vec<Tensor<2>>)>>;
}

impl Draw for ReplayBatch {
    const IS_SEQUENCES: bool = false;

    fn at(buffer: &ReplayBuffer, indices: &[usize], sampling: Sampling) -> Result<Self> {
        Ok(buffer.transitions(indices, sampling.n_steps, sampling.gamma)?)
    }

    fn of_steps(steps: Self) -> Option<Self> {
        Some(steps)
    }

    fn next(
        buffer: &ReplayBuffer,
        most: usize,
        sampling: Sampling,
        rng: &mut Rng,
        extras: Extras,
    ) -> Result<Vec<(Self, Vec<Tensor<2>>)>> {
        let Sampling { count, n_steps, gamma, .. } = sampling;
        Ok(buffer.sample_round(most, count, n_steps, gamma, rng, extras)?)
    }
}

impl Draw for ReplaySequences {
    const IS_SEQUENCES: bool = true;

    fn at(buffer: &ReplayBuffer, indices: &[usize], sampling: Sampling) -> Result<Self> {
        Ok(buffer.sequences(indices, sampling.length, sampling.n_steps, sampling.gamma)?)
    }

    fn next(
        buffer: &ReplayBuffer,
        _: usize,
        sampling: Sampling,
        rng: &mut Rng,
        _: Extras,
    ) -> Result<Vec<(Self, Vec<Tensor<2>>)>> {
        let firsts = buffer.sample_sequence_indices(
            sampling.count,
            sampling.length,
            EpisodeEnds::Mark,
            rng,
        )?;
        Ok(vec![(Self::at(buffer, &firsts, sampling)?, Vec::new())])
    }
}

/// Updates with no acting between them.
pub(super) struct Round {
    /// The updates that were made before it, and will be after it.
    pub(super) updates: Range<u64>,
    pub(super) sampling: Sampling,
    /// The run's steps so far, and the share of them that is to come.
    pub(super) steps: u64,
    pub(super) remaining: f64,
    pub(super) seed: u64,
}

impl Round {
    fn moment(&self, made: u64) -> Moment {
        Moment {
            update: made + 1,
            remaining: self.remaining,
            seed: derive_seed(self.seed, made + 1),
        }
    }

    pub(super) fn uniformly<A: Algorithm, B: Replayed>(
        &self,
        learner: &mut Learner<A, B>,
        buffer: &ReplayBuffer,
        rng: &mut Rng,
    ) -> Result<()> {
        let mut made = self.updates.start;
        while made < self.updates.end {
            let noise = |ahead: usize| learner.noise(self.moment(made + ahead as u64));
            for (batch, noise) in
                B::next(buffer, (self.updates.end - made) as usize, self.sampling, rng, &noise)?
            {
                learner.update(batch, self.moment(made), Inputs { noise, ..Inputs::default() })?;
                made += 1;
            }
        }
        Ok(())
    }

    /// Updates on the batches that `batch_at` makes of indices. With a `beta`, which is the exponent of the importance weights,
    /// those are drawn by priority.
    pub(super) fn one_by_one<A: Algorithm, B: Replayed>(
        &self,
        learner: &mut Learner<A, B>,
        buffer: &mut ReplayBuffer,
        rng: &mut Rng,
        beta: Option<f64>,
        mut batch_at: impl FnMut(&ReplayBuffer, &[usize], &mut Rng) -> Result<B>,
    ) -> Result<()> {
        for made in self.updates.clone() {
            let Some(beta) = beta else {
                let batch =
                    batch_at(buffer, &buffer.sample_indices(self.sampling.count, rng)?, rng)?;
                learner.update(batch, self.moment(made), Inputs::default())?;
                continue;
            };
            let drawn = buffer.sample_by_priority(self.sampling.count, beta, rng)?;
            let batch = batch_at(buffer, &drawn.indices, rng)?;
            let inputs = Inputs { weights: Some(drawn.weights), ..Inputs::default() };
            let Some(errors) = learner.update(batch, self.moment(made), inputs)? else {
                let fault = format!(
                    "`prioritized_replay` is set, and {} does not call `Context::prioritized_mean`",
                    A::NAME
                );
                return Err(Error::Invalid(fault));
            };
            let errors: Vec<f32> = errors.into_data().iter().collect();
            if let Some(&value) = errors.iter().find(|error| !error.is_finite()) {
                return Err(Error::NotFinite {
                    what: "temporal difference",
                    value: value.into(),
                    step: self.steps,
                });
            }
            buffer.set_priorities(&drawn.indices, &errors)?;
        }
        Ok(())
    }
}
