//! Batches of transitions.

use burn::tensor::{Bool, Tensor};
use rand::RngExt;
use stoke_rng::Rng;
use stoke_spaces::Batch;

use super::lane::Lane;
use super::{ReplayBuffer, check_count};
use crate::Result;
use crate::upload::{Upload, Uploaded};

/// The numbers after which a round's transfer takes no further batch.
const ROUND_LEN: usize = 1 << 24;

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
    /// The action masks at `next_observations`.
    pub next_action_masks: Option<Tensor<2, Bool>>,
}

/// A batch on the host, before its observations are normalised.
pub(super) struct Gathered {
    actions: Vec<f32>,
    pub(super) rewards: Vec<f32>,
    discounts: Vec<f32>,
    /// The observations before and after the steps.
    pub(super) observations: [Batch; 2],
    masks: [Option<Vec<bool>>; 2],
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

    /// The next [samples](Self::sample) of a round of `batches`, which go to the device in one transfer. With each go
    /// the matrices that `extras` gives for its number in the round, such as its noise.
    ///
    /// It gives at least one, and fewer than `batches` if they pass 2^24 numbers. On the `cpu` device it gives just one.
    ///
    /// # Errors
    ///
    /// As [`sample`](Self::sample).
    #[doc(hidden)]
    pub fn sample_round(
        &self,
        batches: usize,
        count: usize,
        n_steps: usize,
        gamma: f64,
        rng: &mut Rng,
        mut extras: impl FnMut(usize) -> Vec<(Vec<f32>, [usize; 2])>,
    ) -> Result<Vec<(ReplayBatch, Vec<Tensor<2>>)>> {
        let (mut upload, mut extra_counts) = (Upload::new(&self.preprocessor), Vec::new());
        let goes_on = |packed: usize, upload: &Upload| {
            packed < batches && !self.preprocessor.is_host() && upload.len() < ROUND_LEN
        };
        while extra_counts.is_empty() || goes_on(extra_counts.len(), &upload) {
            let places = self.places(&self.sample_indices(count, rng)?)?;
            self.pack(self.gather(&places, n_steps, gamma)?, &mut upload)?;
            let extras = extras(extra_counts.len());
            extra_counts.push(extras.len());
            extras.into_iter().for_each(|(values, shape)| upload.table(values, shape));
        }
        let mut uploaded = upload.send();
        let unpack = |extras| {
            let batch = self.unpack(&mut uploaded);
            (batch, (0..extras).map(|_| uploaded.tensor()).collect())
        };
        Ok(extra_counts.into_iter().map(unpack).collect())
    }

    /// Draws indices uniformly, with replacement.
    ///
    /// # Errors
    ///
    /// If the buffer is empty, or `count` is zero or above 2^24.
    pub fn sample_indices(&self, count: usize, rng: &mut Rng) -> Result<Vec<usize>> {
        self.check_filled()?;
        check_count("count", count)?;
        let mut indices = Vec::with_capacity(count);
        indices.extend(self.draws(1, rng).take(count).map(|(env, at)| self.index(env, at)));
        Ok(indices)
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
        self.batch(&self.places(indices)?, n_steps, gamma)
    }

    pub(super) fn places(&self, indices: &[usize]) -> Result<Vec<(&Lane, usize)>> {
        let mut places = Vec::with_capacity(indices.len());
        for &index in indices {
            places.push(self.locate(index)?);
        }
        Ok(places)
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
        let mut upload = Upload::new(&self.preprocessor);
        self.pack(self.gather(picks, n_steps, gamma)?, &mut upload)?;
        Ok(self.unpack(&mut upload.send()))
    }

    pub(super) fn gather(
        &self,
        picks: &[(&Lane, usize)],
        n_steps: usize,
        gamma: f64,
    ) -> Result<Gathered> {
        let (count, width) = (picks.len(), self.action_width);
        check_count("count", count)?;
        check_count("n_steps", n_steps)?;
        crate::error::fraction("gamma", gamma)?;
        // A short loop lets the cache misses of many rows overlap.
        let firsts: Vec<_> = picks.iter().map(|(lane, at)| lane.records[*at]).collect();
        let span = |(&(lane, at), first): (&(&Lane, _), _)| lane.span(first, at, n_steps, gamma);
        let spans: Vec<_> = picks.iter().zip(firsts).map(span).collect();
        let mut actions = Vec::with_capacity(count * width);
        for (lane, at) in picks {
            actions.extend((at * width..(at + 1) * width).map(|at| lane.actions[at]));
        }
        let places = [0, 1].map(|side| {
            Vec::from_iter(
                picks.iter().zip(&spans).map(|((lane, _), span)| (*lane, span.places[side])),
            )
        });
        let masks = |places: &Vec<(&Lane, usize)>| {
            self.has_masks()
                .then(|| places.iter().flat_map(|(lane, at)| lane.masks.get(*at)).collect())
        };
        Ok(Gathered {
            actions,
            rewards: spans.iter().map(|span| span.reward).collect(),
            discounts: spans.iter().map(|span| span.discount).collect(),
            observations: [self.observations(&places[0])?, self.observations(&places[1])?],
            masks: places.each_ref().map(masks),
        })
    }

    pub(super) fn pack(&self, steps: Gathered, upload: &mut Upload) -> Result<()> {
        let count = steps.rewards.len();
        upload.table(steps.actions, [count, self.action_width]);
        upload.table(steps.rewards, [count, 1]);
        upload.table(steps.discounts, [count, 1]);
        for (mut observations, masks) in steps.observations.into_iter().zip(steps.masks) {
            if let Some(statistics) = &self.normalization {
                let raw = std::mem::replace(
                    &mut observations,
                    Batch::zeros(self.preprocessor.space(), count),
                );
                statistics.apply(&raw, &mut observations)?;
            }
            upload.observations(&observations)?;
            masks.iter().for_each(|masks| upload.flags(masks, count));
        }
        Ok(())
    }

    pub(super) fn unpack(&self, uploaded: &mut Uploaded) -> ReplayBatch {
        ReplayBatch {
            actions: uploaded.tensor(),
            rewards: uploaded.tensor(),
            discounts: uploaded.tensor(),
            observations: uploaded.tensor(),
            action_masks: self.has_masks().then(|| uploaded.flags()),
            next_observations: uploaded.tensor(),
            next_action_masks: self.has_masks().then(|| uploaded.flags()),
        }
    }

    /// The raw observations at these places of these lanes.
    pub(super) fn observations(&self, picks: &[(&Lane, usize)]) -> Result<Batch> {
        let mut batch = Batch::zeros(&self.observation_space, picks.len());
        for (index, leaf) in batch.leaves_mut().enumerate() {
            let picks = picks.iter().map(|(lane, place)| (&lane.leaves[index], *place));
            self.lanes[0].leaves[index].read_all(picks, leaf.as_mut_bytes()?);
        }
        Ok(batch)
    }

    fn has_masks(&self) -> bool {
        self.lanes.iter().any(|lane| !lane.masks.bytes.is_empty())
    }
}
