//! A kernel with its backward pass.

use std::fmt::Debug;

use crate::Array;

/// The most inputs of an [`Op`].
pub const MAX_INPUTS: usize = 9;

/// A differentiable operation on arrays.
pub trait Op: Debug + Send + Sync {
    /// Returns the output, and pushes what the backward pass needs besides the inputs to `saved`.
    fn forward(&self, inputs: &[Array], saved: &mut Vec<Array>) -> Array;

    /// The output, where there will be no backward pass.
    fn evaluate(&self, inputs: &[Array]) -> Array {
        self.forward(inputs, &mut Vec::new())
    }

    /// Given the output's gradient, gives `sink` that of each input which it wants.
    fn backward(&self, inputs: &[Array], saved: &[Array], grad: Array, sink: &mut dyn Sink);
}

/// Takes the gradients of an operation's inputs.
pub trait Sink {
    /// Whether this input needs a gradient.
    fn wants(&self, input: usize) -> bool;

    /// Files the gradient of an input. One that is not wanted is dropped.
    fn give(&mut self, input: usize, grad: Array);
}
