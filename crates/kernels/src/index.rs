//! Picking elements by index along the middle axis of `[outer, len, inner]`, and its reverse.

use crate::isa::{Isa, vectorize};
use crate::parallel::blocks;
use crate::simd::{MAX_LANES, V, map};

/// The slices of a table that are read side by side when they share their indices.
const BAND: usize = 32;

/// The shapes of a table `[outer, len, inner]`, of what is picked from it, `[outer, picks, inner]`, and
/// of the indices, which are whole numbers.
///
/// Indices that are broadcast are not repeated in memory. They are lists of the shape `[picks, runs]`, which
/// serve the first axis in turn, and start over after the last.
#[derive(Clone, Copy, Debug)]
pub struct Indexing {
    /// The length of the table's middle axis.
    pub len: usize,
    /// The length of the result's.
    pub picks: usize,
    /// The length of the last axis.
    pub inner: usize,
    /// How many neighbours along the first axis share a list of indices.
    pub repeats: usize,
    /// The number of equal parts of the last axis that have an index of their own.
    pub runs: usize,
}

/// What a scatter makes of the picks that have the same index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    /// The sum, or 0 if there is none.
    Sum,
    /// The last, or 0 if there is none.
    Last,
    /// The product, or 1 if there is none.
    Product,
    /// The largest, NaN if one is, or minus infinity if there is none.
    Max,
}

impl Indexing {
    /// Writes the picks. `None` means that an index is out of range.
    pub fn gather(self, out: &mut [f32], table: &[f32], indices: &[f32]) -> Option<()> {
        self.check(indices)?;
        self.each_run(out.len(), indices, |pick, entry, len| match len {
            1 => out[pick] = table[entry],
            _ => out[pick..][..len].copy_from_slice(&table[entry..][..len]),
        });
        Some(())
    }

    /// Writes the table that combines the picks at each index. `None` means that an index is out of range.
    pub fn scatter(
        self,
        combine: Combine,
        table: &mut [f32],
        picks: &[f32],
        indices: &[f32],
    ) -> Option<()> {
        self.check(indices)?;
        let has_one_each = self.picks == 1 && indices.len() == picks.len();
        let larger = |old: f32, new: f32| if new > old || new.is_nan() { new } else { old };
        match combine {
            Combine::Sum if has_one_each && self.inner >= MAX_LANES => {
                self.scatter_one_each(table, picks, indices);
            }
            Combine::Sum => self.fold(table, picks, indices, 0.0, |old, new| old + new),
            Combine::Last => self.fold(table, picks, indices, 0.0, |_, new| new),
            Combine::Product => self.fold(table, picks, indices, 1.0, |old, new| old * new),
            Combine::Max => self.fold(table, picks, indices, f32::NEG_INFINITY, larger),
        }
        Some(())
    }

    fn check(self, indices: &[f32]) -> Option<()> {
        let is_valid = |index: &f32| (*index >= 0.0) & (*index < self.len as f32);
        vectorize!(Isa::current(), |_simd| {
            indices.iter().fold(true, |all, index| all & is_valid(index)).then_some(())
        })
    }

    fn fold(
        self,
        table: &mut [f32],
        picks: &[f32],
        indices: &[f32],
        start: f32,
        combine: impl Fn(f32, f32) -> f32,
    ) {
        table.fill(start);
        self.each_run(picks.len(), indices, |pick, entry, len| match len {
            1 => table[entry] = combine(table[entry], picks[pick]),
            _ => {
                for (old, &new) in table[entry..][..len].iter_mut().zip(&picks[pick..]) {
                    *old = combine(*old, new);
                }
            }
        });
    }

    /// One pick for each column, as from a maximum. Each row takes those whose index is its own.
    fn scatter_one_each(self, table: &mut [f32], picks: &[f32], indices: &[f32]) {
        let (len, inner) = (self.len, self.inner);
        vectorize!(Isa::current(), |simd| {
            let sources = picks.chunks_exact(inner).zip(indices.chunks_exact(inner));
            for (rows, (picks, indices)) in table.chunks_exact_mut(len * inner).zip(sources) {
                for (number, row) in rows.chunks_exact_mut(inner).enumerate() {
                    let [number, zero] = [V::splat(simd, number as f32), V::splat(simd, 0.0)];
                    map(
                        simd,
                        [row],
                        [picks, indices],
                        #[inline(always)]
                        |[_], [pick, index]| [index.if_equal(number, pick, zero)],
                    );
                }
            }
        });
    }

    /// Calls `run` with the start among the picks, the start in the table and the length of each run of
    /// elements that are neighbours in both.
    #[inline(always)]
    fn each_run(self, count: usize, indices: &[f32], mut run: impl FnMut(usize, usize, usize)) {
        let Self { len, picks, inner, repeats, runs } = self;
        let entry = |outer: usize, index: f32| (outer * len + index as u32 as usize) * inner;
        // One pick from each row, as of an action's log-probability.
        if (picks, inner, indices.len()) == (1, 1, count) {
            let rows = indices.iter().enumerate();
            return rows.for_each(|(outer, &index)| run(outer, entry(outer, index), 1));
        }
        let (lists, run_len) = (indices.chunks_exact(picks * runs).cycle(), inner / runs);
        for (sharing, list) in blocks(0..count / (picks * inner), repeats).zip(lists) {
            if runs == 1 && repeats > 1 {
                // Indices that count up, as those of a shifted or padded image do, are one run.
                for band in blocks(sharing, BAND) {
                    let mut pick = 0;
                    for stretch in list.chunk_by(|index, next| index + 1.0 == *next) {
                        for outer in band.clone() {
                            let first = (outer * picks + pick) * inner;
                            run(first, entry(outer, stretch[0]), stretch.len() * inner);
                        }
                        pick += stretch.len();
                    }
                }
                continue;
            }
            for outer in sharing {
                let (mut pick, mut col) = (outer * picks * inner, 0);
                for &index in list {
                    run(pick, entry(outer, index) + col, run_len);
                    pick += run_len;
                    col = if col + run_len == inner { 0 } else { col + run_len };
                }
            }
        }
    }
}
