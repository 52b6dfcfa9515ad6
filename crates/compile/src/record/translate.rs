//! From each of Burn's recorded operations to primitives.

use std::collections::{BTreeMap, HashMap};

use burn::backend::ir::{
    ActivationOperationIr, BaseOperationIr, BinaryOpIr, BoolOperationIr, FloatOperationIr,
    IntOperationIr, NumericOperationIr, OperationIr, ScalarOpIr, TensorIr, UnaryOpIr,
};
use burn::tensor::{DType, IndexingUpdateOp, TensorData, TensorId};
use stoke_backend::random::Mask;
use stoke_kernels::Function::{self, *};
use stoke_kernels::Reduction;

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

/// What one operation is translated with. Its methods return `None` for what has no translation.
pub(super) struct Operation<'a> {
    pub(super) graph: &'a mut Graph,
    values: &'a HashMap<TensorId, Value>,
    /// That of the first result.
    pub(super) shape: &'a [usize],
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
            context.any(operation).ok_or_else(|| Refusal::Unsupported(name(operation)))?;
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

impl Operation<'_> {
    pub(super) fn of(&self, tensor: &TensorIr) -> Value {
        self.values[&tensor.id]
    }

    fn unary(&mut self, function: Function, op: &UnaryOpIr) -> Value {
        self.graph.map(function, &[self.of(&op.input)])
    }

    fn pair(&self, op: &BinaryOpIr) -> [Value; 2] {
        [self.of(&op.lhs), self.of(&op.rhs)]
    }

    fn scalar_pair(&mut self, op: &ScalarOpIr) -> [Value; 2] {
        [self.of(&op.lhs), self.graph.number(op.rhs.elem(), self.of(&op.lhs))]
    }

    fn binary(&mut self, function: Function, op: &BinaryOpIr) -> Value {
        self.graph.map(function, &self.pair(op))
    }

    fn scalar(&mut self, function: Function, op: &ScalarOpIr) -> Value {
        self.graph.map_with(function, self.of(&op.lhs), op.rhs.elem())
    }

    fn swapped(&mut self, function: Function, [a, b]: [Value; 2]) -> Value {
        self.graph.map(function, &[b, a])
    }

    fn flat(&mut self, tensor: &TensorIr) -> Value {
        self.graph.flatten(self.of(tensor))
    }

    fn any(&mut self, operation: &OperationIr) -> Option<Vec<Value>> {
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

    fn base(&mut self, operation: &BaseOperationIr) -> Option<Value> {
        use BaseOperationIr as Base;
        let shape = self.shape;
        // Burn lets indices cover only a corner of a tensor, which the kernels do not.
        let covers = |indices: &TensorIr, table: &TensorIr, along: usize| {
            (0..shape.len()).all(|axis| axis == along || indices.shape[axis] == table.shape[axis])
        };
        Some(match operation {
            Base::Reshape(op) => self.of(&op.input),
            Base::Cast(op) => self.of(&op.input),
            Base::Expand(op) => self.graph.broadcast(self.of(&op.input), shape),
            Base::RepeatDim(op) => self.graph.repeat(self.of(&op.tensor), op.dim, op.times),
            Base::Permute(op) => self.graph.permute(self.of(&op.input), &op.axes),
            Base::SwapDims(op) => {
                let mut axes: Vec<_> = (0..shape.len()).collect();
                axes.swap(op.dim1, op.dim2);
                self.graph.permute(self.of(&op.input), &axes)
            }
            // The mark that `stop_gradient` leaves.
            Base::Flip(op) if op.axes.is_empty() => self.graph.stop_gradient(self.of(&op.input)),
            Base::Flip(op) => self.graph.flip(self.of(&op.input), &op.axes),
            Base::Slice(op) => self.graph.slices(self.of(&op.tensor), &op.ranges, shape),
            Base::SliceAssign(op) => {
                self.graph.slice_assign(self.of(&op.tensor), &op.ranges, self.of(&op.value))
            }
            Base::Cat(op) => {
                let parts: Vec<_> = op.tensors.iter().map(|part| self.of(part)).collect();
                self.graph.concat(&parts, op.dim)
            }
            Base::Gather(op) if covers(&op.indices, &op.tensor, op.dim) => {
                self.graph.gather(self.of(&op.tensor), self.of(&op.indices), op.dim)
            }
            Base::Select(op) => {
                let indices = self.graph.spread_along(self.of(&op.indices), op.dim, shape);
                self.graph.gather(self.of(&op.tensor), indices, op.dim)
            }
            Base::Scatter(op)
                if op.update == IndexingUpdateOp::Add
                    && !op.out.dtype.is_bool()
                    && op.value.shape == op.indices.shape
                    && covers(&op.indices, &op.tensor, op.dim) =>
            {
                let [x, picks, indices] =
                    [&op.tensor, &op.value, &op.indices].map(|it| self.of(it));
                self.graph.scatter_add(x, picks, indices, op.dim)
            }
            Base::SelectAssign(op)
                if op.update == IndexingUpdateOp::Add && !op.out.dtype.is_bool() =>
            {
                let indices =
                    self.graph.spread_along(self.of(&op.indices), op.dim, &op.value.shape);
                self.graph.scatter_add(self.of(&op.tensor), self.of(&op.value), indices, op.dim)
            }
            Base::MaskWhere(op) => {
                self.graph.map(Select, &[&op.mask, &op.value, &op.tensor].map(|it| self.of(it)))
            }
            Base::MaskFill(op) => {
                let fill = self.graph.filled(op.value.elem(), shape);
                self.graph.map(Select, &[self.of(&op.mask), fill, self.of(&op.tensor)])
            }
            Base::Equal(op) => self.binary(Equal, op),
            Base::EqualElem(op) => self.scalar(Equal, op),
            Base::NotEqual(op) => self.graph.differs(self.of(&op.lhs), self.of(&op.rhs)),
            Base::NotEqualElem(op) => {
                let [a, b] = self.scalar_pair(op);
                self.graph.differs(a, b)
            }
            Base::Empty(_) | Base::Zeros(_) => self.graph.filled(0.0, shape),
            Base::Ones(_) => self.graph.filled(1.0, shape),
            Base::AnyDim(op) => self.graph.any(self.of(&op.input), op.axis),
            Base::AllDim(op) => self.graph.all(self.of(&op.input), op.axis),
            Base::Any(op) | Base::All(op) => {
                let (x, is_any) = (self.flat(&op.input), matches!(operation, Base::Any(_)));
                if is_any { self.graph.any(x, 0) } else { self.graph.all(x, 0) }
            }
            _ => return None,
        })
    }

    /// The operations that mean something else for integers.
    fn fractional(&mut self, operation: &NumericOperationIr) -> Option<Value> {
        use NumericOperationIr as Numeric;
        Some(match operation {
            Numeric::Div(op) => self.graph.divide(self.of(&op.lhs), self.of(&op.rhs)),
            Numeric::DivScalar(op) => self.scalar(Div, op),
            Numeric::PowiScalar(op) => self.scalar(Pow, op),
            Numeric::MeanDim(op) => self.graph.mean(self.of(&op.input), op.axis),
            Numeric::Mean(op) => {
                let x = self.flat(&op.input);
                self.graph.mean(x, 0)
            }
            _ => return None,
        })
    }

    fn numeric(&mut self, operation: &NumericOperationIr) -> Option<Value> {
        use NumericOperationIr as Numeric;
        use Reduction::{ArgMax, Max, Sum};
        Some(match operation {
            Numeric::Add(op) => self.binary(Add, op),
            Numeric::Sub(op) => self.binary(Sub, op),
            Numeric::Mul(op) => self.binary(Mul, op),
            Numeric::Lower(op) => self.binary(Less, op),
            Numeric::LowerEqual(op) => self.binary(LessOrEqual, op),
            Numeric::Greater(op) => self.swapped(Less, self.pair(op)),
            Numeric::GreaterEqual(op) => self.swapped(LessOrEqual, self.pair(op)),
            Numeric::AddScalar(op) => self.scalar(Add, op),
            Numeric::SubScalar(op) => self.scalar(Sub, op),
            Numeric::MulScalar(op) => self.scalar(Mul, op),
            Numeric::LowerElem(op) => self.scalar(Less, op),
            Numeric::LowerEqualElem(op) => self.scalar(LessOrEqual, op),
            Numeric::GreaterElem(op) | Numeric::GreaterEqualElem(op) => {
                let (pair, is_strict) =
                    (self.scalar_pair(op), matches!(operation, Numeric::GreaterElem(_)));
                self.swapped(if is_strict { Less } else { LessOrEqual }, pair)
            }
            Numeric::Pad(op) => self.pad(op),
            Numeric::Abs(op) => self.unary(Abs, op),
            Numeric::Sign(op) => self.unary(Sign, op),
            Numeric::Neg(op) => self.graph.negate(self.of(&op.input)),
            Numeric::Full(op) => self.graph.filled(op.value.elem(), self.shape),
            Numeric::ClampMin(op) => self.graph.at_least(self.of(&op.lhs), op.rhs.elem()),
            Numeric::ClampMax(op) => self.graph.at_most(self.of(&op.lhs), op.rhs.elem()),
            Numeric::Clamp(op) => {
                let capped = self.graph.at_most(self.of(&op.tensor), op.max.elem());
                self.graph.at_least(capped, op.min.elem())
            }
            Numeric::SumDim(op) => self.graph.reduce(Sum, self.of(&op.input), op.axis),
            Numeric::SumDims(op) => self.graph.sum_to(self.of(&op.input), self.shape),
            Numeric::MaxDim(op) => self.graph.reduce(Max, self.of(&op.input), op.axis),
            Numeric::ArgMax(op) => self.graph.reduce(ArgMax, self.of(&op.input), op.axis),
            Numeric::MinDim(op) => self.graph.min(self.of(&op.input), op.axis),
            Numeric::ArgMin(op) => self.graph.arg_min(self.of(&op.input), op.axis),
            Numeric::Sum(op) | Numeric::Max(op) | Numeric::Min(op) => {
                let x = self.flat(&op.input);
                match operation {
                    Numeric::Sum(_) => self.graph.reduce(Sum, x, 0),
                    Numeric::Max(_) => self.graph.reduce(Max, x, 0),
                    _ => self.graph.min(x, 0),
                }
            }
            _ => return None,
        })
    }

    fn float(&mut self, operation: &FloatOperationIr) -> Option<Value> {
        use FloatOperationIr as Float;
        Some(match operation {
            Float::Exp(op) => self.unary(Exp, op),
            Float::Log(op) => self.unary(Ln, op),
            Float::Log1p(op) => self.unary(Ln1p, op),
            Float::Erf(op) => self.unary(Erf, op),
            Float::Sqrt(op) => self.unary(Sqrt, op),
            Float::Sin(op) => self.unary(Sin, op),
            Float::Cos(op) => self.unary(Cos, op),
            Float::Tanh(op) => self.unary(Tanh, op),
            Float::Round(op) => self.unary(Round, op),
            Float::Floor(op) => self.unary(Floor, op),
            Float::Trunc(op) => self.unary(Trunc, op),
            Float::Powf(op) => self.binary(Pow, op),
            Float::PowfScalar(op) => self.scalar(Pow, op),
            Float::Ceil(op) => {
                let negated = self.graph.negate(self.of(&op.input));
                let floor = self.graph.map(Floor, &[negated]);
                self.graph.negate(floor)
            }
            Float::Recip(op) => {
                let one = self.graph.filled(1.0, self.shape);
                self.graph.map(Div, &[one, self.of(&op.input)])
            }
            Float::IntoInt(op) => self.graph.map(Trunc, &[self.of(&op.input)]),
            Float::Matmul(op) => self.graph.matmul(self.of(&op.lhs), self.of(&op.rhs), self.shape),
            _ => return None,
        })
    }

    fn boolean(&mut self, operation: &BoolOperationIr) -> Value {
        match operation {
            BoolOperationIr::IntoFloat(op) | BoolOperationIr::IntoInt(op) => self.of(&op.input),
            BoolOperationIr::Not(op) => self.graph.not(self.of(&op.input)),
            BoolOperationIr::And(op) => self.binary(Mul, op),
            BoolOperationIr::Xor(op) => self.graph.differs(self.of(&op.lhs), self.of(&op.rhs)),
            BoolOperationIr::Or(op) => {
                let [a, b] = self.pair(op);
                self.graph.map(Select, &[a, a, b])
            }
        }
    }

    fn activation(&mut self, operation: &ActivationOperationIr) -> Option<Value> {
        use ActivationOperationIr as Activation;
        Some(match operation {
            Activation::Relu(op) => self.unary(Relu, op),
            Activation::Sigmoid(op) => self.unary(Sigmoid, op),
            Activation::Gelu(op) => self.graph.gelu(self.of(&op.input)),
            Activation::LogSigmoid(op) => self.graph.log_sigmoid(self.of(&op.input)),
            Activation::Softmax(op) => self.graph.softmax(self.of(&op.input), op.axis),
            Activation::LogSoftmax(op) => self.graph.log_softmax(self.of(&op.input), op.axis),
            Activation::PRelu(op) => self.graph.leaky(self.of(&op.lhs), self.of(&op.rhs)),
            Activation::LeakyRelu(op) => {
                let [x, slope] = self.scalar_pair(op);
                self.graph.leaky(x, slope)
            }
            _ => return None,
        })
    }
}
