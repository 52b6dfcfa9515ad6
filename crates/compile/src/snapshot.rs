//! A forward pass from slices to slices.

use std::sync::Arc;

use stoke_host::Array;

use crate::plan::Workspace;
use crate::program::{Program, Results, Sources};

/// A compiled forward pass with the weights and numbers that it had at one moment, from
/// [`Compiled::snapshot`](crate::Compiled::snapshot).
///
/// It goes from slices to slices and makes no tensor, which is most of the time of a small policy's step.
/// It shares the weights with their modules, so drop it before the optimiser's step, or that copies them.
#[derive(Debug)]
pub struct Snapshot {
    program: Arc<Program>,
    workspace: Workspace,
    weights: Vec<Array>,
    numbers: Vec<f32>,
    input_lens: Vec<usize>,
    outputs: Vec<Vec<f32>>,
}

impl Snapshot {
    /// `tensors` are those of the modules, and then the inputs.
    pub(crate) fn new(program: Arc<Program>, mut tensors: Vec<Array>, numbers: Vec<f32>) -> Self {
        let input_lens = tensors.drain(program.slots..).map(|it| it.values().len()).collect();
        let workspace = program.workspaces().remove(0);
        let outputs = program.output_lens().map(|len| vec![0.0; len]).collect();
        Self { workspace, program, weights: tensors, numbers, input_lens, outputs }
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
        let mut sources = Sources::new();
        self.program.find_sources(&mut sources, &self.weights, &self.numbers, |at| inputs[at], &[]);
        let write = self.program.plans().next()?.replay(&mut self.workspace, &sources)?;
        self.outputs.iter_mut().enumerate().for_each(|(at, output)| write(at, output));
        let mut outputs = Results::new();
        outputs.extend(self.outputs.iter().map(Vec::as_slice));
        Some(read(&outputs))
    }
}
