//! Operations that move elements, or treat each apart.

use std::ops::Range;

use burn::backend::flex::FlexTensor;
use burn::tensor::Tensor;
use stoke_kernels::Activation as Kernel;

use super::buffer::Buffer;
use super::extension::{Op, Operands, Sink};
use super::{dims, kernel, values};
use crate::fused::Activation;

pub(in crate::fused) fn activate<const D: usize>(
    x: &Tensor<D>,
    activation: Activation,
) -> Option<Tensor<D>> {
    let kernel = kernel(activation).filter(|kernel| *kernel != Kernel::Identity)?;
    Some(Operands::of(&[x])?.run(kernel))
}

pub(in crate::fused) fn columns(
    x: &Tensor<2>,
    range: &Range<usize>,
    bounds: Option<(f32, f32)>,
) -> Option<Tensor<2>> {
    let (low, high) = bounds.unwrap_or((f32::NEG_INFINITY, f32::INFINITY));
    let fits = !range.is_empty() && range.end <= x.dims()[1] && low <= high;
    Some(Operands::of(&[x]).filter(|_| fits)?.run(Columns { range: range.clone(), low, high }))
}

pub(in crate::fused) fn concat(left: &Tensor<2>, right: &Tensor<2>) -> Option<Tensor<2>> {
    Some(Operands::of(&[left, right]).filter(|_| left.dims()[0] == right.dims()[0])?.run(Concat))
}

pub(in crate::fused) fn minimum<const D: usize>(a: &Tensor<D>, b: &Tensor<D>) -> Option<Tensor<D>> {
    Some(Operands::of(&[a, b]).filter(|_| a.dims() == b.dims())?.run(Minimum))
}

/// Saves its output.
impl Op for Kernel {
    fn forward(&self, inputs: &[FlexTensor], saved: &mut Vec<FlexTensor>) -> FlexTensor {
        let output = Buffer::fill(dims(&inputs[0]), |out| {
            out.copy_from_slice(values(&inputs[0]));
            self.apply(out);
        });
        saved.push(output.clone());
        output
    }

    fn backward(&self, _: &[FlexTensor], saved: &[FlexTensor], grad: FlexTensor, sink: &mut Sink) {
        sink.give(0, || {
            Buffer::fill(dims(&grad), |out| {
                out.copy_from_slice(values(&grad));
                Kernel::backward(*self, out, values(&saved[0]));
            })
        });
    }
}

#[derive(Debug)]
struct Columns {
    range: Range<usize>,
    low: f32,
    high: f32,
}

impl Columns {
    /// Calls `f` with the place of each chosen element in the input, and in the output.
    fn each(&self, input: &FlexTensor, mut f: impl FnMut(usize, usize)) {
        for (part, col) in self.range.clone().enumerate() {
            let [rows, width] = [dims(input)[0], dims(input)[1]];
            (0..rows).for_each(|row| f(row * width + col, row * self.range.len() + part));
        }
    }
}

impl Op for Columns {
    fn forward(&self, inputs: &[FlexTensor], _: &mut Vec<FlexTensor>) -> FlexTensor {
        let x = values(&inputs[0]);
        Buffer::fill([dims(&inputs[0])[0], self.range.len()], |out| {
            self.each(&inputs[0], |from, to| out[to] = x[from].clamp(self.low, self.high));
        })
    }

    fn backward(&self, inputs: &[FlexTensor], _: &[FlexTensor], grad: FlexTensor, sink: &mut Sink) {
        let (x, grad) = (values(&inputs[0]), values(&grad));
        sink.give(0, || {
            Buffer::fill(dims(&inputs[0]), |out| {
                out.fill(0.0);
                self.each(&inputs[0], |from, to| {
                    out[from] =
                        if x[from] < self.low || x[from] > self.high { 0.0 } else { grad[to] };
                });
            })
        });
    }
}

/// Takes the left columns, and the right ones.
#[derive(Debug)]
struct Concat;

impl Concat {
    /// Calls `f` with the place of each element of input `at` in it, and in the output.
    fn each(inputs: &[FlexTensor], at: usize, mut f: impl FnMut(usize, usize)) {
        let (rows, widths) = (dims(&inputs[0])[0], [0, 1].map(|at| dims(&inputs[at])[1]));
        for row in 0..rows {
            let (from, to) = (row * widths[at], row * (widths[0] + widths[1]) + at * widths[0]);
            (0..widths[at]).for_each(|col| f(from + col, to + col));
        }
    }
}

impl Op for Concat {
    fn forward(&self, inputs: &[FlexTensor], _: &mut Vec<FlexTensor>) -> FlexTensor {
        let [left, right] = [0, 1].map(|at| dims(&inputs[at]));
        Buffer::fill([left[0], left[1] + right[1]], |out| {
            for (at, x) in inputs.iter().map(values).enumerate() {
                Self::each(inputs, at, |from, to| out[to] = x[from]);
            }
        })
    }

    fn backward(&self, inputs: &[FlexTensor], _: &[FlexTensor], grad: FlexTensor, sink: &mut Sink) {
        let grad = values(&grad);
        for (at, input) in inputs.iter().enumerate() {
            let write = |out: &mut [f32]| Self::each(inputs, at, |from, to| out[from] = grad[to]);
            sink.give(at, || Buffer::fill(dims(input), write));
        }
    }
}

/// The first input wins a tie, and NaN wins always.
#[derive(Debug)]
struct Minimum;

impl Minimum {
    /// Each pair of elements, and the place of the one that wins.
    fn winners(inputs: &[FlexTensor]) -> impl Iterator<Item = ([f32; 2], usize)> {
        let pairs = values(&inputs[0]).iter().zip(values(&inputs[1]));
        pairs.map(|(&a, &b)| ([a, b], usize::from(b < a || b.is_nan())))
    }
}

impl Op for Minimum {
    fn forward(&self, inputs: &[FlexTensor], _: &mut Vec<FlexTensor>) -> FlexTensor {
        Buffer::fill(dims(&inputs[0]), |out| {
            out.iter_mut().zip(Self::winners(inputs)).for_each(|(out, (pair, at))| *out = pair[at]);
        })
    }

    fn backward(&self, inputs: &[FlexTensor], _: &[FlexTensor], grad: FlexTensor, sink: &mut Sink) {
        for at in 0..2 {
            sink.give(at, || {
                Buffer::fill(dims(&grad), |out| {
                    let grads = values(&grad).iter().zip(Self::winners(inputs));
                    for (out, (grad, (_, winner))) in out.iter_mut().zip(grads) {
                        *out = if winner == at { *grad } else { 0.0 };
                    }
                })
            });
        }
    }
}
