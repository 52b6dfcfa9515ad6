//! Compares an update's graph with a trial on a GPU, whose kernels round more and cannot be made to repeat.

use burn::backend::DispatchTensor;
use stoke_backend::AnyTensor;
use stoke_reflect::slots::Fingerprint;
use stoke_reflect::tensors::Slot;

use super::Check;
use super::values::{compare, distance, root_mean_square};
use crate::bundle::without_autodiff;
use crate::gpu::update::{Given, Interpreter};
use crate::program::Scratch;
use crate::status::Refusal;
use crate::trial::Trial;

/// The share of a result's norm by which the two may differ. TF32 keeps three digits.
const TOLERANCE: f64 = 1e-2;

pub(super) fn agree(check: &Check, trial: &Trial, slots: &[Slot]) -> Result<(), Refusal> {
    let &Check { call, inputs, data, numbers, program, .. } = check;
    let device = call.gpu().ok_or(Refusal::Elsewhere)?;
    let mut weights = Vec::new();
    call.scan(&mut Fingerprint::default(), &mut |tensor| weights.push(without_autodiff(tensor)));
    let given = Given::default().tensors(program, inputs, data, numbers, device);
    let (mut scratch, mut interpreter) = (Scratch(weights.clone()), Interpreter::new(&given));
    let outputs = program.execute(&mut interpreter, &mut weights, &data.rates, &mut scratch)?;
    let results: Vec<_> =
        outputs.chain(program.written.iter().map(|&slot| scratch.0[slot].clone())).collect();
    compare(program, trial, slots, |at, eager| {
        let Some((found, eager)) = read(&results[at]).zip(read(eager)) else { return false };
        distance(&found, &eager) <= TOLERANCE * root_mean_square(eager.iter().copied()) + 1e-3
    })
}

fn read(tensor: &DispatchTensor) -> Option<Vec<f32>> {
    Some(AnyTensor::detached(tensor.clone()).to_data().ok()?.iter().collect())
}
