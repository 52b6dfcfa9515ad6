//! Averaging gradients over the ranks.

use std::hash::{DefaultHasher, Hash, Hasher};

use burn::module::Module;
use burn::tensor::{DType, Element, TensorData};
use stoke_backend::{AnyTensor, Entry, Grads, Mismatch, StateDict, Stateful};

use crate::link::Link;
use crate::state::describe;
use crate::{Number, Reduction, Result, World};

const CALL: &str = "average_gradients";

/// A gradient's path, shape and dtype.
type Slot = (String, Vec<usize>, DType);

impl World {
    /// Replaces `grads`, the gradients of `module`, by their mean over all ranks, with the same bits
    /// on every rank and in every launch. Call it before clipping. Collective.
    ///
    /// With batches of equal size and a loss that is a mean, the result is the gradient of the joined
    /// batch. A gradient that only some ranks have counts as zero on the others, and one that no rank
    /// has stays absent. All travel as one flat buffer through host memory, so this waits for a GPU.
    ///
    /// # Errors
    ///
    /// If a rank's gradient fits no parameter of another rank's module. Nothing is changed then.
    pub fn average_gradients(&self, module: &impl Module, grads: &mut Grads) -> Result<()> {
        self.collective((), |link, ()| {
            // At most one round of filling, since it leaves all ranks with the same slots.
            while !try_average(link, grads)? {
                fill_gaps(link, &module.state_dict(), grads)?;
            }
            Ok(())
        })
    }
}

/// Averages the gradients if all ranks have the same slots, and returns whether they do.
fn try_average(link: &mut Link, grads: &mut Grads) -> Result<bool> {
    if grads.iter().any(|(_, grad)| grad.dtype() == DType::F64) {
        try_average_as::<f64>(link, grads)
    } else {
        try_average_as::<f32>(link, grads)
    }
}

fn try_average_as<T: Number + Element>(link: &mut Link, grads: &mut Grads) -> Result<bool> {
    let (mut flat, digests) = link.meet(CALL, flatten::<T>(grads), |_| digest_slots(grads))?;
    if digests.iter().any(|digest| *digest != digests[0]) {
        return Ok(false);
    }
    link.reduce(&mut flat, Reduction::Mean);
    *grads = unflatten(&flat, grads)?;
    Ok(true)
}

fn digest_slots(grads: &Grads) -> u64 {
    let mut hasher = DefaultHasher::new();
    for (path, grad) in grads.iter() {
        (path, &grad.shape()[..], grad.dtype()).hash(&mut hasher);
    }
    hasher.finish()
}

/// Gradients that follow each other with one device and dtype. Off the host, each such run is one transfer.
fn runs(grads: &Grads) -> Vec<Vec<(&str, &AnyTensor)>> {
    let all: Vec<_> = grads.iter().collect();
    let are_alike = |a: &AnyTensor, b: &AnyTensor| {
        a.host_bytes().is_none()
            && [a, b].iter().all(|grad| grad.shape().num_elements() > 0)
            && (a.dtype(), a.device()) == (b.dtype(), b.device())
    };
    all.chunk_by(|a, b| are_alike(a.1, b.1)).map(<[_]>::to_vec).collect()
}

/// All elements, in path order.
fn flatten<T: Number + Element>(grads: &Grads) -> Result<Vec<T>> {
    let mut flat = Vec::with_capacity(grads.iter().map(|(_, g)| g.shape().num_elements()).sum());
    for run in runs(grads) {
        let joined = match run[..] {
            [(_, only)] => only.clone(),
            _ => AnyTensor::join(run.iter().map(|(_, grad)| (*grad).clone())).into(),
        };
        let in_place = joined.host_bytes().filter(|_| joined.dtype() == T::dtype());
        match in_place.and_then(|bytes| bytemuck::try_cast_slice(bytes).ok()) {
            Some(values) => flat.extend_from_slice(values),
            None => {
                let data = joined.to_data()?.convert::<T>();
                let values = data.as_bytes().chunks_exact(size_of::<T>());
                flat.extend(values.map(bytemuck::pod_read_unaligned::<T>));
            }
        }
    }
    Ok(flat)
}

/// The inverse of [`flatten`], with the slots and devices of `like`.
fn unflatten<T: Element>(mut flat: &[T], like: &Grads) -> Result<Grads> {
    let mut grads = Grads::default();
    for run in runs(like) {
        let (first, len) =
            (run[0].1, run.iter().map(|(_, grad)| grad.shape().num_elements()).sum());
        let (values, rest) = flat.split_at(len);
        let data = TensorData::new(values.to_vec(), [len]).convert_dtype(first.dtype());
        let (joined, mut start) = (AnyTensor::from_data(data, &first.device())?.flat(), 0);
        for (path, old) in run {
            grads.insert(path, AnyTensor::part(&joined, start, old.shape()))?;
            start += old.shape().num_elements();
        }
        flat = rest;
    }
    Ok(grads)
}

/// Adds a zero for each gradient that only other ranks have.
fn fill_gaps(link: &Link, params: &StateDict, grads: &mut Grads) -> Result<()> {
    let slot =
        |(path, grad): (&str, &AnyTensor)| (path.into(), grad.shape().to_vec(), grad.dtype());
    let own: Vec<Slot> = grads.iter().map(slot).collect();
    let mut slots = link.gather_values(CALL, &own)?.concat();
    slots.sort_by(|(a, ..), (b, ..)| a.cmp(b));
    slots.dedup();
    *grads = link.agree(CALL, filled(grads.clone(), &slots, params).map_err(Into::into))?;
    Ok(())
}

fn filled(mut grads: Grads, slots: &[Slot], params: &StateDict) -> stoke_backend::Result<Grads> {
    let mut mismatch = Mismatch::default();
    for (path, shape, dtype) in slots {
        match params.get(path).and_then(Entry::as_tensor) {
            None => mismatch.missing.push(path.clone()),
            Some(param) if param.shape()[..] != shape[..] || param.dtype() != *dtype => {
                let found = describe(&param.shape(), param.dtype());
                mismatch.add_misshapen(path, describe(shape, *dtype), found);
            }
            Some(param) if grads.get(path).is_none() => {
                let zeros = TensorData::full_dtype(param.shape(), 0, *dtype);
                grads.insert(path, AnyTensor::from_data(zeros, &param.device())?)?;
            }
            Some(_) => {}
        }
    }
    mismatch.into_result()?;
    Ok(grads)
}
