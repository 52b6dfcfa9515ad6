//! On-policy storage, and generalised advantage estimation (GAE).

use burn::tensor::{Device, Tensor};
use stoke_envs::{VecEnv, VecStep};
use stoke_spaces::{Batch, Space};

use crate::collector::flat_width;
use crate::policy::{read, tensor};
use crate::{Error, Policy, PolicyInput, Result};

/// Observations whose values are computed together.
const VALUE_BATCH: usize = 256;

/// The transitions of one rollout. A [`Collector`](crate::Collector) fills it, and
/// [`finish`](Self::finish) prepares it for training. Its buffers are reused after
/// [`clear`](Self::clear).
///
/// Transition `t * num_envs + e` is step `t` of environment `e`.
#[derive(Clone, Debug)]
pub struct RolloutStorage {
    space: Space,
    num_envs: usize,
    action_width: usize,
    observations: Batch,
    actions: Vec<f32>,
    log_probs: Vec<f32>,
    rewards: Vec<f32>,
    ends: Vec<End>,
    /// The last observation of each episode that was truncated.
    finals: Batch,
    /// The observations after the latest step.
    next: Batch,
}

/// How a transition ends its episode.
#[derive(Clone, Copy, Debug)]
enum End {
    Continues,
    Terminated,
    /// With the row of its final observation.
    Truncated(usize),
}

impl RolloutStorage {
    /// An empty storage for the transitions of `envs`.
    pub fn new(envs: &dyn VecEnv) -> Self {
        let space = envs.observation_space();
        Self {
            space: space.clone(),
            num_envs: envs.num_envs(),
            action_width: flat_width(envs.action_space()),
            observations: Batch::new(space),
            actions: Vec::new(),
            log_probs: Vec::new(),
            rewards: Vec::new(),
            ends: Vec::new(),
            finals: Batch::new(space),
            next: Batch::new(space),
        }
    }

    /// The number of transitions, over all environments.
    pub fn len(&self) -> usize {
        self.rewards.len()
    }

    /// Whether there is no transition.
    pub fn is_empty(&self) -> bool {
        self.rewards.is_empty()
    }

    /// Forgets the transitions.
    pub fn clear(&mut self) {
        [&mut self.observations, &mut self.finals, &mut self.next]
            .into_iter()
            .for_each(Batch::clear);
        [&mut self.actions, &mut self.log_probs, &mut self.rewards]
            .into_iter()
            .for_each(Vec::clear);
        self.ends.clear();
    }

    pub(crate) fn push(
        &mut self,
        observations: &Batch,
        actions: &[f32],
        log_probs: &[f32],
        outcome: &VecStep,
    ) -> Result<()> {
        if observations.len() != self.num_envs || actions.len() != self.num_envs * self.action_width
        {
            return Err(Error::Invalid(
                "the storage was made for other environments than the collector's".into(),
            ));
        }
        self.observations.append(observations)?;
        self.actions.extend(actions);
        self.log_probs.extend(log_probs);
        self.rewards.extend(outcome.rewards());
        let first = self.ends.len();
        self.ends.resize(first + self.num_envs, End::Continues);
        for (row, episode) in outcome.episodes().iter().enumerate() {
            // An episode that terminates at its time limit has no future either.
            self.ends[first + episode.env] = if outcome.terminated()[episode.env] {
                End::Terminated
            } else {
                self.finals.append_rows(outcome.final_observations(), [row])?;
                End::Truncated(self.finals.len() - 1)
            };
        }
        self.next.clear();
        Ok(self.next.append(outcome.observations())?)
    }

    /// Computes the values with `policy`, and from them the advantages and returns.
    ///
    /// A truncated episode bootstraps from the value of its final observation; a terminated one does
    /// not. Pass the policy that collected the rollout, in its `valid()` form.
    ///
    /// # Errors
    ///
    /// If `gamma` or `lambda` is outside [0, 1], or the policy's values are not `[batch, 1]`.
    pub fn finish(
        &self,
        policy: &impl Policy,
        device: &Device,
        gamma: f64,
        lambda: f64,
    ) -> Result<Rollout<'_>> {
        if ![gamma, lambda].iter().all(|x| (0.0..=1.0).contains(x)) {
            return Err(Error::Invalid(format!(
                "gamma and lambda must be from 0 to 1, but are {gamma} and {lambda}"
            )));
        }
        let device = device.clone().without_autodiff();
        let values_of = |batch: &Batch| -> Result<Vec<f32>> {
            let mut values = Vec::with_capacity(batch.len());
            for first in (0..batch.len()).step_by(VALUE_BATCH) {
                let part = batch.select(first..batch.len().min(first + VALUE_BATCH))?;
                let value = policy.value(&PolicyInput::new(&self.space, &part, &device)?)?;
                values.extend(read("values", value, [part.len(), 1])?);
            }
            Ok(values)
        };
        let (values, final_values) = (values_of(&self.observations)?, values_of(&self.finals)?);

        let (gamma, lambda) = (gamma as f32, lambda as f32);
        let mut advantages = vec![0.0; self.len()];
        // For each environment, the value and the advantage one step later.
        let mut later: Vec<_> =
            values_of(&self.next)?.into_iter().map(|value| (value, 0.0)).collect();
        for at in (0..self.len()).rev() {
            let later = &mut later[at % self.num_envs];
            let (next_value, next_advantage) = match self.ends[at] {
                End::Continues => *later,
                End::Terminated => (0.0, 0.0),
                End::Truncated(row) => (final_values[row], 0.0),
            };
            advantages[at] = self.rewards[at] + gamma * next_value - values[at]
                + gamma * lambda * next_advantage;
            *later = (values[at], advantages[at]);
        }
        let returns =
            advantages.iter().zip(&values).map(|(advantage, value)| advantage + value).collect();
        Ok(Rollout { storage: self, device, values, advantages, returns })
    }
}

/// A finished rollout, from [`RolloutStorage::finish`].
#[derive(Clone, Debug)]
pub struct Rollout<'a> {
    storage: &'a RolloutStorage,
    device: Device,
    values: Vec<f32>,
    advantages: Vec<f32>,
    returns: Vec<f32>,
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

impl Rollout<'_> {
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

    /// The transitions at `rows`. With `normalize`, their advantages get mean 0 and deviation 1.
    ///
    /// # Errors
    ///
    /// If a row is out of range.
    pub fn minibatch(&self, rows: &[usize], normalize: bool) -> Result<Minibatch> {
        let (storage, device, count) = (self.storage, &self.device, rows.len());
        let observations = storage.observations.select(rows.iter().copied())?;
        let column = |values: &[f32]| rows.iter().map(|&row| values[row]).collect::<Vec<_>>();
        let mut advantages = column(&self.advantages);
        if normalize {
            stoke_metrics::normalize_advantages(&mut advantages);
        }
        let width = storage.action_width;
        let actions = rows
            .iter()
            .flat_map(|&row| &storage.actions[row * width..][..width])
            .copied()
            .collect();
        Ok(Minibatch {
            input: PolicyInput::new(&storage.space, &observations, device)?,
            actions: tensor(actions, [count, width], device),
            log_probs: tensor(column(&storage.log_probs), [count], device),
            values: tensor(column(&self.values), [count, 1], device),
            advantages: tensor(advantages, [count], device),
            returns: tensor(column(&self.returns), [count, 1], device),
        })
    }
}
