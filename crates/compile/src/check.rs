//! Compares a plan with eager Burn, since a recording can miss what a function does.
//!
//! Both run on the first call's inputs with perturbed copies of the weights, for a zeroed layer would hide
//! whatever lies behind it. How far they may differ is measured: the plan runs again with everything
//! jittered, which shows what rounding can do to each result. And a mistake must show in every trial, so
//! that a ReLU at its kink, which shows in one, is none.

use std::cell::OnceCell;

use burn::backend::{DispatchTensor, TensorMetadata};
use rand::RngExt;
use stoke_backend::random::Mask;
use stoke_backend::{AnyTensor, walk, with_generator};
use stoke_host::Array;
use stoke_rng::Rng;

use crate::bundle::Packed;
use crate::call::{Call, Rehearsal, Slot};
use crate::program::{Program, Sources};
use crate::status::Refusal;

const TRIALS: usize = 4;
/// How far a trial moves the weights, as a share of their usual size.
const PERTURBATION: f32 = 0.3;
/// The relative size of the jitter: about a hundred roundings.
const JITTER: f32 = 1e-5;
/// The share of a result's norm by which the two may differ in any case. Kinks cost a large layer's
/// gradient a quarter of this.
const TOLERANCE: f64 = 2e-3;

/// Gives what eager Burn did in the trial that agreed. `sources` ends with those of `inputs`.
pub(crate) fn check(
    program: &Program,
    call: &dyn Call,
    trained: &[Slot],
    sources: &[Array],
    inputs: &Packed,
) -> Result<Rehearsal, Refusal> {
    let mut is_weight = Vec::new();
    call.scan(&mut Default::default(), &mut |tensor| is_weight.push(tensor.dtype().is_float()));
    is_weight.resize(sources.len(), false);

    let (rng, mut size, mut refusal) = (&mut Rng::new(0), PERTURBATION, Refusal::NotFinite);
    for _ in 0..TRIALS {
        let moved = |(source, &is_weight): (&Array, &bool)| match is_weight {
            true => perturbed(source, size, rng),
            false => source.clone(),
        };
        let mut sources: Vec<_> = sources.iter().zip(&is_weight).map(moved).collect();
        // Both sides draw the same masks, and neither from the caller's generator.
        let mut masks = rng.clone();
        with_generator(&mut masks.clone(), || {
            sources.extend(program.masks.iter().map(Mask::on_host))
        });
        let mut next = sources.iter().zip(&is_weight);
        let mut stand_in = |old: &DispatchTensor| match next.next() {
            Some((new, true)) => {
                walk::revalue(old.clone(), |_| AnyTensor::detached(new.clone().into_dispatch()))
            }
            _ => old.clone(),
        };
        let outcome = replay(program, &sources).ok_or(Refusal::OutOfRange).and_then(|planned| {
            let eager = with_generator(&mut masks, || call.rehearse(inputs, &mut stand_in, None))?;
            let trial =
                Trial { program, trained, sources: &sources, planned, jittered: OnceCell::new() };
            trial.compare(&eager).map(|()| eager)
        });
        match outcome {
            Ok(eager) => return Ok(eager),
            // The perturbation itself may be the cause.
            Err(Refusal::NotFinite) => size /= 4.0,
            Err(Refusal::Unrecordable) => return Err(Refusal::Unrecordable),
            Err(other) => refusal = other,
        }
    }
    Err(refusal)
}

/// Gives `program` what only eager Burn can tell: the dtypes of its outputs, and the gradients that are zeros.
pub(crate) fn complete(program: &mut Program, eager: &Rehearsal) {
    program.dtypes = eager.outputs.tensors.iter().map(TensorMetadata::dtype).collect();
    let zeros = unplanned(program, eager).map(|(path, grad)| (path.into(), grad.clone()));
    program.zeros = zeros.collect();
}

/// The gradients that eager Burn gave and the plan has not.
fn unplanned<'a>(
    program: &'a Program,
    eager: &'a Rehearsal,
) -> impl Iterator<Item = (&'a str, &'a AnyTensor)> {
    let is_planned = |path: &str| program.paths.binary_search_by(|own| (**own).cmp(path)).is_ok();
    eager.grads.iter().filter(move |(path, _)| !is_planned(path))
}

/// Each element moves away from zero, so that what has to be positive stays so.
fn perturbed(source: &Array, size: f32, rng: &mut Rng) -> Array {
    let fan = source.values().len() / source.dims().last().unwrap_or(&1);
    let size = size / (fan.max(4) as f32).sqrt();
    let moved = source.values().iter().map(|&x| {
        let noise = size * rng.random_range(-1.0..1.0);
        x + if x == 0.0 { noise } else { noise.copysign(x) }
    });
    Array::from_vec(moved.collect(), source.dims())
}

/// Whole numbers stay, since they may be indices or masks.
fn jittered(source: &Array, rng: &mut Rng) -> Array {
    let moved = source.values().iter().map(|&x| match x as i32 as f32 == x {
        true => x,
        false => x * (1.0 + JITTER * rng.random_range(-1.0..1.0)),
    });
    Array::from_vec(moved.collect(), source.dims())
}

fn replay(program: &Program, sources: &[Array]) -> Option<Vec<Vec<f32>>> {
    let sources: Sources = sources.iter().map(Array::values).collect();
    let mut workspace = program.plan.workspace();
    let result = program.plan.replay(&mut workspace, &sources)?;
    Some((0..program.shapes.len()).map(|at| result(at).to_vec()).collect())
}

struct Trial<'a> {
    program: &'a Program,
    trained: &'a [Slot],
    sources: &'a [Array],
    planned: Vec<Vec<f32>>,
    /// Only a result that is out of tolerance needs these.
    jittered: OnceCell<Option<Vec<Vec<f32>>>>,
}

impl Trial<'_> {
    fn compare(&self, eager: &Rehearsal) -> Result<(), Refusal> {
        let Program { dtypes, numbers, paths, buffers, .. } = self.program;
        let (first_grad, first_buffer) = (dtypes.len(), dtypes.len() + paths.len());

        for (slot, after) in eager.slots.iter().enumerate() {
            let agrees = match buffers.binary_search(&slot) {
                Ok(at) => self.agrees(first_buffer + at, after, 1e-6),
                Err(_) => stoke_host::as_floats(after).is_some_and(|after| {
                    let pairs = after.values().iter().zip(self.sources[slot].values());
                    pairs.into_iter().all(|(after, before)| after.to_bits() == before.to_bits())
                }),
            };
            agrees.then_some(()).ok_or_else(|| Refusal::Buffer(self.trained[slot].path.clone()))?;
        }

        let outputs = &eager.outputs.tensors;
        if outputs.len() != dtypes.len() || eager.outputs.numbers != *numbers {
            return Err(Refusal::Output(outputs.len().min(dtypes.len())));
        }
        if let Some(at) = (0..outputs.len()).find(|&at| !self.agrees(at, &outputs[at], 1e-6)) {
            return Err(Refusal::Output(at));
        }

        // A gradient that is zero by the mathematics is rounding on both sides: that of the loss and of
        // the other gradients.
        let grads = &self.planned[first_grad..first_buffer];
        let with_loss = || self.planned.first().into_iter().chain(grads);
        let largest =
            with_loss().map(|all| root_mean_square(all.iter().copied())).fold(0.0, f64::max);
        let is_zero = |grad: &AnyTensor| {
            stoke_host::as_floats(grad.dispatch())
                .is_some_and(|it| it.values().iter().all(|x| *x == 0.0))
        };
        let unplanned = unplanned(self.program, eager).filter(|it| !is_zero(it.1)).map(|it| it.0);
        let wrong = paths.iter().zip(first_grad..).filter(|&(path, at)| {
            !eager
                .grads
                .get(path)
                .is_some_and(|grad| self.agrees(at, grad.dispatch(), 1e-7 * largest))
        });
        if let Some(path) = wrong.map(|(path, _)| &**path).chain(unplanned).next() {
            return Err(Refusal::Gradient(path.to_owned()));
        }
        // NaN agrees with NaN, but says nothing of what the numbers would have been.
        let is_blind = |values: &Vec<f32>| values.iter().all(|x| x.is_nan());
        match with_loss().any(is_blind) {
            true => Err(Refusal::NotFinite),
            false => Ok(()),
        }
    }

    /// Whether result number `at` is what eager Burn gave. Each element may be off by `floor` besides.
    fn agrees(&self, at: usize, eager: &DispatchTensor, floor: f64) -> bool {
        let Some(eager) = stoke_host::as_floats(eager) else { return false };
        let (planned, expected) = (&self.planned[at], eager.values());
        let pairs = || planned.iter().zip(expected);
        let is_same = |(a, b): (&f32, &f32)| a == b || a.is_nan() && b.is_nan();
        if eager.dims() != &self.program.shapes[at][..]
            || !pairs().filter(|(a, b)| !a.is_finite() || !b.is_finite()).all(is_same)
        {
            return false;
        }
        let error = root_mean_square(pairs().map(|(a, b)| a - b));
        let excess = error - TOLERANCE * root_mean_square(expected.iter().copied()) - floor;
        excess <= 0.0 || excess <= 4.0 * self.noise(at)
    }

    /// How far rounding can move result number `at`.
    fn noise(&self, at: usize) -> f64 {
        let results = self.jittered.get_or_init(|| {
            let rng = &mut Rng::new(1);
            replay(
                self.program,
                &self.sources.iter().map(|it| jittered(it, rng)).collect::<Vec<_>>(),
            )
        });
        let moved = results.as_ref().unwrap_or(&self.planned);
        root_mean_square(self.planned[at].iter().zip(&moved[at]).map(|(a, b)| a - b))
    }
}

/// Elements that are not finite count as zero.
fn root_mean_square(values: impl ExactSizeIterator<Item = f32>) -> f64 {
    let count = values.len() as f64;
    (values.filter(|x| x.is_finite()).map(|x| f64::from(x).powi(2)).sum::<f64>() / count).sqrt()
}
