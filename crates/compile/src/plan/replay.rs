//! Runs a plan. Nothing here allocates, after the first replay.

use std::iter;
use std::sync::Mutex;

use super::arena::Arena;
use super::tiles::{LANE_WORK, LEAST_WORK};
use super::{Area, Lane, Plan, Span, Stage, Step};

/// The memory that replays of one plan write to.
#[derive(Debug)]
pub(crate) struct Workspace {
    shared: Arena,
    /// One for each lane that has run beside others, with whether it reached its end.
    lanes: Vec<(Arena, Option<()>)>,
    /// What lanes leave behind when they give their arena to another before they deliver.
    parcels: Vec<Vec<f32>>,
}

impl Plan {
    pub(crate) fn workspace(&self) -> Workspace {
        let mut shared = Arena::new(self.shared_len);
        for (range, bits) in &self.constants {
            let pairs = shared.values_mut()[range.clone()].iter_mut().zip(bits.iter());
            pairs.for_each(|(value, bits)| *value = f32::from_bits(*bits));
        }
        Workspace { shared, lanes: Vec::new(), parcels: Vec::new() }
    }

    /// Returns a function that gives each result by its number. `None` means that an index was out of range
    /// or an integer too large.
    pub(crate) fn replay<'a>(
        &'a self,
        workspace: &'a mut Workspace,
        sources: &'a [&'a [f32]],
    ) -> Option<impl Fn(usize) -> &'a [f32]> {
        let shared = workspace.shared.values_mut();
        for stage in &self.stages {
            let (lanes, work) = match stage {
                Stage::Whole(steps) => {
                    self.run(steps, shared, &[], sources)?;
                    continue;
                }
                Stage::Tiled { lanes, work } => (lanes, *work),
            };
            // Lanes that run in turn share an arena, so that less has to stay in the cache.
            let abreast =
                if work < LEAST_WORK { 1 } else { stoke_kernels::threads().min(lanes.len()) };
            let arenas = &mut workspace.lanes;
            arenas.resize_with(arenas.len().max(abreast), || (Arena::new(self.lane_len), None));
            if (2..lanes.len()).contains(&abreast) {
                let parcels = &mut workspace.parcels;
                parcels.resize_with(parcels.len().max(lanes.len()), Vec::new);
                self.run_queued(lanes, parcels, &mut arenas[..abreast], shared, sources)?;
                lanes.iter().zip(parcels).for_each(|(lane, parcel)| lane.deliver(parcel, shared));
                continue;
            }
            for wave in lanes.chunks(abreast) {
                let run = |at: usize, (arena, outcome): &mut (Arena, Option<()>)| {
                    *outcome = self.run(&wave[at].steps, arena.values_mut(), shared, sources);
                };
                match &mut arenas[..wave.len()] {
                    [only] => run(0, only),
                    [near, far] if work < 2 * LANE_WORK => {
                        stoke_kernels::join(|| run(0, near), || run(1, far))
                    }
                    all => stoke_kernels::spread(all, run),
                }
                for (lane, (arena, outcome)) in wave.iter().zip(&*arenas) {
                    outcome.map(|()| lane.deliver(arena.values(), shared))?;
                }
            }
        }
        let shared = workspace.shared.values();
        Some(move |result: usize| match &self.results[result] {
            Span { area: Area::Source(at), .. } => sources[*at],
            Span { range, .. } => &shared[range.clone()],
        })
    }

    /// Each thread takes the next lane as soon as it is free, so that none waits for a slower one.
    fn run_queued(
        &self,
        lanes: &[Lane],
        parcels: &mut [Vec<f32>],
        arenas: &mut [(Arena, Option<()>)],
        shared: &[f32],
        sources: &[&[f32]],
    ) -> Option<()> {
        let queue = Mutex::new(lanes.iter().zip(parcels));
        stoke_kernels::spread(arenas, |_, (arena, outcome)| {
            *outcome =
                iter::from_fn(|| queue.lock().ok()?.next()).try_for_each(|(lane, parcel)| {
                    self.run(&lane.steps, arena.values_mut(), shared, sources)?;
                    // What a lane delivers lies at the start of its arena.
                    let ends = lane.deliveries.iter().map(|delivery| delivery.from.end);
                    arena.values()[..ends.max().unwrap_or(0)].clone_into(parcel);
                    Some(())
                });
        });
        arenas.iter().try_for_each(|(_, outcome)| *outcome)
    }

    fn run(
        &self,
        steps: &[Step],
        own: &mut [f32],
        shared: &[f32],
        sources: &[&[f32]],
    ) -> Option<()> {
        for step in steps {
            let (before, rest) = own.split_at_mut(step.out.start);
            let (out, after) = rest.split_at_mut(step.out.len());
            let args = step.args.iter().map(|Span { area, range }| match *area {
                Area::Source(at) => &sources[at][range.clone()],
                Area::Shared => &shared[range.clone()],
                Area::Own if range.start < step.out.start => &before[range.clone()],
                Area::Own => &after[range.start - step.out.end..][..range.len()],
            });
            self.kernels[step.kernel].run(out, args)?;
        }
        Some(())
    }
}

impl Lane {
    fn deliver(&self, own: &[f32], shared: &mut [f32]) {
        for delivery in &self.deliveries {
            let (to, from) = (&mut shared[delivery.to.clone()], &own[delivery.from.clone()]);
            if delivery.adds { stoke_kernels::add(to, from) } else { to.copy_from_slice(from) }
        }
    }
}
