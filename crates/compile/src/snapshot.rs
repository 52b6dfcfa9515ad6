//! A forward pass from slices to slices.

use std::sync::Arc;

use stoke_host::Array;

use crate::plan::Workspace;
use crate::program::{Program, Sources};

/// A compiled forward pass with the weights that it had at one moment, from
/// [`Compiled::snapshot`](crate::Compiled::snapshot).
///
/// It goes from slices to slices and makes no tensor, which is most of the time of a small policy's step.
/// It shares the weights with their modules, so drop it before the optimiser's step, or that copies them.
#[derive(Debug)]
pub struct Snapshot {
    program: Arc<Program>,
    workspace: Workspace,
    weights: Vec<Array>,
    input_lens: Vec<usize>,
}

impl Snapshot {
    /// The last `inputs` of `sources` are the inputs.
    pub(crate) fn new(program: Arc<Program>, mut sources: Vec<Array>, inputs: usize) -> Self {
        let inputs = sources.drain(sources.len() - inputs..);
        let input_lens = inputs.map(|input| input.values().len()).collect();
        Self { workspace: program.plan.workspace(), program, weights: sources, input_lens }
    }

    /// Runs the pass on the elements of each input tensor, in the order of the bundle and row by row, and
    /// shows `read` those of each output. Integers and booleans are floats here. Nothing is allocated.
    ///
    /// `None` means that the inputs are not of the lengths that the snapshot was made for, or that an index
    /// was out of range.
    pub fn run<T>(&mut self, inputs: &[&[f32]], read: impl FnOnce(&[&[f32]]) -> T) -> Option<T> {
        if !inputs.iter().map(|input| input.len()).eq(self.input_lens.iter().copied()) {
            return None;
        }
        let (mut sources, mut outputs) = (Sources::new(), Sources::new());
        sources.extend(self.weights.iter().map(Array::values));
        sources.extend_from_slice(inputs);
        let result = self.program.plan.replay(&mut self.workspace, &sources)?;
        outputs.extend((0..self.program.dtypes.len()).map(result));
        Some(read(&outputs))
    }
}
