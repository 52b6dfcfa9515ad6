//! An activation as one operation.

use burn::tensor::Tensor;
use stoke_host::{Array, Buffer, Op, Operands, Sink};
use stoke_kernels::Activation as Kernel;

use crate::Activation;

pub(super) fn activate<const D: usize>(x: &Tensor<D>, activation: Activation) -> Option<Tensor<D>> {
    let kernel = activation.kernel().filter(|kernel| *kernel != Kernel::Identity)?;
    Some(Operands::of(x)?.run(Activate(kernel)))
}

/// Saves its output.
#[derive(Debug)]
struct Activate(Kernel);

impl Op for Activate {
    fn forward(&self, inputs: &[Array], saved: &mut Vec<Array>) -> Array {
        let output = Buffer::fill(inputs[0].dims(), |out| {
            out.copy_from_slice(inputs[0].values());
            self.0.apply(out);
        });
        saved.push(output.clone());
        output
    }

    fn backward(&self, _: &[Array], saved: &[Array], grad: Array, sink: &mut dyn Sink) {
        let input_grad = Buffer::fill(grad.dims(), |out| {
            out.copy_from_slice(grad.values());
            self.0.backward(out, saved[0].values());
        });
        sink.give(0, input_grad);
    }
}
