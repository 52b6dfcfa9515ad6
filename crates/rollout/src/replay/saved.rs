//! A replay buffer as a stream of little-endian numbers.
//!
//! After the header, each env has: its count of transitions; for each of them its reward, its future and its
//! action; and for each leaf of the space the count of frames, the frames, and each observation's frame ids.

use std::io::{self, BufReader, Read, Write};

use super::ReplayBuffer;
use super::lane::{Future, Lane, Record};
use crate::{Error, Result};

const VERSION: u64 = 1;
const FUTURES: [Future; 3] = [Future::Stored, Future::Cut, Future::None];

impl ReplayBuffer {
    /// How many bytes [`write_to`](Self::write_to) writes.
    pub fn saved_len(&self) -> usize {
        let lane = |lane: &Lane| {
            let leaves = lane.leaves.iter().map(|frames| {
                8 + (frames.next_id - frames.oldest_id()) as usize * frames.frame_bytes
                    + 8 * frames.ids.len()
            });
            8 + lane.records.len() * 5 + lane.actions.len() * 4 + leaves.sum::<usize>()
        };
        8 * self.header().len() + self.lanes.iter().map(lane).sum::<usize>()
    }

    /// Writes the transitions without a second copy in memory, as for a checkpoint's `lazy_array`.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        self.header().into_iter().try_for_each(|number| out.write_all(&number.to_le_bytes()))?;
        for lane in &self.lanes {
            out.write_all(&(lane.records.len() as u64).to_le_bytes())?;
            let mut actions = lane.actions.iter();
            for record in &lane.records {
                out.write_all(&record.reward.to_le_bytes())?;
                out.write_all(&[record.future as u8])?;
                actions
                    .by_ref()
                    .take(self.action_width)
                    .try_for_each(|x| out.write_all(&x.to_le_bytes()))?;
            }
            for frames in &lane.leaves {
                let oldest = frames.oldest_id();
                out.write_all(&(frames.next_id - oldest).to_le_bytes())?;
                (oldest..frames.next_id).try_for_each(|id| out.write_all(frames.frame(id)))?;
                frames.ids.iter().try_for_each(|id| out.write_all(&(id - oldest).to_le_bytes()))?;
            }
        }
        Ok(())
    }

    /// Replaces the transitions by those that [`write_to`](Self::write_to) wrote. With a smaller capacity
    /// than then, the latest are kept.
    ///
    /// # Errors
    ///
    /// If they are of other envs, or the stream is damaged. Nothing is changed then.
    pub fn read_from(&mut self, input: impl Read) -> Result<()> {
        let input = &mut BufReader::new(input);
        let mut read = || {
            for expected in self.header() {
                ensure(
                    number(input)? == expected,
                    "it is of another version, other envs or other spaces",
                )?;
            }
            self.lanes.iter().map(|_| self.read_lane(input)).collect::<io::Result<_>>()
        };
        self.lanes = read()
            .map_err(|error| Error::Invalid(format!("cannot read the replay buffer: {error}")))?;
        Ok(())
    }

    fn header(&self) -> Vec<u64> {
        let leaves = &self.lanes[0].leaves;
        let sizes = leaves.iter().flat_map(|frames| [frames.stack, frames.frame_bytes]);
        let counts = [self.lanes.len(), self.action_width, leaves.len()].into_iter().chain(sizes);
        [VERSION].into_iter().chain(counts.map(|count| count as u64)).collect()
    }

    /// Memory grows only with the bytes that are really there, whatever the counts claim.
    fn read_lane(&self, input: &mut impl Read) -> io::Result<Lane> {
        let (mut lane, mut observation) = (Lane::new(self.preprocessor.space()), 0);
        for _ in 0..number(input)? {
            let reward = f32::from_le_bytes(bytes(input)?);
            let future = FUTURES.get(usize::from(bytes::<1>(input)?[0]));
            let future = *future.ok_or_else(|| io::Error::other("a transition is damaged"))?;
            lane.records.push_back(Record { observation, reward, future });
            observation += if future == Future::Stored { 1 } else { 2 };
            for _ in 0..self.action_width {
                lane.actions.push_back(f32::from_le_bytes(bytes(input)?));
            }
        }
        let observations = lane.records.back().map_or(0, |last| last.observation + 2);
        for frames in &mut lane.leaves {
            let (count, ids) = (number(input)?, observations * frames.stack as u64);
            ensure(count <= ids, "it has more frames than its observations can hold")?;
            let mut frame = vec![0; frames.frame_bytes];
            for _ in 0..count {
                input.read_exact(&mut frame)?;
                frames.add_frame(&frame);
            }
            let mut least = 0;
            for place in (0..frames.stack).cycle().take(ids as usize) {
                let id = number(input)?;
                ensure((least..count).contains(&id), "an observation refers to no frame")?;
                least = if place == 0 { id } else { least };
                frames.ids.push_back(id);
            }
        }
        while lane.records.len() > self.lane_capacity {
            lane.pop(self.action_width);
        }
        Ok(lane)
    }
}

fn ensure(holds: bool, otherwise: &str) -> io::Result<()> {
    if holds { Ok(()) } else { Err(io::Error::other(otherwise)) }
}

fn bytes<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes).map(|()| bytes)
}

fn number(input: &mut impl Read) -> io::Result<u64> {
    bytes(input).map(u64::from_le_bytes)
}
