//! Batches of transitions.

use burn::tensor::{Bool, Tensor};
use rand::RngExt;
use stoke_rng::Rng;
use stoke_spaces::Batch;

use super::lane::{Lane, Span};
use super::{ReplayBuffer, check_count};
use crate::{Error, Result};

/// Transitions from a [`ReplayBuffer`], on its device. The target of a value is
/// `rewards + discounts * value(next_observations)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReplayBatch {
    /// `[batch, features]`.
    pub observations: Tensor<2>,
    /// The [clipped actions](crate::Transitions::clipped_actions), `[batch, width]`.
    pub actions: Tensor<2>,
    /// The discounted sum of the rewards of up to n steps, `[batch, 1]`.
    pub rewards: Tensor<2>,
    /// The observations after those steps, `[batch, features]`. At an episode's end it is the final one.
    pub next_observations: Tensor<2>,
    /// Gamma to the power of those steps, or 0 if the episode terminated, `[batch, 1]`.
    pub discounts: Tensor<2>,
    /// The actions that were allowed at `observations`, `[batch, classes]`, if the buffer holds any mask.
    pub action_masks: Option<Tensor<2, Bool>>,
    /// The same at `next_observations`.
    pub next_action_masks: Option<Tensor<2, Bool>>,
}

impl ReplayBuffer {
    /// The [`transitions`](Self::transitions) at indices that are [drawn uniformly](Self::sample_indices).
    ///
    /// # Errors
    ///
    /// If the buffer is empty, a count is zero or above 2^24, or `gamma` is outside [0, 1].
    pub fn sample(
        &self,
        count: usize,
        n_steps: usize,
        gamma: f64,
        rng: &mut Rng,
    ) -> Result<ReplayBatch> {
        self.transitions(&self.sample_indices(count, rng)?, n_steps, gamma)
    }

    /// Draws indices uniformly, with replacement.
    ///
    /// # Errors
    ///
    /// If the buffer is empty, or `count` is zero or above 2^24.
    pub fn sample_indices(&self, count: usize, rng: &mut Rng) -> Result<Vec<usize>> {
        self.check_filled()?;
        check_count("count", count)?;
        Ok(self.draws(1, rng).take(count).map(|(env, at)| self.index(env, at)).collect())
    }

    /// The transitions at `indices`. Each spans `n_steps` steps, or fewer where its episode or the buffer ends.
    ///
    /// # Errors
    ///
    /// If the buffer does not hold one of them, a count is zero or above 2^24, or `gamma` is outside [0, 1].
    pub fn transitions(
        &self,
        indices: &[usize],
        n_steps: usize,
        gamma: f64,
    ) -> Result<ReplayBatch> {
        let picks: Result<Vec<_>> = indices.iter().map(|&index| self.locate(index)).collect();
        self.batch(&picks?, n_steps, gamma)
    }

    /// Envs and places without end, drawn uniformly from those at which `length` transitions begin. There are none
    /// if no env has so many.
    pub(super) fn draws(
        &self,
        length: usize,
        rng: &mut Rng,
    ) -> impl Iterator<Item = (usize, usize)> {
        let (mut starts, mut total) = (Vec::with_capacity(self.lanes.len()), 0);
        for lane in &self.lanes {
            starts.push(total);
            total += (lane.records.len() + 1).saturating_sub(length);
        }
        std::iter::from_fn(move || {
            let pick = (total > 0).then(|| rng.random_range(0..total))?;
            let env = starts.partition_point(|&start| start <= pick) - 1;
            Some((env, pick - starts[env]))
        })
    }

    /// The transitions at these places of these lanes.
    pub(super) fn batch(
        &self,
        picks: &[(&Lane, usize)],
        n_steps: usize,
        gamma: f64,
    ) -> Result<ReplayBatch> {
        let (count, width, on_device) = (picks.len(), self.action_width, &self.preprocessor);
        check_count("count", count)?;
        check_count("n_steps", n_steps)?;
        if !(0.0..=1.0).contains(&gamma) {
            return Err(Error::Invalid(format!("gamma must be from 0 to 1, but is {gamma}")));
        }
        let spans: Vec<_> = picks.iter().map(|(lane, at)| lane.span(*at, n_steps, gamma)).collect();
        let mut actions = Vec::with_capacity(count * width);
        for (lane, at) in picks {
            actions.extend((at * width..(at + 1) * width).map(|at| lane.actions[at]));
        }
        let column =
            |of: fn(&Span) -> f32| on_device.tensor(spans.iter().map(of).collect(), [count, 1]);
        let [before, after] = [0, 1].map(|side| {
            picks
                .iter()
                .zip(&spans)
                .map(|((lane, _), span)| (*lane, span.places[side]))
                .collect::<Vec<_>>()
        });
        Ok(ReplayBatch {
            observations: self.observations(&before)?,
            actions: on_device.tensor(actions, [count, width]),
            rewards: column(|span| span.reward),
            next_observations: self.observations(&after)?,
            discounts: column(|span| span.discount),
            action_masks: self.masks(&before),
            next_action_masks: self.masks(&after),
        })
    }

    /// The observations at these places of these lanes.
    fn observations(&self, picks: &[(&Lane, usize)]) -> Result<Tensor<2>> {
        let mut batch = Batch::zeros(&self.observation_space, picks.len());
        for (index, leaf) in batch.leaves_mut().enumerate() {
            let len = self.lanes[0].leaves[index].row_bytes().max(1);
            for ((lane, place), row) in picks.iter().zip(leaf.as_mut_bytes()?.chunks_exact_mut(len))
            {
                lane.leaves[index].read(*place, row);
            }
        }
        if let Some(statistics) = &self.normalization {
            let raw =
                std::mem::replace(&mut batch, Batch::zeros(self.preprocessor.space(), picks.len()));
            statistics.apply(&raw, &mut batch)?;
        }
        self.preprocessor.apply(&batch)
    }

    fn masks(&self, picks: &[(&Lane, usize)]) -> Option<Tensor<2, Bool>> {
        self.lanes.iter().any(|lane| !lane.masks.bytes.is_empty()).then(|| {
            let allowed =
                picks.iter().flat_map(|(lane, place)| lane.masks.get(*place)).map(f32::from);
            let shape = [picks.len(), self.action_space.flat_size()];
            self.preprocessor.tensor(allowed.collect(), shape).greater_elem(0.5)
        })
    }
}
