//! Holds a plan against a [`Trial`], since a recording can miss what a function does.
//!
//! The gradients are compared by their [`Routes`], which no value can hide. The outputs and buffers are compared by
//! value. How far those may differ is measured: the plan runs again with its sources jittered, which shows what
//! rounding can do to each result.

use burn::backend::{DispatchTensor, TensorMetadata};
use rand::RngExt;
use stoke_backend::random::Draw;
use stoke_backend::with_generator;
use stoke_host::Array;
use stoke_rng::Rng;

use crate::call::Slot;
use crate::program::Program;
use crate::record::{Data, Routes};
use crate::status::Refusal;
use crate::trial::Trial;

/// The relative size of the jitter: about a hundred roundings.
const JITTER: f32 = 1e-5;
/// How often it is tried. Each time turns a near tie the other way with a chance of one half.
const JITTERS: usize = 16;
/// The share of a result's norm by which the two may differ in any case.
const TOLERANCE: f64 = 1e-5;

/// Whether the gradient flows in eager Burn as it was recorded. The routes of `inputs` come last.
pub(crate) fn routes(
    recorded: &[Routes],
    trial: &Trial,
    trained: &[Slot],
    inputs: usize,
) -> Result<(), Refusal> {
    if trial.after.has_changed_a_field {
        return Err(Refusal::ChangesItself);
    }
    let pairs = || recorded.iter().zip(&trial.routes);
    let parameters = || pairs().zip(trained).filter(|(_, slot)| slot.is_trainable);
    if let Some((_, slot)) = parameters().find(|((a, b), _)| a.count != b.count) {
        return Err(Refusal::Gradient(slot.path.clone()));
    }
    // A `detach` of what depends on no parameter is harmless, so an input may have fewer routes.
    let mut all = parameters().map(|(pair, _)| pair).chain(pairs().rev().take(inputs));
    match all.any(|(a, b)| a.count == b.count && a.lengths != b.lengths) {
        true => Err(Refusal::Unseen),
        false => Ok(()),
    }
}

/// Whether the plan gives the outputs and buffers of eager Burn. `tensors` are those of the modules and the inputs.
pub(crate) fn values(
    program: &Program,
    (tensors, numbers, data): (&[Array], &[f32], &Data),
    trial: &Trial,
    trained: &[Slot],
) -> Result<(), Refusal> {
    let after = &trial.after;
    for (slot, (before, now)) in tensors.iter().zip(&after.slots).enumerate() {
        if !program.buffers.contains(&slot) && !is_unchanged(before, now) {
            return Err(Refusal::Buffer(trained[slot].path.clone()));
        }
    }
    let shapes = after.outputs.tensors.iter().map(TensorMetadata::shape);
    if !shapes.eq(program.shapes[..program.dtypes.len()].iter().cloned()) {
        return Err(Refusal::Output(0));
    }
    // Burn's own draws cannot be repeated.
    if !data.draws.iter().all(Draw::is_mask) {
        return Ok(());
    }
    let mut tensors = tensors.to_vec();
    let masks = || tensors.extend(data.draws.iter().map(Draw::on_host));
    with_generator(&mut trial.generator.clone(), masks);
    let Some(mut results) = Results::new(program, tensors, numbers) else { return Ok(()) };

    for (at, output) in after.outputs.tensors.iter().enumerate() {
        results.agree(at, output).then_some(()).ok_or(Refusal::Output(at))?;
    }
    for (at, &slot) in (program.dtypes.len() + program.paths.len()..).zip(&program.buffers) {
        let refusal = || Refusal::Buffer(trained[slot].path.clone());
        results.agree(at, &after.slots[slot]).then_some(()).ok_or_else(refusal)?;
    }
    Ok(())
}

pub(crate) fn is_unchanged(before: &Array, now: &DispatchTensor) -> bool {
    let bits = |array: &Array| array.values().iter().map(|x| x.to_bits()).collect::<Vec<_>>();
    stoke_host::as_floats(now).is_some_and(|now| bits(&now) == bits(before))
}

/// What a plan gives, and what else it could have given but for rounding.
struct Results<'a> {
    program: &'a Program,
    tensors: Vec<Array>,
    numbers: &'a [f32],
    exact: Vec<Vec<f32>>,
    /// These are made only when a result is out of tolerance.
    jittered: Vec<Vec<Vec<f32>>>,
}

impl<'a> Results<'a> {
    /// `None` means that the plan gave up.
    fn new(program: &'a Program, tensors: Vec<Array>, numbers: &'a [f32]) -> Option<Self> {
        let exact = replay(program, &tensors, numbers)?;
        Some(Self { program, tensors, numbers, exact, jittered: Vec::new() })
    }

    /// Whether result number `at` is what eager Burn gave.
    fn agree(&mut self, at: usize, eager: &DispatchTensor) -> bool {
        let Some(eager) = stoke_host::as_floats(eager) else { return false };
        let size = root_mean_square(eager.values().iter().copied());
        let excess = distance(&self.exact[at], eager.values()) - TOLERANCE * size - 1e-6;
        excess <= 0.0 || (0..JITTERS).any(|jitter| excess <= 4.0 * self.noise(jitter, at))
    }

    /// How far one jitter moves result number `at`.
    fn noise(&mut self, jitter: usize, at: usize) -> f64 {
        if jitter == self.jittered.len() {
            let rng = &mut Rng::new(jitter as u64);
            let tensors: Vec<_> = self.tensors.iter().map(|it| jittered(it, rng)).collect();
            let results = replay(self.program, &tensors, self.numbers);
            self.jittered.push(results.unwrap_or_else(|| self.exact.clone()));
        }
        distance(&self.exact[at], &self.jittered[jitter][at])
    }
}

/// Whole numbers stay, since they may be indices or masks.
fn jittered(source: &Array, rng: &mut Rng) -> Array {
    let moved = source.values().iter().map(|&x| match x as i32 as f32 == x {
        true => x,
        false => x * (1.0 + JITTER * rng.random_range(-1.0..1.0)),
    });
    Array::from_vec(moved.collect(), source.dims())
}

fn replay(program: &Program, tensors: &[Array], numbers: &[f32]) -> Option<Vec<Vec<f32>>> {
    let (sources, mut workspace) = (program.sources_of(tensors, numbers), program.plan.workspace());
    let result = program.plan.replay(&mut workspace, &sources)?;
    Some((0..program.shapes.len()).map(|at| result(at).to_vec()).collect())
}

fn distance(a: &[f32], b: &[f32]) -> f64 {
    root_mean_square(a.iter().zip(b).map(|(a, b)| a - b))
}

/// Elements that are not finite count as zero.
fn root_mean_square(values: impl ExactSizeIterator<Item = f32>) -> f64 {
    let count = values.len() as f64;
    (values.filter(|x| x.is_finite()).map(|x| f64::from(x).powi(2)).sum::<f64>() / count).sqrt()
}
