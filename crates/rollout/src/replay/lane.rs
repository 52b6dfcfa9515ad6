//! One env's transitions, oldest first.

use std::collections::VecDeque;

use stoke_spaces::{Batch, Space};

use super::frames::Frames;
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

#[derive(Clone, Debug)]
pub(super) struct Lane {
    pub(super) records: VecDeque<Record>,
    pub(super) actions: VecDeque<f32>,
    /// One for each leaf of the space.
    pub(super) leaves: Vec<Frames>,
    scratch: Vec<u8>,
}

impl Lane {
    pub(super) fn new(space: &Space) -> Self {
        let leaves = space.leaves().into_iter().map(|(_, leaf)| Frames::new(leaf)).collect();
        Self { records: VecDeque::new(), actions: VecDeque::new(), leaves, scratch: Vec::new() }
    }

    /// Adds a transition from a row of one batch to a row of another.
    pub(super) fn push(
        &mut self,
        from: (&Batch, usize),
        to: (&Batch, usize),
        starts: bool,
        action: &[f32],
        reward: f32,
        future: Future,
    ) -> Result<()> {
        let (from, to) = (self.rows(from)?, self.rows(to)?);
        let goes_on = !starts
            && self.records.back().is_some_and(|last| last.future == Future::Stored)
            && self.ends_in(&from);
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
        for (frames, (from, to)) in self.leaves.iter_mut().zip(from.into_iter().zip(to)) {
            if !goes_on {
                frames.push(from);
            }
            frames.push(to);
        }
        self.records.push_back(Record { observation, reward, future });
        self.actions.extend(action);
        Ok(())
    }

    /// Forgets the oldest transition. There must be another.
    pub(super) fn pop(&mut self, action_width: usize) {
        let gone = (self.records[1].observation - self.records[0].observation) as usize;
        self.leaves.iter_mut().for_each(|frames| frames.pop(gone));
        self.records.pop_front();
        self.actions.drain(..action_width);
    }

    /// Where the observation of this number is among those of each leaf.
    pub(super) fn place(&self, observation: u64) -> usize {
        (observation - self.records[0].observation) as usize
    }

    fn ends_in(&mut self, rows: &[&[u8]]) -> bool {
        self.leaves.iter().zip(rows).all(|(frames, row)| {
            self.scratch.resize(row.len(), 0);
            frames.read(frames.ids.len() / frames.stack - 1, &mut self.scratch);
            self.scratch == *row
        })
    }

    /// The bytes of each leaf of one row.
    fn rows<'a>(&self, (batch, row): (&'a Batch, usize)) -> Result<Vec<&'a [u8]>> {
        let bytes = |(frames, leaf): (&Frames, &'a Batch)| {
            let (len, bytes) = (frames.row_bytes(), leaf.as_bytes().ok()?);
            (bytes.len() == len * batch.len()).then(|| &bytes[row * len..][..len])
        };
        let rows: Option<Vec<_>> = self.leaves.iter().zip(batch.leaves()).map(bytes).collect();
        rows.filter(|_| batch.leaves().count() == self.leaves.len()).ok_or_else(|| {
            Error::Invalid("the replay buffer was made for other observations".into())
        })
    }
}
