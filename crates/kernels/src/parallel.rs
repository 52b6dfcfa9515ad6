//! Spreads work over rayon's threads.

use std::cell::Cell;
use std::ops::Range;

use rayon::prelude::*;

use crate::Isa;

/// Elements in one job: about 50 microseconds of work, against the few that waking a thread costs.
pub(crate) const JOB: usize = 1 << 16;

thread_local!(static IS_PART: Cell<bool> = const { Cell::new(false) });

/// The threads that a kernel called from here may use.
pub fn threads() -> usize {
    if IS_PART.get() { 1 } else { rayon::current_num_threads() }
}

/// Runs one part of a job that is cut up already: with `isa`, and on this thread alone.
pub(crate) fn part<R>(isa: Isa, f: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_PART.set(self.0);
        }
    }
    let _restore = Restore(IS_PART.replace(true));
    isa.scope(f)
}

/// Calls `f` on each of `parts` with its number, from rayon's threads. Each call stays on its own thread.
pub fn spread<T: Send>(parts: &mut [T], f: impl Fn(usize, &mut T) + Sync) {
    let isa = Isa::current();
    let parts = parts.par_iter_mut().enumerate().with_max_len(1);
    parts.for_each(|(at, item)| part(isa, || f(at, item)));
}

/// Calls `f` on matching pieces of equally long slices, from several threads if they are long.
pub(crate) fn zip_pieces<const W: usize, const R: usize>(
    writes: [&mut [f32]; W],
    reads: [&[f32]; R],
    f: impl Fn([&mut [f32]; W], [&[f32]; R]) + Sync,
) {
    let len = writes[0].len();
    assert!(writes.iter().all(|s| s.len() == len) && reads.iter().all(|s| s.len() == len));
    if len < 4 * JOB || threads() == 1 {
        return f(writes, reads);
    }
    let mut writes = writes.map(|s| s.chunks_mut(JOB));
    let mut reads = reads.map(|s| s.chunks(JOB));
    let pieces: Vec<_> = (0..len.div_ceil(JOB))
        .map(|_| {
            let writes = writes.each_mut().map(|s| s.next().unwrap_or_default());
            (writes, reads.each_mut().map(|s| s.next().unwrap_or_default()))
        })
        .collect();
    pieces.into_par_iter().for_each(|(writes, reads)| f(writes, reads));
}

#[inline(always)]
pub(crate) fn blocks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..range.end.min(start + size))
}
