//! Memory that is laid out when a plan is made, and allocated once.

use std::collections::HashMap;
use std::ops::Range;

/// The `f32`s in a cache line.
const LINE: usize = 16;

/// Hands out ranges of an arena. The range that was freed last is reused first, while it is in the cache.
#[derive(Debug, Default)]
pub(super) struct Allocator {
    pub(super) len: usize,
    /// The starts of free ranges, by their number of cache lines.
    free: HashMap<usize, Vec<usize>>,
}

impl Allocator {
    pub(super) fn take(&mut self, len: usize) -> Range<usize> {
        let lines = len.div_ceil(LINE);
        let start = self.free.get_mut(&lines).and_then(Vec::pop).unwrap_or_else(|| {
            // A line is left between neighbours, or sizes of a power of two would share their cache sets.
            let start = self.len;
            self.len += (lines + 1) * LINE;
            start
        });
        start..start + len
    }

    pub(super) fn release(&mut self, range: &Range<usize>) {
        self.free.entry(range.len().div_ceil(LINE)).or_default().push(range.start);
    }
}

/// Zeros that start on a cache line.
#[derive(Debug)]
pub(super) struct Arena {
    storage: Vec<f32>,
    start: usize,
}

impl Arena {
    pub(super) fn new(len: usize) -> Self {
        let storage = vec![0.0; if len == 0 { 0 } else { len + LINE }];
        let to_line = storage.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE;
        Self { start: to_line.min(storage.len()), storage }
    }

    pub(super) fn values(&self) -> &[f32] {
        &self.storage[self.start..]
    }

    pub(super) fn values_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..]
    }
}
