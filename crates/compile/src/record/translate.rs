//! Builds the graph of a recording, one operation after the other.

use std::collections::{BTreeMap, HashMap};

use burn::backend::ir::{FloatOperationIr, OperationIr, TensorIr};
use burn::tensor::{DType, TensorData, TensorId};
use stoke_backend::random::Mask;
use stoke_kernels::Reduction;

use super::operation::Operation;
use crate::graph::{Graph, Op, Value, len};
use crate::status::Refusal;

pub(super) struct Translator<'a> {
    pub(super) graph: Graph,
    values: HashMap<TensorId, Value>,
    /// The tensors that the function made from data on the host.
    constants: &'a BTreeMap<TensorId, TensorData>,
    /// The sources that are defined so far.
    sources: usize,
    pub(super) masks: Vec<Mask>,
}

impl<'a> Translator<'a> {
    pub(super) fn new(constants: &'a BTreeMap<TensorId, TensorData>) -> Self {
        Self {
            graph: Graph::default(),
            values: HashMap::new(),
            constants,
            sources: 0,
            masks: Vec::new(),
        }
    }

    pub(super) fn define_source(&mut self, id: TensorId, shape: &[usize]) -> Value {
        let value = self.graph.add(Op::Source(self.sources), &[], shape);
        self.sources += 1;
        self.values.insert(id, value);
        value
    }

    pub(super) fn value(&mut self, id: TensorId) -> Result<Value, Refusal> {
        if let Some(value) = self.values.get(&id) {
            return Ok(*value);
        }
        let data = self.constants.get(&id).ok_or(Refusal::Unrecordable)?;
        check(data.dtype(), data.shape())?;
        let value = self.graph.constant(&data.iter::<f32>().collect::<Vec<_>>(), data.shape());
        Ok(self.define(id, data.dtype(), value))
    }

    fn define(&mut self, id: TensorId, dtype: DType, mut value: Value) -> Value {
        let can_grow = matches!(
            self.graph[self.graph.base(value)].op,
            Op::Constant(_) | Op::Broadcast | Op::Map(_) | Op::Reduce(Reduction::Sum, _)
        );
        if dtype.is_int() && can_grow {
            // Checked before it is broadcast, so that indices stay as few as they were.
            let (shape, small) = (self.graph.shape(value), self.graph.unbroadcast(value));
            let checked = self.graph.exact(small);
            value = self.graph.broadcast(checked, &shape);
        }
        self.values.insert(id, value);
        value
    }

    pub(super) fn translate(&mut self, operation: &OperationIr) -> Result<(), Refusal> {
        let outputs: Vec<_> = operation.outputs().collect();
        let is_known = |out: &&TensorIr| {
            self.values.contains_key(&out.id) || self.constants.contains_key(&out.id)
        };
        if outputs.iter().all(is_known) {
            return Ok(());
        }
        operation.inputs().try_for_each(|input| self.value(input.id).map(drop))?;
        outputs.iter().try_for_each(|out| check(out.dtype, &out.shape))?;
        if let OperationIr::Float(_, FloatOperationIr::Random(op)) = operation
            && let Some(mask) = Mask::from_mark(&op.out.shape, op.distribution)
        {
            self.masks.push(mask);
            self.define_source(op.out.id, &op.out.shape);
            return Ok(());
        }

        let mut context =
            Operation { graph: &mut self.graph, values: &self.values, shape: &outputs[0].shape };
        let results =
            context.results(operation).ok_or_else(|| Refusal::Unsupported(name(operation)))?;
        for (out, result) in outputs.into_iter().zip(results) {
            let result = self.graph.reshape(result, &out.shape);
            self.define(out.id, out.dtype, result);
        }
        Ok(())
    }
}

fn check(dtype: DType, shape: &[usize]) -> Result<(), Refusal> {
    match dtype {
        _ if len(shape) == 0 => Err(Refusal::Unsupported("an empty tensor".into())),
        DType::F32 | DType::I64 | DType::I32 | DType::Bool(_) => Ok(()),
        _ => Err(Refusal::Unsupported(format!("a tensor of {}", dtype.name()))),
    }
}

/// The innermost variant's name, such as `Conv2d` of `Module(Conv2d(Conv2dOpIr { .. }))`.
fn name(operation: &OperationIr) -> String {
    let text = format!("{operation:?}");
    let variants = text.split('{').next().unwrap_or_default();
    format!("the operation `{}`", variants.rsplit(['(', ' ']).nth(2).unwrap_or(variants))
}
