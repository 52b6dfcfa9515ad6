//! Picking elements by index along the middle axis of `[outer, len, inner]`, and its reverse.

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
        table.fill(0.0);
        self.each_run(picks.len(), indices, |pick, entry, len| match len {
            1 => table[entry] += picks[pick],
            _ => table[entry..][..len].iter_mut().zip(&picks[pick..]).for_each(|(to, x)| *to += x),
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
