//! Off-policy storage.

mod frames;
mod lane;
mod saved;

use burn::tensor::Tensor;
use rand::RngExt;
use stoke_rng::Rng;
use stoke_spaces::Batch;

use lane::{Future, Lane};

use crate::actions::flat_width;
use crate::storage::End;
use crate::{Collector, Error, Preprocessor, Result, Storage, Transitions};

/// The latest transitions of each env, for sampling with n-step returns.
///
/// Observations keep their dtype, and each is held once, though it ends one transition and starts the next.
/// So is each frame of a stack, which the buffer finds by itself: 100,000 Atari transitions take about 730 MB.
/// Memory is taken as the buffer fills.
#[derive(Clone, Debug)]
pub struct ReplayBuffer {
    preprocessor: Preprocessor,
    action_width: usize,
    lane_capacity: usize,
    lanes: Vec<Lane>,
}

/// Transitions from a [`ReplayBuffer`], on its device. The target of a value is
/// `rewards + discounts * value(next_observations)`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ReplayBatch {
    /// `[batch, features]`.
    pub observations: Tensor<2>,
    /// The [clipped actions](Transitions::clipped_actions), `[batch, width]`.
    pub actions: Tensor<2>,
    /// The discounted sum of the rewards of up to n steps, `[batch, 1]`.
    pub rewards: Tensor<2>,
    /// The observations after those steps, `[batch, features]`. At an episode's end it is the final one.
    pub next_observations: Tensor<2>,
    /// Gamma to the power of those steps, or 0 if the episode terminated, `[batch, 1]`.
    pub discounts: Tensor<2>,
}

impl ReplayBuffer {
    /// An empty buffer for the transitions of `collector`. Each env gets an equal share of `capacity`.
    ///
    /// # Errors
    ///
    /// If the capacity is less than the number of envs.
    pub fn new(collector: &Collector, capacity: usize) -> Result<Self> {
        let (envs, count) = (collector.envs(), collector.envs().num_envs());
        if capacity < count {
            return Err(Error::Invalid(format!(
                "a capacity of {capacity} is less than the {count} envs"
            )));
        }
        Ok(Self {
            preprocessor: collector.preprocessor().clone(),
            action_width: flat_width(envs.action_space()),
            lane_capacity: capacity / count,
            lanes: vec![Lane::new(envs.observation_space()); count],
        })
    }

    /// About how many bytes it takes when `steps` transitions have been pushed. How well stacked frames are shared
    /// shows only in use, so for its first thousand transitions this is the least that it can be.
    pub fn bytes_after(&self, steps: u64) -> u64 {
        let each = match self.len() {
            len @ 1000.. => self.saved_len() / len,
            _ => {
                self.lanes[0]
                    .leaves
                    .iter()
                    .map(|frames| frames.frame_bytes + 8 * frames.stack)
                    .sum::<usize>()
                    + 4 * self.action_width
            }
        };
        steps.min((self.lane_capacity * self.lanes.len()) as u64).saturating_mul(each as u64)
    }

    /// The number of transitions.
    pub fn len(&self) -> usize {
        self.lanes.iter().map(|lane| lane.records.len()).sum()
    }

    /// Whether there is no transition.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Draws transitions uniformly, with replacement. Each spans `n_steps` steps, or fewer where its episode
    /// or the buffer ends.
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
        if self.is_empty() {
            return Err(Error::Invalid("the replay buffer is empty".into()));
        }
        if ![count, n_steps].iter().all(|count| (1..=1 << 24).contains(count))
            || !(0.0..=1.0).contains(&gamma)
        {
            return Err(Error::Invalid(format!(
                "count and n_steps must be from 1 to 2^24 and gamma from 0 to 1, but are {count}, {n_steps} and {gamma}"
            )));
        }
        let lengths = self.lanes.iter().map(|lane| lane.records.len());
        let ends: Vec<_> =
            lengths.scan(0, |end, len| Some(*end + len).inspect(|sum| *end = *sum)).collect();
        let [mut before, mut after] = [(); 2].map(|()| Vec::with_capacity(count));
        let [mut actions, mut rewards, mut discounts] =
            [self.action_width, 1, 1].map(|width| Vec::with_capacity(count * width));
        for _ in 0..count {
            let pick = rng.random_range(0..ends[ends.len() - 1]);
            let index = ends.partition_point(|&end| end <= pick);
            let lane = &self.lanes[index];
            let first = pick - (ends[index] - lane.records.len());

            let (mut reward, mut discount, mut last) = (0.0, 1.0, lane.records[first]);
            for at in first..lane.records.len().min(first + n_steps) {
                last = lane.records[at];
                (reward, discount) = (reward + discount * f64::from(last.reward), discount * gamma);
                if last.future != Future::Stored {
                    break;
                }
            }
            before.push((lane, lane.place(lane.records[first].observation)));
            after.push((lane, lane.place(last.observation + 1)));
            let action = first * self.action_width..(first + 1) * self.action_width;
            actions.extend(action.map(|at| lane.actions[at]));
            rewards.push(reward as f32);
            discounts.push(if last.future == Future::None { 0.0 } else { discount as f32 });
        }
        let on_device = &self.preprocessor;
        Ok(ReplayBatch {
            observations: self.observations(&before)?,
            actions: on_device.tensor(actions, [count, self.action_width]),
            rewards: on_device.tensor(rewards, [count, 1]),
            next_observations: self.observations(&after)?,
            discounts: on_device.tensor(discounts, [count, 1]),
        })
    }

    /// The observations at these places of these lanes.
    fn observations(&self, picks: &[(&Lane, usize)]) -> Result<Tensor<2>> {
        let mut batch = Batch::zeros(self.preprocessor.space(), picks.len());
        for (index, leaf) in batch.leaves_mut().enumerate() {
            let len = self.lanes[0].leaves[index].row_bytes().max(1);
            for ((lane, place), row) in picks.iter().zip(leaf.as_mut_bytes()?.chunks_exact_mut(len))
            {
                lane.leaves[index].read(*place, row);
            }
        }
        self.preprocessor.apply(&batch)
    }
}

impl Storage for ReplayBuffer {
    fn push(&mut self, new: &Transitions) -> Result<()> {
        let width = self.action_width;
        new.check(self.lanes.len(), width)?;
        let finals = new.outcome.final_observations();
        for (row, &env) in new.envs.iter().enumerate() {
            let (next, future) = match new.end(env) {
                End::Continues => ((new.outcome.observations(), env), Future::Stored),
                End::Truncated(row) => ((finals, row), Future::Cut),
                End::Terminated(row) => ((finals, row), Future::None),
            };
            let (lane, action) =
                (&mut self.lanes[env], &new.clipped_actions[row * width..][..width]);
            lane.push(
                (new.observations, row),
                next,
                new.starts[row],
                action,
                new.outcome.rewards()[env],
                future,
            )?;
            if lane.records.len() > self.lane_capacity {
                lane.pop(width);
            }
        }
        Ok(())
    }

    fn needs_log_probs(&self) -> bool {
        false
    }

    fn needs_values(&self) -> bool {
        false
    }
}
