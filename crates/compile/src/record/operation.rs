//! The translation of one of Burn's recorded operations to primitives.

use std::collections::HashMap;

use burn::backend::ir::{
    BinaryOpIr, IntOperationIr, NumericOperationIr, OperationIr, ScalarIr, ScalarOpIr, TensorIr,
    UnaryOpIr,
};
use burn::tensor::TensorId;
use stoke_kernels::{Function, Reduction};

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
        use NumericOperationIr::{MaxDimWithIndices, MinDimWithIndices};
        use OperationIr::*;
        Some(vec![match operation {
            NumericFloat(_, MaxDimWithIndices(op)) | NumericInt(_, MaxDimWithIndices(op)) => {
                let (x, both) = (self.of(&op.tensor), [Reduction::Max, Reduction::ArgMax]);
                return Some(both.map(|reduction| self.graph.reduce(reduction, x, op.dim)).into());
            }
            NumericFloat(_, MinDimWithIndices(op)) | NumericInt(_, MinDimWithIndices(op)) => {
                let x = self.of(&op.tensor);
                return Some(vec![self.graph.min(x, op.dim), self.graph.arg_min(x, op.dim)]);
            }
            BaseFloat(op) | BaseInt(op) | BaseBool(op) => self.base(op)?,
            NumericFloat(_, op) => self.fractional(op).or_else(|| self.numeric(op))?,
            NumericInt(_, op) => self.numeric(op)?,
            Float(_, op) => self.float(op)?,
            Int(IntOperationIr::IntoFloat(op)) => self.of(&op.input),
            Bool(op) => self.boolean(op),
            Activation(op) => self.activation(op)?,
            Module(op) => self.layer(op)?,
            _ => return None,
        }])
    }
}
