//! Builds the graph of a recording, one operation after the other.

use std::collections::HashMap;
use std::ops::Range;

use burn::backend::ir::{FloatOperationIr, NumericOperationIr, OperationIr, TensorIr};
use burn::tensor::{DType, TensorId};
use stoke_kernels::Reduction;

use super::operation::Operation;
use super::{Effect, Trace, Version};
use crate::graph::{Graph, Op, Value, len};
use crate::status::Refusal;

/// A trace in primitives. Its sources are the slots and their versions, the scalars and tensors of the call's data, the inputs and
/// the draws.
#[derive(Debug)]
pub(crate) struct Translation {
    pub(crate) graph: Graph,
    /// What each source reads.
    pub(crate) feeds: Vec<Feed>,
    /// The sources that are slots or their versions.
    pub(crate) weights: Vec<Value>,
    /// The sources that are inputs.
    pub(crate) inputs: Range<usize>,
    pub(crate) outputs: Vec<Value>,
    pub(crate) effects: Vec<Effect<Value>>,
}

/// Where a source gets its values.
#[derive(Clone, Debug)]
pub(crate) enum Feed {
    Slot(Version),
    /// A run of the call's numbers.
    Numbers(Range<usize>),
    /// An input, or after those a draw.
    Given(usize),
    /// A value that an earlier stage has kept.
    Kept(usize),
}

/// What becomes of a call's data.
#[derive(Clone, Copy)]
pub(crate) enum Numbers<'a> {
    Sources,
    /// Constants, with these values.
    Fixed(&'a [f32]),
}

impl Translation {
    pub(crate) fn of(trace: &Trace, numbers: Numbers) -> Result<Self, Refusal> {
        let mut it = Translator {
            graph: Graph::default(),
            values: HashMap::new(),
            scalars: Vec::new(),
            numbers,
            feeds: Vec::new(),
            numbers_read: 0,
            given: 0,
        };
        let (weights, inputs) = trace.sources.split_at(trace.sources.len() - trace.inputs);
        let slots =
            (0..weights.len() - trace.versions.len()).map(|slot| Version { slot, after: 0 });
        let versions = slots.chain(trace.versions.iter().copied());
        let weight = |(tensor, version): (&TensorIr, _)| {
            let value = it.source(Feed::Slot(version), &tensor.shape);
            it.values.insert(tensor.id, value);
            value
        };
        let weights = weights.iter().zip(versions).map(weight).collect();
        for scalar in &trace.scalars {
            let value = match scalar {
                Some(setting) => it.graph.filled(setting.elem(), &[1]),
                None => it.datum(&[1]),
            };
            it.scalars.push(value);
        }
        for (number, shape, dtype) in &trace.tensors {
            check(*dtype, shape)?;
            let value = it.datum(shape);
            it.define(id(*number), *dtype, value);
        }
        for input in inputs {
            let value = it.next_given(&input.shape);
            it.values.insert(input.id, value);
        }
        let inputs = it.feeds.len() - inputs.len()..it.feeds.len();
        trace.operations.iter().try_for_each(|operation| it.translate(operation))?;

        let value = |number: usize| it.values[&id(number)];
        let outputs = trace.outputs.iter().map(|&output| value(output)).collect();
        let effects = trace.effects.iter().map(|effect| effect.clone().map(value)).collect();
        Ok(Self { graph: it.graph, feeds: it.feeds, weights, inputs, outputs, effects })
    }
}

fn id(number: usize) -> TensorId {
    TensorId::new(number as u64)
}

struct Translator<'a> {
    graph: Graph,
    values: HashMap<TensorId, Value>,
    scalars: Vec<Value>,
    /// The numbers that are left, if they are fixed.
    numbers: Numbers<'a>,
    feeds: Vec<Feed>,
    /// How many numbers are sources so far, and how many inputs and draws.
    numbers_read: usize,
    given: usize,
}

impl Translator<'_> {
    fn source(&mut self, feed: Feed, shape: &[usize]) -> Value {
        self.feeds.push(feed);
        self.graph.add(Op::Source(self.feeds.len() - 1), &[], shape)
    }

    /// The next input or draw.
    fn next_given(&mut self, shape: &[usize]) -> Value {
        self.given += 1;
        self.source(Feed::Given(self.given - 1), shape)
    }

    /// The next scalar or tensor of the call's data.
    fn datum(&mut self, shape: &[usize]) -> Value {
        let Numbers::Fixed(numbers) = self.numbers else {
            let first = self.numbers_read;
            self.numbers_read += len(shape);
            return self.source(Feed::Numbers(first..self.numbers_read), shape);
        };
        let (own, rest) = numbers.split_at(len(shape));
        self.numbers = Numbers::Fixed(rest);
        self.graph.constant(own, shape)
    }

    fn define(&mut self, id: TensorId, dtype: DType, mut value: Value) {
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
    }

    fn translate(&mut self, operation: &OperationIr) -> Result<(), Refusal> {
        let outputs: Vec<_> = operation.outputs().collect();
        if outputs.iter().all(|out| self.values.contains_key(&out.id)) {
            return Ok(());
        }
        outputs.iter().try_for_each(|out| check(out.dtype, &out.shape))?;
        let shape = &outputs[0].shape;
        let results = match operation {
            OperationIr::Float(_, FloatOperationIr::Random(_)) => vec![self.next_given(shape)],
            OperationIr::NumericInt(_, NumericOperationIr::IntRandom(_)) => {
                let drawn = self.next_given(shape);
                vec![self.graph.add(Op::Exact, &[drawn], shape)]
            }
            _ => {
                let Self { graph, values, scalars, .. } = self;
                let results = Operation { graph, values, scalars, shape }.results(operation);
                results.ok_or_else(|| Refusal::Unsupported(name(operation)))?
            }
        };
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
