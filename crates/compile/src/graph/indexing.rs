//! Adding gathers and scatters. Indices that are broadcast stay as few as they were, as far as the kernels allow.

use stoke_kernels::Combine;

use super::{Graph, Op, Value};

impl Graph {
    /// `indices` has the shape of the result.
    pub(crate) fn gather(&mut self, table: Value, indices: Value, axis: usize) -> Value {
        let args = [table, self.lean_indices(indices, axis)];
        self.add(Op::Gather(axis), &args, &self.shape(indices))
    }

    /// `indices` has the shape of `picks`, and the result has the length `len` along `axis`.
    pub(crate) fn scatter(
        &mut self,
        combine: Combine,
        picks: Value,
        indices: Value,
        axis: usize,
        len: usize,
    ) -> Value {
        let (args, mut shape) = ([picks, self.lean_indices(indices, axis)], self.shape(picks));
        shape[axis] = len;
        self.add(Op::Scatter(combine, axis), &args, &shape)
    }

    /// The least broadcast of the indices that the kernels take. Before `axis`, the axes that they have are
    /// neighbours. From `axis` on, they have all up to their last.
    fn lean_indices(&mut self, indices: Value, axis: usize) -> Value {
        let (lean, full) = (self.unbroadcast(indices), self.shape(indices));
        let mut shape = self.shape(lean);
        let (before, after): (Vec<_>, Vec<_>) =
            (0..shape.len()).filter(|&at| shape[at] > 1).partition(|&at| at < axis);
        if let [first, .., last] = before[..] {
            shape[first..last].copy_from_slice(&full[first..last]);
        }
        let last = after.last().copied().unwrap_or(axis);
        shape[axis..=last].copy_from_slice(&full[axis..=last]);
        self.broadcast(lean, &shape)
    }
}
