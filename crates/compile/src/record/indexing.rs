//! Burn's selections and scatters, in primitives.

use burn::tensor::{DType, IndexingUpdateOp};
use stoke_kernels::Combine;
use stoke_kernels::Function::{Add, Mul, Select};

use crate::graph::{Graph, Value, len};

impl Graph {
    /// A list of indices along `axis`, repeated to `shape`.
    pub(super) fn spread_along(&mut self, indices: Value, axis: usize, shape: &[usize]) -> Value {
        let mut lean = vec![1; shape.len()];
        lean[axis] = shape[axis];
        let indices = self.reshape(indices, &lean);
        self.broadcast(indices, shape)
    }

    /// A constant list of indices.
    fn indices(&mut self, indices: impl Iterator<Item = usize>) -> Value {
        let indices: Vec<_> = indices.map(|index| index as f32).collect();
        let indices = self.constant(&indices, &[indices.len()]);
        self.exact(indices)
    }

    /// The parts of `x` along `axis` that have these indices.
    pub(super) fn select(&mut self, x: Value, axis: usize, indices: &[usize]) -> Value {
        let mut shape = self.shape(x);
        if indices.iter().copied().eq(0..indices.len()) {
            return self.slice(x, axis, 0..indices.len());
        }
        shape[axis] = indices.len();
        let indices = self.indices(indices.iter().copied());
        let indices = self.spread_along(indices, axis, &shape);
        self.gather(x, indices, axis)
    }

    /// `x` with `axis` replaced by two that may overlap: `count` windows that start `step` apart, each of `size`
    /// elements that lie `gap` apart.
    pub(super) fn windows(
        &mut self,
        x: Value,
        axis: usize,
        [count, step]: [usize; 2],
        [size, gap]: [usize; 2],
    ) -> Value {
        let indices: Vec<_> =
            (0..count * size).map(|at| at / size * step + at % size * gap).collect();
        let (picks, shape) = (self.select(x, axis, &indices), self.shape(x));
        self.reshape(picks, &[&shape[..axis], &[count, size], &shape[axis + 1..]].concat())
    }

    /// The operands of `gather_nd` as those of a gather along the first axis of a matrix. The last axis of
    /// `coordinates` runs over the first axes of `x`.
    pub(super) fn as_table(&mut self, x: Value, coordinates: Value) -> [Value; 2] {
        let (shape, coordinates) = (self.shape(x), self.rows(coordinates));
        let [count, depth] = [0, 1].map(|axis| self[coordinates].shape[axis]);
        let mut rows = self.filled(0.0, &[count, 1]);
        for axis in 0..depth {
            // Looking a coordinate's offset up also checks its range.
            let stride = len(&shape[axis + 1..depth]);
            let offsets = self.indices((0..shape[axis]).map(|at| at * stride));
            let offsets = self.reshape(offsets, &[shape[axis], 1]);
            let coordinate = self.slice(coordinates, 1, axis..axis + 1);
            let offset = self.gather(offsets, coordinate, 0);
            rows = self.map(Add, &[rows, offset]);
        }
        let [height, width] = [len(&shape[..depth]), len(&shape[depth..])];
        let rows = self.exact_below(rows, height);
        [self.reshape(x, &[height, width]), self.broadcast(rows, &[count, width])]
    }

    /// `x`, updated with the picks at their indices along `axis`.
    pub(super) fn update(
        &mut self,
        update: IndexingUpdateOp,
        dtype: DType,
        [x, picks, indices]: [Value; 3],
        axis: usize,
    ) -> Value {
        let len = self[x].shape[axis];
        match update {
            IndexingUpdateOp::Add if dtype.is_bool() => self.scatter_max([x, picks], indices, axis),
            IndexingUpdateOp::Add if dtype.is_int() => {
                self.exact_sum([x, picks], |graph, terms| graph.scatter_add(terms, indices, axis))
            }
            IndexingUpdateOp::Add => self.scatter_add([x, picks], indices, axis),
            IndexingUpdateOp::Assign => {
                let ones = self.number(1.0, picks);
                let [is_assigned, assigned] = [ones, picks]
                    .map(|picks| self.scatter(Combine::Last, picks, indices, axis, len));
                self.map(Select, &[is_assigned, assigned, x])
            }
            IndexingUpdateOp::Mul => {
                let factors = self.scatter(Combine::Product, picks, indices, axis, len);
                let products = self.map(Mul, &[x, factors]);
                if dtype.is_int() { self.exact(products) } else { products }
            }
            IndexingUpdateOp::Max => self.scatter_max([x, picks], indices, axis),
            IndexingUpdateOp::Min => {
                let negated = [x, picks].map(|value| self.negate(value));
                let largest = self.scatter_max(negated, indices, axis);
                self.negate(largest)
            }
        }
    }

    fn scatter_add(&mut self, [x, picks]: [Value; 2], indices: Value, axis: usize) -> Value {
        let sums = self.scatter(Combine::Sum, picks, indices, axis, self[x].shape[axis]);
        match self.as_number(self.unbroadcast(x)) {
            Some(0.0) => sums,
            _ => self.map(Add, &[x, sums]),
        }
    }

    /// The elements of `x` compete as picks for their own places, so that they share in a tie.
    fn scatter_max(&mut self, [x, picks]: [Value; 2], indices: Value, axis: usize) -> Value {
        let shape = self.shape(x);
        let own = self.indices(0..shape[axis]);
        let own = self.spread_along(own, axis, &shape);
        let [picks, indices] = [[x, picks], [own, indices]].map(|parts| self.concat(&parts, axis));
        self.scatter(Combine::Max, picks, indices, axis, shape[axis])
    }
}
