//! Adding products of matrices, which are the last two axes of their arrays.

use std::ops::Range;

use super::{Graph, Node, Op, Product, Value};

impl Graph {
    pub(crate) fn transpose(&mut self, matrix: Value) -> Value {
        self.permute(matrix, &transposition(self[matrix].shape.len()))
    }

    pub(crate) fn product(&mut self, left: Value, right: Value) -> Value {
        match self[left].op == Op::Permute(transposition(self[left].shape.len())) {
            true => self.transposed_product(self[left].args[0], right),
            false => self.bare_product([left, right], false),
        }
    }

    /// The transpose of `left`, times `right`.
    pub(crate) fn transposed_product(&mut self, left: Value, right: Value) -> Value {
        self.bare_product([left, right], true)
    }

    /// Some columns of `value`, computed without the others, if it is a matrix times a transpose.
    pub(crate) fn columns_of_product(
        &mut self,
        value: Value,
        columns: Range<usize>,
    ) -> Option<Value> {
        let Node { op, args, .. } = &self[value];
        let &[left, right] = &args[..] else { return None };
        if *op != Op::Product(Product::default()) || self[right].op != Op::Permute(transposition(2))
        {
            return None;
        }
        let rows = self.slice(self[right].args[0], 0, columns);
        let right = self.transpose(rows);
        Some(self.product(left, right))
    }

    fn bare_product(&mut self, args @ [left, right]: [Value; 2], transposes_left: bool) -> Value {
        let mut shape = self.shape(right);
        let rows = shape.len() - 2;
        shape[rows] = self[left].shape[rows + usize::from(transposes_left)];
        self.add(Op::Product(Product { transposes_left, ..Product::default() }), &args, &shape)
    }
}

fn transposition(rank: usize) -> Vec<usize> {
    (0..rank - 2).chain([rank - 1, rank - 2]).collect()
}
