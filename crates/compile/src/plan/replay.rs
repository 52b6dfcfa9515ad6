//! Runs a plan. Its memory is allocated in the first replay.

use std::sync::Mutex;
use std::{iter, mem};

use smallvec::SmallVec;

use super::arena::Arena;
use super::call::Readable;
use super::tiles::{LEAST_WORK, MOST_LANES};
use super::{Area, KernelCall, Outcome, Parts, Plan, Span, Stage};

/// The memory that replays of one plan write to.
#[derive(Debug)]
pub(crate) struct Workspace {
    shared: Arena,
    /// One for each lane.
    kept: Vec<Arena>,
    /// One for each thread that has run lanes.
    threads: Vec<ThreadMemory>,
}

/// A thread's arenas, on cache lines of their own.
#[derive(Debug)]
#[repr(align(128))]
struct ThreadMemory {
    scratch: Arena,
    private: Arena,
    /// Whether this replay has written the private arena.
    is_prepared: bool,
    /// Whether its lanes reached their ends.
    outcome: Option<()>,
}

impl Plan {
    pub(crate) fn workspace(&self) -> Workspace {
        let mut shared = Arena::new(self.shared_len);
        for (range, bits) in &self.constants {
            let pairs = shared.values_mut()[range.clone()].iter_mut().zip(bits.iter());
            pairs.for_each(|(value, bits)| *value = f32::from_bits(*bits));
        }
        Workspace { shared, kept: Vec::new(), threads: Vec::new() }
    }

    /// Returns a function that writes a result, by its number, to a slice of its length. `None` means that an index was out of range
    /// or an integer too large.
    pub(crate) fn replay<'a>(
        &'a self,
        workspace: &'a mut Workspace,
        sources: &'a [&'a [f32]],
    ) -> Option<impl Fn(usize, &mut [f32])> {
        workspace.threads.iter_mut().for_each(|thread| thread.is_prepared = false);
        let readable = Readable { sources, ..Readable::default() };
        for stage in &self.stages {
            match stage {
                Stage::Whole(steps) => self.run_all(steps, &mut workspace.shared, readable)?,
                Stage::Tiled { lanes, joins, work } => {
                    self.run_lanes(lanes, *work, workspace, readable)?;
                    let shared = workspace.shared.values_mut();
                    for (parts, place) in joins {
                        self.join(*parts, &workspace.kept, &mut shared[place.clone()]);
                    }
                }
            }
        }
        let Workspace { shared, kept, .. } = &*workspace;
        Some(move |result: usize, out: &mut [f32]| match &self.results[result] {
            Outcome::Whole(Span { area: Area::Source(at), .. }) => {
                stoke_kernels::copy(out, sources[*at]);
            }
            Outcome::Whole(Span { range, .. }) => {
                stoke_kernels::copy(out, &shared.values()[range.clone()]);
            }
            Outcome::InLanes(parts) => self.join(*parts, kept, out),
        })
    }

    fn join(&self, Parts { start, is_sum }: Parts, kept: &[Arena], out: &mut [f32]) {
        let parts = kept.iter().map(|lane| &lane.values()[start..]);
        if is_sum {
            return stoke_kernels::sum(out, &parts.collect::<SmallVec<[_; MOST_LANES]>>());
        }
        let row = out.len() / self.lanes[self.lanes.len() - 1].end;
        let parts = self.lanes.iter().zip(parts).map(|(rows, part)| &part[..rows.len() * row]);
        stoke_kernels::concat(out, &parts.collect::<SmallVec<[_; MOST_LANES]>>());
    }

    fn run_lanes(
        &self,
        lanes: &[Vec<KernelCall>],
        work: usize,
        Workspace { shared, kept, threads }: &mut Workspace,
        readable: Readable,
    ) -> Option<()> {
        let count = if work < LEAST_WORK { 1 } else { stoke_kernels::threads().min(lanes.len()) };
        kept.resize_with(lanes.len(), || Arena::new(self.kept_len));
        threads.resize_with(threads.len().max(count), || ThreadMemory {
            scratch: Arena::new(self.scratch_len),
            private: Arena::new(self.private_len),
            is_prepared: false,
            outcome: None,
        });
        let (threads, readable) =
            (&mut threads[..count], Readable { shared: shared.values(), ..readable });

        // Each thread begins with a lane of its own, and then takes the next that is left.
        let (first, others) = kept.split_at_mut(count);
        let queue = Mutex::new(lanes[count..].iter().zip(others));
        let next = || (count < lanes.len()).then(|| queue.lock().ok()?.next())?;
        let starts = threads.iter_mut().zip(lanes.iter().zip(first));
        stoke_kernels::spread(starts, work, |(thread, first)| {
            let mut own = iter::once(first).chain(iter::from_fn(next));
            thread.outcome =
                own.try_for_each(|(lane, kept)| self.run_lane(lane, kept, thread, readable));
        });
        threads.iter().try_for_each(|thread| thread.outcome)
    }

    fn run_lane(
        &self,
        lane: &[KernelCall],
        kept: &mut Arena,
        thread: &mut ThreadMemory,
        readable: Readable,
    ) -> Option<()> {
        if !mem::replace(&mut thread.is_prepared, true) {
            self.run_all(&self.private, &mut thread.private, readable)?;
        }
        let (kept, scratch) = (kept.values_mut(), thread.scratch.values_mut());
        let private = thread.private.values();
        lane.iter().try_for_each(|step| {
            let (own, other) =
                if step.is_kept { (&mut *kept, &*scratch) } else { (&mut *scratch, &*kept) };
            step.run(&self.kernels, own, Readable { private, other, ..readable })
        })
    }

    fn run_all(&self, steps: &[KernelCall], own: &mut Arena, readable: Readable) -> Option<()> {
        let own = own.values_mut();
        steps.iter().try_for_each(|step| step.run(&self.kernels, own, readable))
    }
}
