//! Picking elements by index along the middle axis of `[outer, len, inner]`, and its reverse.

use crate::isa::{Isa, vectorize};
use crate::simd::{MAX_LANES, V, map};

/// The shapes of a table `[outer, len, inner]`, of what is picked from it, `[outer, picks, inner]`, and
/// of the indices, which are whole numbers.
#[derive(Clone, Copy, Debug)]
pub struct Indexing {
    /// The length of the table's middle axis.
    pub len: usize,
    /// The length of the result's.
    pub picks: usize,
    /// The length of the last axis.
    pub inner: usize,
    /// Whether the indices have the first axis. If not, the same ones serve all along it.
    pub has_outer: bool,
    /// Whether they have the last axis.
    pub has_inner: bool,
}

impl Indexing {
    /// Writes the picks. `None` means that an index is out of range.
    pub fn gather(self, out: &mut [f32], table: &[f32], indices: &[f32]) -> Option<()> {
        self.each_run(out.len(), indices, |pick, entry, len| match len {
            1 => out[pick] = table[entry],
            _ => out[pick..][..len].copy_from_slice(&table[entry..][..len]),
        })
    }

    /// Writes a table of zeros with the picks added to it. `None` means that an index is out of range.
    pub fn scatter(self, table: &mut [f32], picks: &[f32], indices: &[f32]) -> Option<()> {
        if self.picks == 1 && self.has_inner && self.has_outer && self.inner >= MAX_LANES {
            return self.scatter_one_each(table, picks, indices);
        }
        table.fill(0.0);
        self.each_run(picks.len(), indices, |pick, entry, len| match len {
            1 => table[entry] += picks[pick],
            _ => table[entry..][..len].iter_mut().zip(&picks[pick..]).for_each(|(to, x)| *to += x),
        })
    }

    /// One pick for each column, as from a maximum. Each row takes those whose index is its own.
    fn scatter_one_each(self, table: &mut [f32], picks: &[f32], indices: &[f32]) -> Option<()> {
        let (len, inner) = (self.len, self.inner);
        vectorize!(Isa::current(), |simd| {
            let is_valid = |index: &f32| (*index >= 0.0) & (*index < len as f32);
            indices.iter().fold(true, |all, index| all & is_valid(index)).then_some(())?;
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
            Some(())
        })
    }

    /// Calls `run` with the start among the picks, the start in the table and the length of each run of
    /// elements that share an index.
    #[inline(always)]
    fn each_run(
        self,
        count: usize,
        indices: &[f32],
        mut run: impl FnMut(usize, usize, usize),
    ) -> Option<()> {
        let (runs, run_len) = if self.has_inner { (self.inner, 1) } else { (1, self.inner) };
        let (mut pick, mut table, mut at) = (0, 0, 0);
        while pick < count {
            for _ in 0..self.picks {
                for col in 0..runs {
                    let index = indices[at];
                    (0.0..self.len as f32).contains(&index).then_some(())?;
                    run(pick, table + index as u32 as usize * self.inner + col, run_len);
                    (pick, at) = (pick + run_len, at + 1);
                }
            }
            table += self.len * self.inner;
            at = if self.has_outer { at } else { 0 };
        }
        Some(())
    }
}
