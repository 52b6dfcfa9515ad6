//! The translation of one of Burn's recorded operations to primitives.

use std::collections::HashMap;

use burn::backend::ir::{BinaryOpIr, OperationIr, ScalarIr, ScalarOpIr, TensorIr, UnaryOpIr};
use burn::tensor::TensorId;
use stoke_kernels::Function;

use crate::graph::{Graph, Value};

/// What one operation is translated with. Its methods return `None` for what has no translation.
pub(super) struct Operation<'a> {
    pub(super) graph: &'a mut Graph,
    pub(super) values: &'a HashMap<TensorId, Value>,
    /// The value of each scalar, by the place that stands for it in a trace.
    pub(super) scalars: &'a [Value],
    /// The shape of the first result.
    pub(super) shape: &'a [usize],
}

impl Operation<'_> {
    pub(super) fn of(&self, tensor: &TensorIr) -> Value {
        self.values[&tensor.id]
    }

    /// A scalar operand, as a value of shape `[1]`. It may be a constant or a source, so no scalar is read in any
    /// other way.
    fn number(&mut self, scalar: ScalarIr) -> Value {
        self.scalars[scalar.elem::<u64>() as usize]
    }

    /// A scalar operand, all over `shape`.
    pub(super) fn filled(&mut self, scalar: ScalarIr, shape: &[usize]) -> Value {
        let number = self.number(scalar);
        self.graph.broadcast(number, shape)
    }

    pub(super) fn unary(&mut self, function: Function, op: &UnaryOpIr) -> Value {
        self.graph.map(function, &[self.of(&op.input)])
    }

    pub(super) fn pair(&self, op: &BinaryOpIr) -> [Value; 2] {
        [self.of(&op.lhs), self.of(&op.rhs)]
    }

    pub(super) fn scalar_pair(&mut self, op: &ScalarOpIr) -> [Value; 2] {
        [self.of(&op.lhs), self.filled(op.rhs, &op.lhs.shape)]
    }

    pub(super) fn binary(&mut self, function: Function, op: &BinaryOpIr) -> Value {
        self.graph.map(function, &self.pair(op))
    }

    pub(super) fn scalar(&mut self, function: Function, op: &ScalarOpIr) -> Value {
        let pair = self.scalar_pair(op);
        self.graph.map(function, &pair)
    }

    pub(super) fn swapped(&mut self, function: Function, [a, b]: [Value; 2]) -> Value {
        self.graph.map(function, &[b, a])
    }

    pub(super) fn flat(&mut self, tensor: &TensorIr) -> Value {
        self.graph.flatten(self.of(tensor))
    }

    /// One value for each output of the operation.
    pub(super) fn results(&mut self, operation: &OperationIr) -> Option<Vec<Value>> {
        use OperationIr::*;
        if let NumericFloat(_, op) | NumericInt(_, op) = operation
            && let Some(both) = self.with_indices(op)
        {
            return Some(both.into());
        }
        Some(vec![match operation {
            BaseFloat(op) | BaseInt(op) | BaseBool(op) => self.base(op)?,
            NumericFloat(_, op) => self.fractional(op).or_else(|| self.numeric(op))?,
            NumericInt(_, op) => self.integral(op).or_else(|| self.numeric(op))?,
            Float(_, op) => self.float(op)?,
            Int(op) => self.integer(op)?,
            Bool(op) => self.boolean(op),
            Activation(op) => self.activation(op)?,
            Module(op) => self.layer(op)?,
            _ => return None,
        }])
    }
}
