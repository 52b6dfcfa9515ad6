//! A queue of one env's action masks, one for each of its observations.

use std::collections::VecDeque;

/// A set bit rules an action out. Until an env has had a mask, nothing is held.
#[derive(Clone, Debug)]
pub(super) struct Masks {
    width: usize,
    pub(super) bytes: VecDeque<u8>,
}

impl Masks {
    pub(super) fn new(width: usize) -> Self {
        Self { width, bytes: VecDeque::new() }
    }

    pub(super) fn row_bytes(&self) -> usize {
        self.width.div_ceil(8)
    }

    /// Sets the mask of the observation at `place`. Those before it that have none allow everything.
    pub(super) fn set(&mut self, place: usize, allowed: &[bool]) {
        self.bytes.resize(place * self.row_bytes(), 0);
        let byte = |bits: &[bool]| {
            bits.iter().rev().fold(0, |byte, &is_allowed| byte << 1 | u8::from(!is_allowed))
        };
        self.bytes.extend(allowed.chunks(8).map(byte));
    }

    /// Forgets the masks of the oldest observations.
    pub(super) fn pop(&mut self, count: usize) {
        self.bytes.drain(..(count * self.row_bytes()).min(self.bytes.len()));
    }

    /// Whether each action is allowed at the observation at `place`.
    pub(super) fn get(&self, place: usize) -> impl Iterator<Item = bool> {
        let byte = move |action: usize| self.bytes.get(place * self.row_bytes() + action / 8);
        (0..self.width)
            .map(move |action| byte(action).is_none_or(|byte| byte >> (action % 8) & 1 == 0))
    }
}
