//! Spreads element-wise work over threads.

use rayon::prelude::*;

/// Elements in one job: about 50 microseconds of work, against the few that waking a thread costs.
pub(crate) const JOB: usize = 1 << 16;

/// Calls `f` on matching pieces of equally long slices, from several threads if they are long.
pub(crate) fn zip_pieces<const W: usize, const R: usize>(
    writes: [&mut [f32]; W],
    reads: [&[f32]; R],
    f: impl Fn([&mut [f32]; W], [&[f32]; R]) + Sync,
) {
    let len = writes[0].len();
    assert!(writes.iter().all(|s| s.len() == len) && reads.iter().all(|s| s.len() == len));
    if len < 4 * JOB || rayon::current_num_threads() == 1 {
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
