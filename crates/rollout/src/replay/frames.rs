//! A queue of one env's observations, in which a frame that several of them share is held once.

use std::collections::VecDeque;

use stoke_spaces::{Batch, DType, Space};

/// Memory is taken and given back in blocks of about this many bytes.
const BLOCK_BYTES: usize = 64 << 10;

/// The values of one leaf of the observation space, cut into frames.
///
/// Frames are shared only where their bytes are equal, so a wrong guess of the stacking axis costs memory
/// and never correctness.
#[derive(Clone, Debug)]
pub(super) struct Frames {
    /// The frames in one observation.
    pub(super) stack: usize,
    pub(super) frame_bytes: usize,
    /// A block holds two to the power of this many frames.
    block_bits: u32,
    /// Whether the stack is the last axis.
    interleaved: bool,
    /// The frames of each observation, oldest first. The first of each never decreases, and is its least. Without a stack,
    /// each observation has the next frame.
    pub(super) ids: VecDeque<u64>,
    blocks: VecDeque<Vec<u8>>,
    /// The ids of the first frame in `blocks`, and of the next one to come.
    first_id: u64,
    pub(super) next_id: u64,
    scratch: Vec<u8>,
}

impl Frames {
    pub(super) fn new(leaf: &Space) -> Self {
        let bytes = Batch::zeros(leaf, 1).as_bytes().map_or(0, <[u8]>::len);
        let (stack, interleaved) = match leaf {
            Space::Box(image) if bytes > 0 => match *image.shape() {
                [first, _, last] if last < first && image.dtype() == DType::U8 => (last, true),
                [first, _, _, ..] => (first, false),
                _ => (1, false),
            },
            _ => (1, false),
        };
        let (ids, blocks, scratch) = Default::default();
        Self {
            stack,
            frame_bytes: bytes / stack,
            block_bits: (BLOCK_BYTES / (bytes / stack).max(1)).max(1).ilog2(),
            interleaved,
            ids,
            blocks,
            first_id: 0,
            next_id: 0,
            scratch,
        }
    }

    fn frames_per_block(&self) -> usize {
        1 << self.block_bits
    }

    #[inline]
    pub(super) fn frame(&self, id: u64) -> &[u8] {
        let (index, per_block) = ((id - self.first_id) as usize, self.frames_per_block());
        &self.blocks[index / per_block][index % per_block * self.frame_bytes..][..self.frame_bytes]
    }

    pub(super) fn add_frame(&mut self, frame: &[u8]) -> u64 {
        let per_block = self.frames_per_block();
        if ((self.next_id - self.first_id) as usize).is_multiple_of(per_block) {
            self.blocks.push_back(Vec::with_capacity(per_block * self.frame_bytes));
        }
        self.blocks.back_mut().into_iter().for_each(|block| block.extend_from_slice(frame));
        self.next_id += 1;
        self.next_id - 1
    }

    /// Adds an observation. Each frame is looked for one place later in the one before, and just before
    /// itself, as after a reset.
    pub(super) fn push(&mut self, observation: &[u8]) {
        if self.stack == 1 {
            let id = self.add_frame(observation);
            return self.ids.push_back(id);
        }
        let mut frame = std::mem::take(&mut self.scratch);
        let (start, mut is_shifted) = (self.ids.len(), !self.ids.is_empty());
        for place in 0..self.stack {
            frame.clear();
            match self.interleaved {
                true => frame.extend(observation[place..].iter().step_by(self.stack)),
                false => frame.extend_from_slice(
                    &observation[place * self.frame_bytes..][..self.frame_bytes],
                ),
            }
            let equal = |at: usize| Some(self.ids[at]).filter(|&id| self.frame(id) == frame);
            let shifted = (is_shifted && place + 1 < self.stack)
                .then(|| equal(start - self.stack + place + 1))
                .flatten();
            is_shifted = shifted.is_some();
            let known = shifted.or_else(|| (place > 0).then(|| equal(start + place - 1)).flatten());
            let id = known.unwrap_or_else(|| self.add_frame(&frame));
            self.ids.push_back(id);
        }
        self.scratch = frame;
    }

    /// Forgets the oldest observations.
    pub(super) fn pop(&mut self, count: usize) {
        self.ids.drain(..count * self.stack);
        let per_block = self.frames_per_block() as u64;
        while self.first_id + per_block <= self.oldest_id() {
            self.blocks.pop_front();
            self.first_id += per_block;
        }
    }

    #[inline]
    pub(super) fn oldest_id(&self) -> u64 {
        self.ids.front().copied().unwrap_or(self.next_id)
    }

    /// Writes the observation at `index`, counted from the oldest.
    pub(super) fn read(&self, index: usize, out: &mut [u8]) {
        for place in 0..self.stack {
            let frame = self.frame(self.ids[index * self.stack + place]);
            match self.interleaved {
                true => out[place..]
                    .iter_mut()
                    .step_by(self.stack)
                    .zip(frame)
                    .for_each(|(to, from)| *to = *from),
                false => out[place * self.frame_bytes..][..self.frame_bytes].copy_from_slice(frame),
            }
        }
    }

    /// Writes the observations at these indices of queues like this one, end to end.
    pub(super) fn read_all<'a>(
        &self,
        picks: impl Iterator<Item = (&'a Self, usize)>,
        out: &mut [u8],
    ) {
        let rows = out.chunks_exact_mut(self.row_bytes().max(1));
        if self.stack > 1 {
            return picks.zip(rows).for_each(|((frames, index), row)| frames.read(index, row));
        }
        // Short loops let the cache misses of many rows overlap, and counting saves those on the ids.
        let found: Vec<_> =
            picks.map(|(frames, index)| frames.frame(frames.oldest_id() + index as u64)).collect();
        rows.zip(found).for_each(|(row, frame)| row.copy_from_slice(frame));
    }

    /// Whether the latest observation has these bytes.
    pub(super) fn ends_in(&mut self, observation: &[u8]) -> bool {
        let mut last = std::mem::take(&mut self.scratch);
        last.resize(self.row_bytes(), 0);
        self.read(self.ids.len() / self.stack - 1, &mut last);
        self.scratch = last;
        self.scratch == observation
    }

    /// The bytes of one observation.
    pub(super) fn row_bytes(&self) -> usize {
        self.stack * self.frame_bytes
    }
}
