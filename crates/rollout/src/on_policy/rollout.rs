//! A finished rollout, and its minibatches.

use std::sync::OnceLock;

use burn::tensor::{Int, Tensor, TensorData};

use super::{RolloutStorage, Selection};
use crate::acting::seen::Seen;
use crate::read_back::gather;
use crate::upload::Upload;
use crate::{Error, PolicyInput, Result};

/// A finished rollout, from [`RolloutStorage::finish`].
#[derive(Clone, Debug)]
pub struct Rollout<'a> {
    storage: &'a RolloutStorage,
    values: Vec<f32>,
    advantages: Vec<f32>,
    returns: Vec<f32>,
    /// The index of each transition's successor in its env, or one past the end.
    successors: Vec<usize>,
    /// All of it, once it has gone up to a device other than the host.
    uploaded: OnceLock<Minibatch>,
}

/// Some transitions of a [`Rollout`], on its device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Minibatch {
    /// What the policy saw.
    pub input: PolicyInput,
    /// The flat actions, before any clipping, `[batch, width]`.
    pub actions: Tensor<2>,
    /// The actions' log-probabilities when they were taken, `[batch]`.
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
        Self { storage, values, advantages, returns, successors, uploaded: OnceLock::new() }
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
    /// For a whole epoch, [`minibatches`](Self::minibatches) uploads less.
    ///
    /// # Errors
    ///
    /// If there is no row, or one is out of range.
    pub fn minibatch(&self, rows: &[usize], normalize: bool) -> Result<Minibatch> {
        let only = self.minibatches(rows, rows.len(), 1, normalize)?.next();
        only.unwrap_or_else(|| Err(no_transition())).map(Selection::gather)
    }

    /// An epoch of minibatches, each of which starts from `size` of the transitions `firsts`.
    ///
    /// A minibatch holds `length` steps from each of its transitions, step by step, with the memory that the policy
    /// had before them. A sequence may run across the end of an episode.
    ///
    /// The rollout goes up to a GPU only once, and each epoch then uploads its order alone. With a
    /// [preprocessor](crate::Collector::with_preprocessor), which may be random, each minibatch goes up by itself.
    ///
    /// # Errors
    ///
    /// If a minibatch would be empty, or a sequence runs past the end of the rollout.
    pub fn minibatches(
        &self,
        firsts: &[usize],
        size: usize,
        length: usize,
        normalize: bool,
    ) -> Result<impl Iterator<Item = Result<Selection>>> {
        if size == 0 {
            return Err(no_transition());
        }
        let (preprocessor, mut on_device) = (&self.storage.preprocessor, None);
        if !preprocessor.is_host() && !preprocessor.has_steps() && !firsts.is_empty() {
            let rows: Result<Vec<_>> =
                firsts.chunks(size).map(|firsts| self.rows(firsts, length)).collect();
            let rows: Vec<_> = rows?.into_iter().flatten().map(|row| row as i64).collect();
            let order = TensorData::new(rows, [firsts.len() * length]);
            on_device =
                Some((self.uploaded()?, Tensor::<1, Int>::from_data(order, preprocessor.device())));
        }
        Ok(firsts.chunks(size).enumerate().map(move |(at, firsts)| match &on_device {
            Some((whole, order)) => {
                let rows = order.clone().narrow(0, at * size * length, firsts.len() * length);
                Ok(Selection {
                    source: (*whole).clone(),
                    rows: Some((rows, firsts.len(), normalize)),
                })
            }
            None => Ok(Selection { source: self.upload(firsts, length, normalize)?, rows: None }),
        }))
    }

    fn uploaded(&self) -> Result<&Minibatch> {
        if let Some(whole) = self.uploaded.get() {
            return Ok(whole);
        }
        let whole = self.upload(&Vec::from_iter(0..self.storage.len()), 1, false)?;
        Ok(self.uploaded.get_or_init(|| whole))
    }

    /// A minibatch that is gathered on the host.
    fn upload(&self, firsts: &[usize], length: usize, normalize: bool) -> Result<Minibatch> {
        let (storage, rows) = (self.storage, self.rows(firsts, length)?);
        let (count, memory_size) = (rows.len(), storage.memory_size());
        let starts: Vec<_> =
            rows.iter().filter(|_| memory_size > 0).map(|&row| storage.steps[row].starts).collect();
        let seen = Seen {
            observations: &storage.before.observations.select(rows.iter().copied())?,
            memory: &storage.memory_before(firsts)?,
            memory_size,
            starts: &starts,
            action_masks: &storage.before.masks(storage.mask_width, &rows),
        };
        let mut advantages = gather(&self.advantages, 1, &rows);
        if normalize {
            stoke_metrics::normalize_advantages(&mut advantages);
        }
        let (mut upload, width) = (Upload::new(&storage.preprocessor), storage.action_width);
        seen.pack(&mut upload)?;
        upload.table(gather(&storage.actions, width, &rows), [count, width]);
        for column in [&storage.log_probs, &self.values, &self.returns] {
            upload.table(gather(column, 1, &rows), [count, 1]);
        }
        upload.table(advantages, [count, 1]);
        let mut uploaded = upload.send();
        Ok(Minibatch {
            input: seen.unpack(&mut uploaded),
            actions: uploaded.tensor(),
            log_probs: uploaded.tensor().reshape([count]),
            values: uploaded.tensor(),
            returns: uploaded.tensor(),
            advantages: uploaded.tensor().reshape([count]),
        })
    }

    fn rows(&self, firsts: &[usize], length: usize) -> Result<Vec<usize>> {
        if firsts.is_empty() || length == 0 {
            return Err(no_transition());
        }
        let mut rows = firsts.to_vec();
        let count = firsts.len().saturating_mul(length);
        for at in 0..count {
            let Some(&next) = self.successors.get(rows[at]) else {
                let (first, len) = (firsts[at % firsts.len()], self.storage.len());
                return Err(Error::Invalid(format!(
                    "a rollout of {len} has no {length} steps from transition {first}"
                )));
            };
            if at + firsts.len() < count {
                rows.push(next);
            }
        }
        Ok(rows)
    }
}

fn no_transition() -> Error {
    Error::Invalid("a minibatch needs at least one transition".into())
}
