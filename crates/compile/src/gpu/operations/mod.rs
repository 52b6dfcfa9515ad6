//! A stage's graph as Burn's operations, with one rule for each primitive.
//!
//! As on the CPU, integers are computed as floats. Those that come in as integers stay so while they only move, so
//! that indices of any size are exact.

mod convolution;
mod functions;
mod sort;

use std::collections::HashMap;
use std::ops::Range;

use burn::backend::ops::{BoolTensorOps, FloatTensorOps, IntTensorOps};
use burn::backend::{Dispatch as D, DispatchTensor, TensorMetadata};
use burn::tensor::{
    BoolDType, DType, Device, IndexingUpdateOp, IntDType, Shape, Slice, TensorData,
};
use stoke_kernels::{Combine, Function, Reduction, Scan};

use crate::graph::{EXACT_LIMIT, Graph, Node, Op, Product, Value, Window, len};
use crate::status::Refusal;

#[derive(Debug)]
pub(crate) struct Operations {
    graph: Graph,
    results: Vec<Value>,
    /// How often each node is read.
    uses: Vec<usize>,
    /// The tensors that nodes need from the host: their values, or the indices of a window or a sort. A hardware graph uploads nothing.
    constants: Vec<DispatchTensor>,
    constant_of: HashMap<usize, usize>,
    device: Device,
    ints: IntDType,
    bools: BoolDType,
}

impl Operations {
    pub(crate) fn new(
        graph: &Graph,
        mut results: Vec<Value>,
        device: &Device,
    ) -> Result<Self, Refusal> {
        let graph = graph.rebuild(&mut results, |new, node| match node.op {
            Op::StopGradient => node.args[0],
            Op::Reshape => new.reshape(node.args[0], &node.shape),
            _ => new.add(node.op, &node.args, &node.shape),
        });
        let (ints, bools) = (device.settings().int_dtype, device.settings().bool_dtype);
        let indices = |indices: Vec<i64>| {
            let count = indices.len();
            D::int_from_data(
                TensorData::new(indices, [count]).convert_dtype(ints.into()),
                device.as_dispatch(),
            )
        };
        let (uses, mut constants, mut constant_of) =
            (graph.uses(&results), Vec::new(), HashMap::new());
        for (at, node) in graph.nodes.iter().enumerate().filter(|(at, _)| uses[*at] > 0) {
            constants.push(match &node.op {
                Op::Constant(bits) => {
                    let values: Vec<_> = bits.iter().copied().map(f32::from_bits).collect();
                    D::float_from_data(
                        TensorData::new(values, node.shape.clone()),
                        device.as_dispatch(),
                    )
                }
                Op::View(window) => indices(places(window, &node.shape)),
                Op::Place(window) => {
                    // Each element picks one of the argument's, or the zero that follows them.
                    let small = &graph[node.args[0]].shape;
                    let mut picks = vec![len(small) as i64; len(&node.shape)];
                    (0..)
                        .zip(places(window, small))
                        .for_each(|(from, to)| picks[to as usize] = from);
                    indices(picks)
                }
                &Op::ArgSort { axis, .. } => indices(sort::positions(&node.shape, axis)?),
                Op::Scan(Scan::ArgMax | Scan::DiscountedSum, _) => {
                    return Err(Refusal::Unsupported(
                        "a cumulative maximum, or the gradient of `cumprod`, on a GPU".into(),
                    ));
                }
                Op::Scatter(Combine::Last | Combine::Product | Combine::Max, _) => {
                    return Err(Refusal::Unsupported(
                        "a `scatter` that does not add, on a GPU".into(),
                    ));
                }
                _ => continue,
            });
            constant_of.insert(at, constants.len() - 1);
        }
        Ok(Self {
            graph,
            results,
            uses,
            constants,
            constant_of,
            device: device.clone(),
            ints,
            bools,
        })
    }

    pub(crate) fn constants(&self) -> &[DispatchTensor] {
        &self.constants
    }

    /// The results, as floats. `constants` stand for [its own](Self::constants).
    ///
    /// A GPU cannot give up. So if an integer is too large to be exact, every result is NaN.
    pub(crate) fn run(
        &self,
        source: &dyn Fn(usize) -> DispatchTensor,
        constants: &[DispatchTensor],
    ) -> Vec<DispatchTensor> {
        let (values, uses) = (vec![None; self.uses.len()], self.uses.clone());
        let mut run = Run { operations: self, values, uses, alarm: None };
        for (at, node) in self.graph.nodes.iter().enumerate().filter(|(at, _)| self.uses[*at] > 0) {
            let args = node.args.iter().map(|&arg| run.take(arg)).collect();
            let constant = self.constant_of.get(&at).map(|&at| constants[at].clone());
            run.values[at] = Some(match node.op {
                Op::Source(at) => reshape(source(at), &node.shape),
                _ => run.compute(node, args, constant),
            });
        }
        let result = |&result| {
            let tensor = run.take(result);
            run.floats(tensor)
        };
        let results: Vec<_> = self.results.iter().map(result).collect();
        let Some(alarm) = run.alarm else { return results };
        let poison = |result: DispatchTensor| {
            let alarm = reshape(alarm.clone(), &vec![1; result.shape().len()]);
            D::float_add(result, alarm)
        };
        results.into_iter().map(poison).collect()
    }
}

struct Run<'a> {
    operations: &'a Operations,
    /// A value is let go at its last use, so that Burn can fuse it away or reuse its memory.
    values: Vec<Option<DispatchTensor>>,
    uses: Vec<usize>,
    /// `[1]`: zero, or NaN if an integer was too large.
    alarm: Option<DispatchTensor>,
}

impl Run<'_> {
    fn take(&mut self, Value(at): Value) -> DispatchTensor {
        self.uses[at] -= 1;
        let value =
            if self.uses[at] == 0 { self.values[at].take() } else { self.values[at].clone() };
        value.expect("arguments come first")
    }

    fn floats(&mut self, tensor: DispatchTensor) -> DispatchTensor {
        match tensor.dtype() {
            DType::Bool(_) => D::bool_into_float(tensor, DType::F32.into()),
            dtype if dtype.is_float() => tensor,
            _ => {
                let floats = D::int_into_float(tensor, DType::F32.into());
                self.watch(floats.clone());
                floats
            }
        }
    }

    /// Raises the alarm if one of these whole numbers is too large.
    fn watch(&mut self, whole: DispatchTensor) {
        let largest = D::float_max_dim(D::float_abs(flatten(whole)), 0);
        let is_inexact =
            D::float_greater_equal_elem(largest, EXACT_LIMIT.into(), self.operations.bools);
        let alarm = self.alarm.take().unwrap_or_else(|| self.zeros(&[1]));
        self.alarm = Some(D::float_mask_fill(alarm, is_inexact, f32::NAN.into()));
    }

    fn indices(&self, tensor: DispatchTensor, shape: &[usize]) -> DispatchTensor {
        let is_float = tensor.dtype().is_float();
        let tensor =
            if is_float { D::float_into_int(tensor, self.operations.ints) } else { tensor };
        D::int_expand(tensor, shape.into())
    }

    fn zeros(&self, shape: &[usize]) -> DispatchTensor {
        D::float_zeros(shape.into(), self.operations.device.as_dispatch(), DType::F32.into())
    }

    fn compute(
        &mut self,
        node: &Node,
        mut args: Vec<DispatchTensor>,
        constant: Option<DispatchTensor>,
    ) -> DispatchTensor {
        let (shape, &Operations { ints, bools, .. }) = (&node.shape[..], self.operations);
        let constant = || constant.expect("it was made with the operations");
        let is_int = |tensor: &DispatchTensor| tensor.dtype().is_int() || tensor.dtype().is_uint();
        let indices = matches!(node.op, Op::Gather(_) | Op::Scatter(..)).then(|| args.remove(1));
        match node.op {
            Op::Constant(_) => return constant(),
            Op::Reshape if is_int(&args[0]) => return reshape(args.remove(0), shape),
            Op::Broadcast if is_int(&args[0]) => {
                return D::int_expand(args.remove(0), shape.into());
            }
            Op::Slice { axis, start } if is_int(&args[0]) => {
                return run_of(args.remove(0), axis, start..start + shape[axis]);
            }
            Op::Exact if is_int(&args[0]) => return args.remove(0),
            _ => {}
        }
        let mut args: Vec<_> = args.into_iter().map(|arg| self.floats(arg)).collect();
        match node.op {
            Op::Map(function) => return expand(functions::map(function, args, bools), shape),
            Op::Gated(_) => return functions::map(Function::Mul, args, bools),
            Op::Concat(axis) => return D::float_cat(args, axis),
            _ => {}
        }
        let first = args.remove(0);
        let mut second = || args.pop().expect("it has two arguments");
        let as_floats = |indices| D::int_into_float(indices, DType::F32.into());
        match node.op {
            Op::Reshape => reshape(first, shape),
            Op::Exact => {
                // A float that was only rounded is as exact as it ever was.
                let bound = &self.operations.graph[node.args[node.args.len() - 1]];
                if !matches!(bound.op, Op::Map(Function::Trunc | Function::Floor | Function::Round))
                {
                    self.watch(args.pop().unwrap_or_else(|| first.clone()));
                }
                first
            }
            Op::Broadcast => expand(first, shape),
            Op::Permute(ref axes) => D::float_permute(first, axes),
            Op::Slice { axis, start } => run_of(first, axis, start..start + shape[axis]),
            Op::View(_) => reshape(D::float_select(flatten(first), 0, constant()), shape),
            Op::Place(_) => {
                let with_zero = D::float_cat(vec![flatten(first), self.zeros(&[1])], 0);
                reshape(D::float_select(with_zero, 0, constant()), shape)
            }
            Op::Reduce(Reduction::Sum, axis) => D::float_sum_dim(first, axis),
            Op::Reduce(Reduction::Max, axis) => D::float_max_dim(first, axis),
            Op::Reduce(Reduction::ArgMax, axis) => as_floats(D::float_argmax(first, axis, ints)),
            Op::Scan(Scan::Sum, axis) => D::float_cumsum(first, axis),
            Op::Scan(Scan::Product, axis) => D::float_cumprod(first, axis),
            Op::ArgSort { axis, descending } => {
                sort::argsort(first, axis, descending, as_floats(constant()), bools)
            }
            Op::Product(Product { patches: Some(sliding), transposes_left, .. }) => {
                match transposes_left {
                    false => convolution::forward(first, second(), sliding, shape),
                    true => convolution::weight_gradient(first, second(), sliding, shape),
                }
            }
            Op::Product(Product { transposes_left, .. }) => {
                let last = shape.len() - 1;
                let left =
                    if transposes_left { D::float_swap_dims(first, last - 1, last) } else { first };
                D::float_matmul(left, second())
            }
            Op::Gather(axis) => D::float_gather(
                axis,
                first,
                self.indices(indices.expect("it was set aside"), shape),
            ),
            Op::Scatter(Combine::Sum, axis) => {
                let indices = self.indices(indices.expect("it was set aside"), &first.shape());
                D::float_scatter(axis, self.zeros(shape), indices, first, IndexingUpdateOp::Add)
            }
            Op::Standardize(eps) => functions::standardize(first, f32::from_bits(eps)),
            Op::StandardizeSlope(eps) => {
                functions::standardize_slope(first, second(), f32::from_bits(eps))
            }
            Op::Source(_) | Op::Constant(_) | Op::Map(_) | Op::Gated(_) | Op::Concat(_) => {
                unreachable!("{:?} is dealt with above", node.op)
            }
            Op::StopGradient | Op::Pack { .. } | Op::Scan(..) | Op::Scatter(..) => {
                unreachable!("{:?} was dropped or refused", node.op)
            }
        }
    }
}

/// The flat place of each element of a window of this shape.
fn places(window: &Window, shape: &[usize]) -> Vec<i64> {
    shape.iter().zip(&window.strides).fold(vec![window.offset as i64], |outer, (&len, &stride)| {
        let along = |start: i64| (0..len as i64).map(move |step| start + step * stride as i64);
        outer.into_iter().flat_map(along).collect()
    })
}

fn reshape(tensor: DispatchTensor, shape: &[usize]) -> DispatchTensor {
    match tensor.dtype() {
        _ if tensor.shape()[..] == *shape => tensor,
        DType::Bool(_) => D::bool_reshape(tensor, shape.into()),
        dtype if dtype.is_float() => D::float_reshape(tensor, shape.into()),
        _ => D::int_reshape(tensor, shape.into()),
    }
}

fn flatten(tensor: DispatchTensor) -> DispatchTensor {
    let count = tensor.shape().num_elements();
    reshape(tensor, &[count])
}

fn expand(floats: DispatchTensor, shape: &[usize]) -> DispatchTensor {
    if floats.shape()[..] == *shape { floats } else { D::float_expand(floats, Shape::from(shape)) }
}

/// A run of floats or integers along an axis.
pub(super) fn run_of(tensor: DispatchTensor, axis: usize, run: Range<usize>) -> DispatchTensor {
    let mut slices: Vec<_> = tensor.shape().iter().map(|&len| Slice::from(0..len)).collect();
    slices[axis] = run.into();
    if tensor.dtype().is_float() {
        D::float_slice(tensor, &slices)
    } else {
        D::int_slice(tensor, &slices)
    }
}
