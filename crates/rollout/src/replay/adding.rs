//! The ways into a replay buffer: from a collector, one transition, or whole arrays.

use std::ops::Range;

use stoke_spaces::{Batch, Sample, Space};

use super::ReplayBuffer;
use super::lane::{Future, Incoming, State};
use crate::finite::first_fault;
use crate::storage::End;
use crate::{Error, Result, Storage, Transitions};

/// Arrays are copied in parts of about this many elements of observations.
const CHUNK: usize = 1 << 16;

/// One step of an env, for [`ReplayBuffer::add`].
#[derive(Clone, Copy, Debug)]
pub struct Transition<'a> {
    env: usize,
    observations: [&'a Sample; 2],
    action: &'a [f32],
    reward: f32,
    terminated: bool,
    truncated: bool,
    masks: [&'a [bool]; 2],
}

impl<'a> Transition<'a> {
    /// A step that ends no episode. The action is [flat](crate::ActionDistribution), and is kept as it is.
    pub fn new(
        observation: &'a Sample,
        action: &'a [f32],
        reward: f32,
        next_observation: &'a Sample,
    ) -> Self {
        let observations = [observation, next_observation];
        Self {
            env: 0,
            observations,
            action,
            reward,
            terminated: false,
            truncated: false,
            masks: [&[]; 2],
        }
    }

    /// Says whether it reached a terminal state, and whether the episode was cut short there.
    #[must_use]
    pub fn with_end(self, terminated: bool, truncated: bool) -> Self {
        Self { terminated, truncated, ..self }
    }

    /// Adds the actions that were allowed before and after it.
    #[must_use]
    pub fn with_action_masks(self, before: &'a [bool], after: &'a [bool]) -> Self {
        Self { masks: [before, after], ..self }
    }

    /// Says which of a buffer's [envs](ReplayBuffer::with_envs) took it.
    #[must_use]
    pub fn with_env(self, env: usize) -> Self {
        Self { env, ..self }
    }
}

/// Steps of one env in their order, for [`ReplayBuffer::extend`]. Each array has a row for each step.
#[derive(Clone, Copy, Debug)]
pub struct TransitionArrays<'a> {
    env: usize,
    observations: [&'a Batch; 2],
    actions: &'a [f32],
    rewards: &'a [f32],
    ends: Option<[&'a [bool]; 2]>,
    masks: [&'a [bool]; 2],
}

impl<'a> TransitionArrays<'a> {
    /// Steps that end no episode. `actions` are [flat](crate::ActionDistribution), and are kept as they are.
    /// [`Space::rows_of`] makes a batch of arrays.
    pub fn new(
        observations: &'a Batch,
        actions: &'a [f32],
        rewards: &'a [f32],
        next_observations: &'a Batch,
    ) -> Self {
        let observations = [observations, next_observations];
        Self { env: 0, observations, actions, rewards, ends: None, masks: [&[]; 2] }
    }

    /// Says which reached a terminal state, and at which an episode was cut short.
    #[must_use]
    pub fn with_ends(self, terminated: &'a [bool], truncated: &'a [bool]) -> Self {
        Self { ends: Some([terminated, truncated]), ..self }
    }

    /// Adds the actions that were allowed before and after each, `[steps, classes]`.
    #[must_use]
    pub fn with_action_masks(self, before: &'a [bool], after: &'a [bool]) -> Self {
        Self { masks: [before, after], ..self }
    }

    /// Says which of a buffer's [envs](ReplayBuffer::with_envs) took them.
    #[must_use]
    pub fn with_env(self, env: usize) -> Self {
        Self { env, ..self }
    }

    fn future(&self, row: usize) -> Future {
        match self.ends.map(|ends| ends.map(|flags| flags[row])) {
            Some([true, _]) => Future::None,
            Some([_, true]) => Future::Cut,
            _ => Future::Stored,
        }
    }
}

impl ReplayBuffer {
    /// Adds one transition.
    ///
    /// # Errors
    ///
    /// As [`extend`](Self::extend).
    pub fn add(&mut self, transition: Transition) -> Result<()> {
        let Transition { env, observations, action, reward, terminated, truncated, masks } =
            transition;
        let [before, after] = observations.map(|sample| Batch::from(sample.clone()));
        let (rewards, ends) = (&[reward], Some([&[terminated][..], &[truncated]]));
        self.extend(TransitionArrays {
            env,
            observations: [&before, &after],
            actions: action,
            rewards,
            ends,
            masks,
        })
    }

    /// Adds many transitions, and drops the oldest beyond the capacity.
    ///
    /// An episode also counts as cut short where a step does not begin with the observation that the one before it
    /// ended in. So no n-step return or sequence spans a gap, and shuffled data gives returns of one step.
    ///
    /// # Errors
    ///
    /// If an array has another length or does not fit its space, or a number is not finite. Nothing is added then.
    pub fn extend(&mut self, arrays: TransitionArrays) -> Result<()> {
        self.check(&arrays)?;
        let (width, classes) = (self.action_width, self.action_space.mask_size());
        // A copy has its keys in the order of the space.
        let mut copies = [(); 2].map(|()| Batch::new(&self.observation_space));
        let mut slots = Vec::new();
        for rows in self.chunks(arrays.rewards.len()) {
            for (copy, observations) in copies.iter_mut().zip(arrays.observations) {
                copy.clear();
                copy.append_rows(observations, rows.clone())?;
            }
            let columns = [self.lanes[0].columns(&copies[0])?, self.lanes[0].columns(&copies[1])?];
            for (row, at) in rows.enumerate() {
                let [from, to] = [0, 1].map(|side| {
                    let mask = arrays.masks[side]
                        .get(at * classes..(at + 1) * classes)
                        .unwrap_or_default();
                    State { observations: &columns[side], row, mask }
                });
                let (action, reward) = (&arrays.actions[at * width..][..width], arrays.rewards[at]);
                let new =
                    Incoming { from, to, starts: false, action, reward, future: arrays.future(at) };
                self.insert(arrays.env, new, &mut slots);
            }
            self.prioritize(&mut slots);
        }
        Ok(())
    }

    fn chunks(&self, len: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let rows = (CHUNK / self.observation_space.flat_size().max(1)).max(1);
        (0..len).step_by(rows).map(move |first| first..len.min(first + rows))
    }

    fn check(&self, arrays: &TransitionArrays) -> Result<()> {
        let &TransitionArrays { env, observations, actions, rewards, ends, masks } = arrays;
        let (count, width, envs) = (rewards.len(), self.action_width, self.lanes.len());
        let invalid = |fault: String| Err(Error::Invalid(fault));
        if env >= envs {
            return invalid(format!("the replay buffer has {envs} envs, and so no env {env}"));
        }
        let lengths = [
            ("observations", observations[0].len(), 1),
            ("next observations", observations[1].len(), 1),
        ];
        let flags =
            ends.into_iter().flatten().map(|flags| ("flags of episode ends", flags.len(), 1));
        let masks = masks.into_iter().filter(|masks| !masks.is_empty());
        let masks = masks
            .map(|masks| ("elements of action masks", masks.len(), self.action_space.mask_size()));
        for (what, found, each) in lengths
            .into_iter()
            .chain([("elements of actions", actions.len(), width)])
            .chain(flags)
            .chain(masks)
        {
            if found != count * each {
                return invalid(format!(
                    "there are {found} {what} for {count} rewards, and not {}",
                    count * each
                ));
            }
        }

        let not_finite = |what: &str, row: usize, value: f32| {
            invalid(format!("the {what} of row {row} is {value}"))
        };
        if let Some((row, value)) = first_fault(rewards, |x| x) {
            return not_finite("reward", row, value);
        }
        if let Some(at) =
            (0..actions.len()).find(|&at| !is_action(&self.action_space, at % width, actions[at]))
        {
            let (row, value, space) = (at / width, actions[at], &self.action_space);
            return invalid(format!(
                "the action of row {row} holds {value}, which no flat action of {space} does"
            ));
        }
        let mut features = Vec::new();
        for (what, batch) in ["observation", "next observation"].into_iter().zip(observations) {
            for rows in self.chunks(count) {
                features.clear();
                if let Err(error) =
                    self.observation_space.encode(&batch.select(rows.clone())?, &mut features)
                {
                    return invalid(format!(
                        "the {what}s from row {} on do not fit: {error}",
                        rows.start
                    ));
                }
                if let Some((at, value)) = first_fault(&features, |x| x) {
                    return not_finite(
                        what,
                        rows.start + at / self.observation_space.flat_size(),
                        value,
                    );
                }
            }
        }
        Ok(())
    }

    /// Adds its slot to `slots`, if the buffer has priorities.
    fn insert(&mut self, env: usize, transition: Incoming, slots: &mut Vec<usize>) {
        if self.priorities.is_some() {
            slots.push(self.slot(self.index(env, self.lanes[env].records.len())));
        }
        let lane = &mut self.lanes[env];
        lane.push(transition);
        if lane.records.len() > self.lane_capacity {
            lane.pop(self.action_width);
        }
    }

    fn prioritize(&mut self, new: &mut Vec<usize>) {
        if let Some(priorities) = &mut self.priorities {
            priorities.tree.set(new, std::iter::repeat(priorities.greatest));
        }
    }
}

/// Whether this element of a flat action can have this value.
fn is_action(space: &Space, element: usize, value: f32) -> bool {
    let classes = match space {
        Space::Discrete(space) => space.n(),
        Space::MultiDiscrete(space) => space.nvec()[element],
        Space::MultiBinary(_) => 2,
        _ => return value.is_finite(),
    };
    value.fract() == 0.0 && (0.0..classes as f32).contains(&value)
}

impl Storage for ReplayBuffer {
    fn push(&mut self, new: &Transitions) -> Result<()> {
        let (width, classes, outcome) =
            (self.action_width, self.action_space.mask_size(), new.outcome);
        new.check(self.lanes.len(), width)?;
        let columns = |batch| self.lanes[0].columns(batch);
        let (before, after) = (columns(new.observations)?, columns(outcome.observations())?);
        let finals = columns(outcome.final_observations())?;
        let mut slots = Vec::new();
        for (row, &env) in new.envs.iter().enumerate() {
            let (observations, next_row, mask, future) = match new.end(env) {
                End::Continues => (&after, env, outcome.action_mask(env), Future::Stored),
                End::Truncated(row) => (&finals, row, outcome.final_action_mask(env), Future::Cut),
                End::Terminated(row) => {
                    (&finals, row, outcome.final_action_mask(env), Future::None)
                }
            };
            let own_mask =
                new.action_masks.get(row * classes..(row + 1) * classes).unwrap_or_default();
            let transition = Incoming {
                from: State { observations: &before, row, mask: own_mask },
                to: State { observations, row: next_row, mask: mask.unwrap_or_default() },
                starts: new.starts[row],
                action: &new.clipped_actions[row * width..][..width],
                reward: outcome.rewards()[env],
                future,
            };
            self.insert(env, transition, &mut slots);
        }
        self.prioritize(&mut slots);
        Ok(())
    }

    fn needs_log_probs(&self) -> bool {
        false
    }

    fn needs_values(&self) -> bool {
        false
    }

    fn is_unnormalized(&self) -> bool {
        self.normalization.is_some()
    }
}
