//! One env's transitions, oldest first.

use std::collections::VecDeque;

use stoke_spaces::{Batch, Space};

use super::frames::Frames;
use super::masks::Masks;
use crate::{Error, Result};

/// What follows a transition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Future {
    /// The next transition, once there is one.
    Stored,
    /// Steps that were never taken, whose value has to be estimated.
    Cut,
    /// Nothing: the episode terminated.
    None,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Record {
    /// The number of its observation. The next observation follows it.
    pub(super) observation: u64,
    pub(super) reward: f32,
    pub(super) future: Future,
}

/// A batch of observations, as the bytes of each leaf.
pub(super) struct Columns<'a>(Vec<&'a [u8]>);

/// An observation, and its action mask unless that is empty.
#[derive(Clone, Copy)]
pub(super) struct State<'a> {
    pub(super) observations: &'a Columns<'a>,
    pub(super) row: usize,
    pub(super) mask: &'a [bool],
}

/// A transition on its way in.
pub(super) struct Incoming<'a> {
    pub(super) from: State<'a>,
    pub(super) to: State<'a>,
    /// Whether the step is known to start an episode.
    pub(super) starts: bool,
    pub(super) action: &'a [f32],
    pub(super) reward: f32,
    pub(super) future: Future,
}

/// Up to n steps from one transition.
pub(super) struct Span {
    /// The places of the observations before and after them.
    pub(super) places: [usize; 2],
    pub(super) reward: f32,
    pub(super) discount: f32,
}

#[derive(Clone, Debug)]
pub(super) struct Lane {
    /// How many transitions came before the oldest that is kept.
    pub(super) forgotten: usize,
    pub(super) records: VecDeque<Record>,
    pub(super) actions: VecDeque<f32>,
    /// One for each leaf of the space.
    pub(super) leaves: Vec<Frames>,
    pub(super) masks: Masks,
}

impl Lane {
    pub(super) fn new(space: &Space, mask_width: usize) -> Self {
        Self {
            forgotten: 0,
            records: VecDeque::new(),
            actions: VecDeque::new(),
            leaves: space.leaves().into_iter().map(|(_, leaf)| Frames::new(leaf)).collect(),
            masks: Masks::new(mask_width),
        }
    }

    pub(super) fn columns<'a>(&self, batch: &'a Batch) -> Result<Columns<'a>> {
        let bytes = |(frames, leaf): (&Frames, &'a Batch)| {
            leaf.as_bytes().ok().filter(|bytes| bytes.len() == frames.row_bytes() * batch.len())
        };
        let leaves: Option<Vec<_>> = self.leaves.iter().zip(batch.leaves()).map(bytes).collect();
        leaves.filter(|_| batch.leaves().count() == self.leaves.len()).map(Columns).ok_or_else(
            || Error::Invalid("the replay buffer was made for other observations".into()),
        )
    }

    pub(super) fn push(&mut self, new: Incoming) {
        let Incoming { from, to, starts, action, reward, future } = new;
        let goes_on = !starts
            && self.records.back().is_some_and(|last| last.future == Future::Stored)
            && self
                .leaves
                .iter_mut()
                .enumerate()
                .all(|(leaf, it)| it.ends_in(from.bytes(leaf, it)));
        let observation = match self.records.back_mut() {
            Some(last) if goes_on => last.observation + 1,
            Some(last) => {
                // The env was reset, or took steps that this buffer did not see.
                if last.future == Future::Stored {
                    last.future = Future::Cut;
                }
                last.observation + 2
            }
            None => 0,
        };
        for (leaf, frames) in self.leaves.iter_mut().enumerate() {
            if !goes_on {
                frames.push(from.bytes(leaf, frames));
            }
            frames.push(to.bytes(leaf, frames));
        }
        self.records.push_back(Record { observation, reward, future });
        self.actions.extend(action);
        for (place, mask) in (self.place(observation)..).zip([from.mask, to.mask]) {
            if !mask.is_empty() {
                self.masks.set(place, mask);
            }
        }
    }

    /// Forgets the oldest transition. There must be another.
    pub(super) fn pop(&mut self, action_width: usize) {
        let gone = self.place(self.records[1].observation);
        self.leaves.iter_mut().for_each(|frames| frames.pop(gone));
        self.masks.pop(gone);
        self.records.pop_front();
        self.actions.drain(..action_width);
        self.forgotten += 1;
    }

    /// The `n_steps` steps from the transition `first`, which is `at` this place, or fewer where its episode or the lane ends.
    #[inline]
    pub(super) fn span(&self, first: Record, at: usize, n_steps: usize, gamma: f64) -> Span {
        let (mut reward, mut discount, mut last) = (f64::from(first.reward), gamma, first);
        for at in at + 1..self.records.len().min(at + n_steps) {
            if last.future != Future::Stored {
                break;
            }
            last = self.records[at];
            (reward, discount) = (reward + discount * f64::from(last.reward), discount * gamma);
        }
        Span {
            places: [first.observation, last.observation + 1].map(|it| self.place(it)),
            reward: reward as f32,
            discount: if last.future == Future::None { 0.0 } else { discount as f32 },
        }
    }

    /// Whether nothing that is kept leads up to the transition at `at`.
    pub(super) fn starts(&self, at: usize) -> bool {
        at == 0 || self.records[at - 1].future != Future::Stored
    }

    /// Whether the `length` transitions from `first` on, which are all kept, are of one episode.
    pub(super) fn is_unbroken(&self, first: usize, length: usize) -> bool {
        // An episode's end takes up one more observation.
        self.records[first + length - 1].observation - self.records[first].observation
            < length as u64
    }

    /// The place after the last transition that is kept of the episode of that at `first`.
    pub(super) fn episode_end(&self, first: usize) -> usize {
        let (mut within, mut end) = (first + 1, self.records.len());
        while within < end {
            let middle = (within + end).div_ceil(2);
            (within, end) = if self.is_unbroken(first, middle - first) {
                (middle, end)
            } else {
                (within, middle - 1)
            };
        }
        within
    }

    /// Where the observation of this number is among those of each leaf.
    pub(super) fn place(&self, observation: u64) -> usize {
        (observation - self.records[0].observation) as usize
    }
}

impl<'a> State<'a> {
    fn bytes(self, leaf: usize, frames: &Frames) -> &'a [u8] {
        &self.observations.0[leaf][self.row * frames.row_bytes()..][..frames.row_bytes()]
    }
}
