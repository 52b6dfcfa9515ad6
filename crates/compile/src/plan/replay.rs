//! Runs a plan. Nothing here allocates.

use smallvec::SmallVec;

use super::arena::Arena;
use super::{Area, Lane, Plan, Span, Stage, Step};

/// The memory that replays of one plan write to.
#[derive(Debug)]
pub(crate) struct Workspace {
    shared: Arena,
    lanes: [Arena; 2],
}

impl Plan {
    pub(crate) fn workspace(&self) -> Workspace {
        let mut shared = Arena::new(self.shared_len);
        for (range, bits) in &self.constants {
            let pairs = shared.values_mut()[range.clone()].iter_mut().zip(bits.iter());
            pairs.for_each(|(value, bits)| *value = f32::from_bits(*bits));
        }
        Workspace { shared, lanes: [(); 2].map(|()| Arena::new(self.lane_len)) }
    }

    /// Returns a function that gives each result by its number. `None` means that an index was out of range
    /// or an integer too large.
    pub(crate) fn replay<'a>(
        &'a self,
        workspace: &'a mut Workspace,
        sources: &'a [&'a [f32]],
    ) -> Option<impl Fn(usize) -> &'a [f32]> {
        let shared = workspace.shared.values_mut();
        let [near, far] = workspace.lanes.each_mut().map(Arena::values_mut);
        for stage in &self.stages {
            match stage {
                Stage::Whole(steps) => run(steps, shared, &[], sources)?,
                Stage::Tiled { lanes: [first, second], is_worth_a_thread: true }
                    if stoke_kernels::threads() > 1 =>
                {
                    let (mut done_near, mut done_far) = (None, None);
                    stoke_kernels::join(
                        || done_near = run(&first.steps, near, shared, sources),
                        || done_far = run(&second.steps, far, shared, sources),
                    );
                    done_near.and(done_far)?;
                    first.deliver(near, shared);
                    second.deliver(far, shared);
                }
                // One arena serves both, so that half as much has to stay in the cache.
                Stage::Tiled { lanes, .. } => lanes.iter().try_for_each(|lane| {
                    run(&lane.steps, near, shared, sources).map(|()| lane.deliver(near, shared))
                })?,
            }
        }
        let shared = workspace.shared.values();
        Some(move |result: usize| match &self.results[result] {
            Span { area: Area::Source(at), .. } => sources[*at],
            Span { range, .. } => &shared[range.clone()],
        })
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

fn run(steps: &[Step], own: &mut [f32], shared: &[f32], sources: &[&[f32]]) -> Option<()> {
    for step in steps {
        let (before, rest) = own.split_at_mut(step.out.start);
        let (out, after) = rest.split_at_mut(step.out.len());
        let mut args = SmallVec::<[&[f32]; 8]>::new();
        for Span { area, range } in &step.args {
            args.push(match *area {
                Area::Source(at) => &sources[at][range.clone()],
                Area::Shared => &shared[range.clone()],
                Area::Own if range.start < step.out.start => &before[range.clone()],
                Area::Own => &after[range.start - step.out.end..][..range.len()],
            });
        }
        step.kernel.run(out, &args)?;
    }
    Some(())
}
