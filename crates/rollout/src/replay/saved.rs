//! A replay buffer as a stream of little-endian numbers.
//!
//! After the header, each env has: its count of transitions; for each of them its reward, its future and its
//! action; and for each leaf of the space the count of frames, the frames, and each observation's frame ids.
//!
//! Version 2 adds to each env how many transitions it has dropped, and the count and the bytes of its action masks.
//! The stream then ends with the greatest priority, which is 0 if there are none, and that of each transition.

use std::io::{self, BufReader, Read, Write};

use super::ReplayBuffer;
use super::lane::{Future, Lane, Record};
use super::priorities::Priorities;
use super::tree::SumTree;
use crate::{Error, Result};

const VERSION: u64 = 2;
const FUTURES: [Future; 3] = [Future::Stored, Future::Cut, Future::None];

impl ReplayBuffer {
    /// How many bytes [`write_to`](Self::write_to) writes.
    pub fn saved_len(&self) -> usize {
        let lane = |lane: &Lane| {
            let leaves = lane.leaves.iter().map(|frames| {
                8 + (frames.next_id - frames.oldest_id()) as usize * frames.frame_bytes
                    + 8 * frames.ids.len()
            });
            24 + lane.records.len() * 5
                + lane.actions.len() * 4
                + leaves.sum::<usize>()
                + lane.masks.bytes.len()
        };
        let priorities = 1 + self.priorities.as_ref().map_or(0, |_| self.len());
        8 + 8 * self.header().len() + self.lanes.iter().map(lane).sum::<usize>() + 4 * priorities
    }

    /// Writes the transitions without a second copy in memory, as for a checkpoint's `lazy_array`.
    ///
    /// # Errors
    ///
    /// If `out` fails.
    pub fn write_to(&self, out: &mut dyn Write) -> io::Result<()> {
        [VERSION]
            .into_iter()
            .chain(self.header())
            .try_for_each(|number| out.write_all(&number.to_le_bytes()))?;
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
            let (first, second) = lane.masks.bytes.as_slices();
            for count in [lane.forgotten, first.len() + second.len()] {
                out.write_all(&(count as u64).to_le_bytes())?;
            }
            out.write_all(first).and_then(|()| out.write_all(second))?;
        }
        let Some(Priorities { tree, greatest, .. }) = &self.priorities else {
            return out.write_all(&0_f32.to_le_bytes());
        };
        let each = self.indices().map(|index| tree.get(self.slot(index)));
        [*greatest].into_iter().chain(each).try_for_each(|it| out.write_all(&it.to_le_bytes()))
    }

    /// Replaces the transitions by those that [`write_to`](Self::write_to) wrote. With a smaller capacity
    /// than then, the latest are kept. If the buffer has priorities and the stream has none, all start equal.
    ///
    /// # Errors
    ///
    /// If they are of other envs, or the stream is damaged. Nothing is changed then.
    pub fn read_from(&mut self, input: impl Read) -> Result<()> {
        (self.lanes, self.priorities) = self
            .read(&mut BufReader::new(input))
            .map_err(|error| Error::Invalid(format!("cannot read the replay buffer: {error}")))?;
        Ok(())
    }

    fn header(&self) -> Vec<u64> {
        let leaves = &self.lanes[0].leaves;
        let sizes = leaves.iter().flat_map(|frames| [frames.stack, frames.frame_bytes]);
        let counts = [self.lanes.len(), self.action_width, leaves.len()].into_iter().chain(sizes);
        counts.map(|count| count as u64).collect()
    }

    fn read(&self, input: &mut impl Read) -> io::Result<(Vec<Lane>, Option<Priorities>)> {
        let version = number(input)?;
        ensure((1..=VERSION).contains(&version), "it is of another version")?;
        for expected in self.header() {
            ensure(number(input)? == expected, "it is of other envs or other spaces")?;
        }
        let mut lanes = self
            .lanes
            .iter()
            .map(|_| self.read_lane(input, version))
            .collect::<io::Result<Vec<_>>>()?;

        let greatest = if version > 1 { f32::from_le_bytes(bytes(input)?) } else { 0.0 };
        let (has_priorities, envs) = (greatest != 0.0, lanes.len());
        let greatest = if has_priorities { greatest } else { 1.0 };
        let mut priorities = self.priorities.as_ref().map(|own| Priorities {
            alpha: own.alpha,
            tree: SumTree::new(self.capacity()),
            greatest,
        });
        for (env, lane) in lanes.iter_mut().enumerate() {
            let mut weights = vec![1.0; lane.records.len()];
            for weight in weights.iter_mut().filter(|_| has_priorities) {
                *weight = f32::from_le_bytes(bytes(input)?);
                ensure(
                    *weight > 0.0 && *weight <= greatest && greatest.is_finite(),
                    "a priority is damaged",
                )?;
            }
            let dropped = lane.records.len().saturating_sub(self.lane_capacity);
            (0..dropped).for_each(|_| lane.pop(self.action_width));
            if let Some(Priorities { tree, .. }) = &mut priorities {
                let slots =
                    (0..lane.records.len()).map(|at| self.slot((lane.forgotten + at) * envs + env));
                tree.set(&mut slots.collect(), weights.into_iter().skip(dropped));
            }
        }
        Ok((lanes, priorities))
    }

    /// Memory grows only with the bytes that are really there, whatever the counts claim.
    fn read_lane(&self, input: &mut impl Read, version: u64) -> io::Result<Lane> {
        let mut lane = Lane::new(&self.observation_space, self.action_space.mask_size());
        let mut observation = 0;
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
                let is_next = frames.stack > 1 || id == frames.ids.len() as u64;
                ensure(is_next, "an observation refers to the frame of another")?;
                least = if place == 0 { id } else { least };
                frames.ids.push_back(id);
            }
        }
        if version > 1 {
            let (forgotten, len) = (number(input)?, number(input)?);
            ensure(
                forgotten < (usize::MAX / 2 / self.lanes.len()) as u64,
                "its count of transitions is damaged",
            )?;
            ensure(
                len <= observations * lane.masks.row_bytes() as u64,
                "it has more masks than observations",
            )?;
            let mut masks = vec![0; len as usize];
            input.read_exact(&mut masks)?;
            (lane.forgotten, lane.masks.bytes) = (forgotten as usize, masks.into());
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
