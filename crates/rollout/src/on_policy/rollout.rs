//! A finished rollout, and its minibatches.

use burn::tensor::Tensor;

use super::RolloutStorage;
use crate::storage::{Seen, gather};
use crate::{Error, PolicyInput, Result};

/// A finished rollout, from [`RolloutStorage::finish`].
#[derive(Clone, Debug)]
pub struct Rollout<'a> {
    storage: &'a RolloutStorage,
    values: Vec<f32>,
    advantages: Vec<f32>,
    returns: Vec<f32>,
    /// For each transition, the next one of its env, or one past the end.
    successors: Vec<usize>,
}

/// Some transitions of a [`Rollout`], on its device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Minibatch {
    /// What the policy saw.
    pub input: PolicyInput,
    /// The flat actions, before any clipping, `[batch, width]`.
    pub actions: Tensor<2>,
    /// Their log-probabilities when they were taken, `[batch]`.
    pub log_probs: Tensor<1>,
    /// The values then, `[batch, 1]`.
    pub values: Tensor<2>,
    /// The advantages, `[batch]`.
    pub advantages: Tensor<1>,
    /// The value targets, `[batch, 1]`.
    pub returns: Tensor<2>,
}

impl<'a> Rollout<'a> {
    pub(super) fn new(storage: &'a RolloutStorage, values: Vec<f32>, advantages: Vec<f32>) -> Self {
        let returns =
            advantages.iter().zip(&values).map(|(advantage, value)| advantage + value).collect();
        let (mut successors, mut later) =
            (vec![0; storage.len()], vec![storage.len(); storage.num_envs]);
        for (at, step) in storage.steps.iter().enumerate().rev() {
            successors[at] = std::mem::replace(&mut later[step.env], at);
        }
        Self { storage, values, advantages, returns, successors }
    }

    /// Each transition's value.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// Each transition's advantage.
    pub fn advantages(&self) -> &[f32] {
        &self.advantages
    }

    /// Each transition's value target: its advantage plus its value.
    pub fn returns(&self) -> &[f32] {
        &self.returns
    }

    /// Cuts each env's transitions into sequences of `length`, and returns the first transition of each.
    /// What is left over at an env's end is in none.
    pub fn sequences(&self, length: usize) -> Vec<usize> {
        let (mut firsts, mut open) = (Vec::new(), vec![(0, 0); self.storage.num_envs]);
        for (at, step) in self.storage.steps.iter().enumerate() {
            let (first, count) = &mut open[step.env];
            if *count == 0 {
                *first = at;
            }
            *count += 1;
            if *count == length {
                firsts.push(*first);
                *count = 0;
            }
        }
        firsts
    }

    /// The transitions at `rows`. With `normalize`, their advantages get mean 0 and deviation 1.
    ///
    /// # Errors
    ///
    /// If there is no row, or one is out of range.
    pub fn minibatch(&self, rows: &[usize], normalize: bool) -> Result<Minibatch> {
        self.sequence_minibatch(rows, 1, normalize)
    }

    /// `length` steps from each of the transitions `firsts`, step by step, with the memory that the policy
    /// had before them. A sequence may run across the end of an episode.
    ///
    /// # Errors
    ///
    /// If the minibatch would be empty, or a sequence runs past the end of the rollout.
    pub fn sequence_minibatch(
        &self,
        firsts: &[usize],
        length: usize,
        normalize: bool,
    ) -> Result<Minibatch> {
        let (storage, rows) = (self.storage, self.rows(firsts, length)?);
        let (on_device, count, memory_size) =
            (&storage.preprocessor, rows.len(), storage.memory_size());
        let starts: Vec<_> =
            rows.iter().filter(|_| memory_size > 0).map(|&row| storage.steps[row].starts).collect();
        let seen = Seen {
            observations: &storage.before.observations.select(rows.iter().copied())?,
            memory: &gather(&storage.before.memory, memory_size, firsts),
            memory_size,
            starts: &starts,
            action_masks: &gather(&storage.action_masks, storage.mask_width, &rows),
        };
        let mut advantages = gather(&self.advantages, 1, &rows);
        if normalize {
            stoke_metrics::normalize_advantages(&mut advantages);
        }
        let width = storage.action_width;
        Ok(Minibatch {
            input: seen.on_device(on_device)?,
            actions: on_device.tensor(gather(&storage.actions, width, &rows), [count, width]),
            log_probs: on_device.tensor(gather(&storage.log_probs, 1, &rows), [count]),
            values: on_device.tensor(gather(&self.values, 1, &rows), [count, 1]),
            advantages: on_device.tensor(advantages, [count]),
            returns: on_device.tensor(gather(&self.returns, 1, &rows), [count, 1]),
        })
    }

    fn rows(&self, firsts: &[usize], length: usize) -> Result<Vec<usize>> {
        if firsts.is_empty() || length == 0 {
            return Err(Error::Invalid("a minibatch needs at least one transition".into()));
        }
        let mut rows = firsts.to_vec();
        for at in 0..firsts.len().saturating_mul(length) {
            let Some(&next) = self.successors.get(rows[at]) else {
                let (first, len) = (firsts[at % firsts.len()], self.storage.len());
                return Err(Error::Invalid(format!(
                    "a rollout of {len} has no {length} steps from transition {first}"
                )));
            };
            if at / firsts.len() + 1 < length {
                rows.push(next);
            }
        }
        Ok(rows)
    }
}
