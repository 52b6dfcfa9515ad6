//! On-policy storage.

mod rollout;
mod selection;

use stoke_spaces::Batch;

pub use rollout::{Minibatch, Rollout};
pub use selection::Selection;

use crate::acting::actions::flat_width;
use crate::acting::seen::Seen;
use crate::policy::no_value;
use crate::read_back::{gather, read, scatter};
use crate::returns::{Steps, gae};
use crate::storage::End;
use crate::{Collector, Error, Policy, Preprocessor, Result, Storage, Transitions};

/// The fewest and the most observations whose values are computed together.
const VALUE_BATCH: (usize, usize) = (256, 1024);
/// The numbers of a batch between those sizes.
const VALUE_BATCH_LEN: usize = 1 << 16;

/// The transitions of one rollout. A [`Collector`] fills it, and [`finish`](Self::finish) prepares it for
/// training. Its buffers are reused after [`clear`](Self::clear).
///
/// Until an env pauses, transition `t * num_envs + e` is step `t` of environment `e`.
#[derive(Clone, Debug)]
pub struct RolloutStorage {
    preprocessor: Preprocessor,
    num_envs: usize,
    action_width: usize,
    mask_width: usize,
    /// What the policy saw in each transition.
    before: States,
    /// The transitions whose memory `before` has, in order.
    remembered: Vec<usize>,
    /// Of each env's transitions, every so many has its memory kept.
    memory_every: usize,
    /// The transitions of each env.
    counts: Vec<usize>,
    /// The states at the end of each episode that was truncated.
    finals: States,
    /// Each env's state after the latest step.
    next: States,
    steps: Vec<StoredStep>,
    actions: Vec<f32>,
    log_probs: Vec<f32>,
    /// The values of `before`, if they are taken while acting.
    values: Option<Vec<f32>>,
}

/// Observations, each with its action mask and the memory that the policy had on seeing it.
#[derive(Clone, Debug)]
struct States {
    observations: Batch,
    memory: Vec<f32>,
    /// The action masks. The table ends with the last row that has a mask.
    action_masks: Vec<bool>,
}

impl States {
    fn clear(&mut self) {
        self.observations.clear();
        self.memory.clear();
        self.action_masks.clear();
    }

    /// Sets the masks from the row `first` on, if there are any.
    fn add_masks(&mut self, first: usize, width: usize, masks: &[bool]) {
        if !masks.is_empty() {
            self.action_masks.resize(first * width, true);
            self.action_masks.extend(masks);
        }
    }

    /// The masks of these rows, or none if no row has one.
    fn masks(&self, width: usize, rows: &[usize]) -> Vec<bool> {
        let rows = if self.action_masks.is_empty() { &[] } else { rows };
        let places = rows.iter().flat_map(|row| row * width..(row + 1) * width);
        places.map(|at| self.action_masks.get(at).is_none_or(|&is_allowed| is_allowed)).collect()
    }
}

#[derive(Clone, Copy, Debug)]
struct StoredStep {
    env: usize,
    reward: f32,
    starts: bool,
    /// The row is one of `finals`.
    end: End,
}

impl RolloutStorage {
    /// An empty storage for the transitions of `collector`.
    pub fn new(collector: &Collector) -> Self {
        let envs = collector.envs();
        let observations = Batch::new(envs.observation_space());
        let states = States { observations, memory: Vec::new(), action_masks: Vec::new() };
        Self {
            preprocessor: collector.preprocessor().clone(),
            num_envs: envs.num_envs(),
            action_width: flat_width(envs.action_space()),
            mask_width: envs.action_space().mask_size(),
            before: states.clone(),
            remembered: Vec::new(),
            memory_every: 1,
            counts: vec![0; envs.num_envs()],
            finals: states.clone(),
            next: states,
            steps: Vec::new(),
            actions: Vec::new(),
            log_probs: Vec::new(),
            values: None,
        }
    }

    /// Keeps the values that the policy gives as it acts, so that [`finish`](Self::finish) need not compute
    /// them again. That is faster where actor and critic share most of their work, and slower on small networks.
    #[must_use]
    pub fn with_values_from_acting(mut self) -> Self {
        self.clear();
        Self { values: Some(Vec::new()), ..self }
    }

    /// Keeps a recurrent policy's memory only where the [sequences](Rollout::sequences) of this `length` begin, so minibatches
    /// must begin there too. That saves most of a rollout's size. It takes the [values from acting](Self::with_values_from_acting).
    #[must_use]
    pub fn with_sequence_length(self, length: usize) -> Self {
        // A GPU gets the whole rollout, and finds each transition's memory by its index.
        let memory_every = if self.preprocessor.is_host() { length.max(1) } else { 1 };
        Self { memory_every, ..self.with_values_from_acting() }
    }

    /// The number of transitions, over all environments.
    pub fn len(&self) -> usize {
        self.steps.len()
    }

    /// Whether there is no transition.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    /// Forgets the transitions.
    pub fn clear(&mut self) {
        [&mut self.before, &mut self.finals, &mut self.next].into_iter().for_each(States::clear);
        [&mut self.actions, &mut self.log_probs].into_iter().for_each(Vec::clear);
        self.values.iter_mut().for_each(Vec::clear);
        self.steps.clear();
        self.remembered.clear();
        self.counts.fill(0);
    }

    /// Computes the values with `policy`, and from them the advantages and returns.
    ///
    /// A truncated episode bootstraps from the value of its final observation; a terminated one does
    /// not. Pass the policy that collected the rollout, in its `valid()` form.
    ///
    /// # Errors
    ///
    /// If `gamma` or `lambda` is outside [0, 1], or the policy's values are not `[batch, 1]`.
    pub fn finish(&self, policy: &impl Policy, gamma: f64, lambda: f64) -> Result<Rollout<'_>> {
        let values = self.values.clone().map_or_else(|| self.values(policy, &self.before), Ok)?;
        let final_values = self.values(policy, &self.finals)?;
        let mut later_values = self.values(policy, &self.next)?;

        // Each transition's place in `[time, envs]`. What an env that has paused leaves free counts as terminated.
        let (envs, mut times) = (self.num_envs, vec![0; self.num_envs]);
        let place = |step: &StoredStep| {
            times[step.env] += 1;
            (times[step.env] - 1) * envs + step.env
        };
        let places: Vec<_> = self.steps.iter().map(place).collect();
        let len = times.into_iter().max().unwrap_or(0) * envs;
        let [mut rewards, mut own_values, mut next_values] = [(); 3].map(|()| vec![0.0; len]);
        let [mut terminated, mut truncated] = [true, false].map(|flag| vec![flag; len]);
        for ((step, &at), &value) in self.steps.iter().zip(&places).zip(&values).rev() {
            let later = std::mem::replace(&mut later_values[step.env], value);
            (rewards[at], own_values[at]) = (step.reward, value);
            (next_values[at], terminated[at], truncated[at]) = match step.end {
                End::Continues => (later, false, false),
                End::Terminated(_) => (0.0, true, false),
                End::Truncated(row) => (final_values[row], false, true),
            };
        }
        let steps = Steps {
            envs,
            rewards: &rewards,
            next_values: &next_values,
            terminated: &terminated,
            truncated: &truncated,
        };
        let advantages = gae(steps, &own_values, gamma, lambda)?;
        Ok(Rollout::new(self, values, gather(&advantages, 1, &places)))
    }

    fn memory_size(&self) -> usize {
        self.before.memory.len().checked_div(self.remembered.len()).unwrap_or(0)
    }

    /// The memory that the policy had before each of these transitions.
    fn memory_before(&self, transitions: &[usize]) -> Result<Vec<f32>> {
        if self.remembered.is_empty() {
            return Ok(Vec::new());
        }
        let row_of = |at: &usize| {
            self.remembered.binary_search(at).map_err(|_| {
                let length = self.memory_every;
                Error::Invalid(format!("no sequence of {length} steps begins at transition {at}"))
            })
        };
        let rows: Vec<_> = transitions.iter().map(row_of).collect::<Result<_>>()?;
        Ok(gather(&self.before.memory, self.memory_size(), &rows))
    }

    /// Each state counts as a sequence of one step. Its memory is zero already where an episode starts.
    fn values(&self, policy: &impl Policy, states: &States) -> Result<Vec<f32>> {
        let (count, memory_size) = (states.observations.len(), self.memory_size());
        let mut values = Vec::with_capacity(count);
        let row = (self.preprocessor.space().flat_size() + memory_size).max(1).next_power_of_two();
        let batch_size = (VALUE_BATCH_LEN / row).clamp(VALUE_BATCH.0, VALUE_BATCH.1);
        for first in (0..count).step_by(batch_size) {
            // A short batch is filled up with its last state, so that a compiled policy sees few shapes.
            let used = batch_size.min(count - first);
            let rows: Vec<_> =
                (first..first + used.next_power_of_two()).map(|row| row.min(count - 1)).collect();
            let seen = Seen {
                observations: &states.observations.select(rows.iter().copied())?,
                memory: &gather(&states.memory, memory_size, &rows),
                memory_size,
                starts: &[false; VALUE_BATCH.1][..rows.len()],
                action_masks: &states.masks(self.mask_width, &rows),
            };
            let batch = policy.value(&seen.on_device(&self.preprocessor)?)?;
            values.extend(&read("values", batch, [rows.len(), 1])?[..used]);
        }
        Ok(values)
    }
}

impl Storage for RolloutStorage {
    fn push(&mut self, new: &Transitions) -> Result<()> {
        new.check(self.num_envs, self.action_width)?;
        let size = new.memory.len().checked_div(new.envs.len()).unwrap_or(0);
        if !self.is_empty() && size != self.memory_size() {
            return Err(Error::Invalid(
                "the transitions are of a policy with another memory_size".into(),
            ));
        }
        if self.values.is_some() && new.values.len() != new.envs.len() {
            return Err(no_value());
        }
        self.before.observations.append(new.observations)?;
        self.values.iter_mut().for_each(|values| values.extend(new.values));
        self.actions.extend(new.actions);
        self.log_probs.extend(new.log_probs);
        self.before.add_masks(self.steps.len(), self.mask_width, new.action_masks);

        self.next.observations.clear();
        self.next.action_masks.clear();
        self.next.observations.append(new.outcome.observations())?;
        self.next.memory.resize(self.num_envs * size, 0.0);
        scatter(&mut self.next.memory, new.envs, new.next_memory);
        for (row, &env) in new.envs.iter().enumerate() {
            if size > 0 && self.counts[env].is_multiple_of(self.memory_every) {
                self.remembered.push(self.steps.len());
                self.before.memory.extend(&new.memory[row * size..][..size]);
            }
            self.counts[env] += 1;
            let (mut end, memory) = (new.end(env), &new.next_memory[row * size..][..size]);
            self.next.add_masks(
                env,
                self.mask_width,
                new.outcome.action_mask(env).unwrap_or_default(),
            );
            if let End::Truncated(row) = &mut end {
                self.finals.observations.append_rows(new.outcome.final_observations(), [*row])?;
                self.finals.memory.extend(memory);
                *row = self.finals.observations.len() - 1;
                let mask = new.outcome.final_action_mask(env).unwrap_or_default();
                self.finals.add_masks(*row, self.mask_width, mask);
            }
            self.steps.push(StoredStep {
                env,
                reward: new.outcome.rewards()[env],
                starts: new.starts[row],
                end,
            });
        }
        Ok(())
    }

    fn needs_values(&self) -> bool {
        self.values.is_some()
    }
}
