//! Operations that treat each element apart.

use std::ops::Range;

use burn::backend::flex::FlexTensor;
use burn::tensor::Tensor;
use stoke_kernels::Activation as Kernel;

use super::buffer::Buffer;
use super::extension::{Op, Sink, run};
use super::{dims, kernel, operand, values};
use crate::fused::Activation;

pub(in crate::fused) fn activate<const D: usize>(
    x: &Tensor<D>,
    activation: Activation,
) -> Option<Tensor<D>> {
    let kernel = kernel(activation).filter(|kernel| *kernel != Kernel::Identity)?;
    Some(run(kernel, vec![operand(x)?]))
}

pub(in crate::fused) fn columns(
    x: &Tensor<2>,
    range: &Range<usize>,
    bounds: Option<(f32, f32)>,
) -> Option<Tensor<2>> {
    let (low, high) = bounds.unwrap_or((f32::NEG_INFINITY, f32::INFINITY));
    let fits = !range.is_empty() && range.end <= x.dims()[1] && low <= high;
    Some(run(Columns { range: range.clone(), low, high }, vec![operand(x).filter(|_| fits)?]))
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
