//! A loss or a forward pass as a hardware graph.

use std::collections::VecDeque;
use std::sync::Arc;

use burn::backend::DispatchTensor;
use stoke_backend::slots::Fingerprint;
use stoke_backend::{AnyTensor, Grads, walk};

use super::Graphs;
use crate::bundle::{Packed, without_autodiff};
use crate::call::Call;
use crate::program::Replayed;
use crate::status::Refusal;

/// What the results of a call's graph are. They come in three groups: the carried state, which a call lacks; the
/// outputs; and the gradients followed by the buffers.
#[derive(Debug)]
pub(crate) struct Meaning {
    numbers: VecDeque<u64>,
    paths: Vec<Arc<str>>,
    /// Their slots.
    buffers: Vec<usize>,
}

impl Graphs<Meaning> {
    /// Replaces the inputs in `packed` by the outputs.
    pub(crate) fn launch(
        &mut self,
        call: &dyn Call,
        packed: &mut Packed,
    ) -> Result<Replayed, Refusal> {
        if super::is_inside() {
            return Err(Refusal::Inside);
        }
        let (mut fingerprint, mut sources) = (Fingerprint::default(), Vec::new());
        call.scan(&mut fingerprint, &mut |tensor| sources.push(without_autodiff(tensor)));
        super::add_inputs(&mut fingerprint, &mut sources, packed);
        if let Some(replayed) = self.replay_into(fingerprint, &sources, packed) {
            return Ok(replayed);
        }
        if !self.is_familiar(fingerprint) {
            return Err(Refusal::Unfamiliar);
        }
        if let Some(layer) = call.random_layer() {
            return Err(Refusal::Random(layer));
        }
        if call.has_running_state() {
            return Err(Refusal::RunningState);
        }
        let slots = call.trained_slots().into_iter().enumerate();
        let buffers: Vec<_> = slots.filter(|(_, slot)| slot.is_buffer).map(|(at, _)| at).collect();
        self.record(fingerprint, (&sources, 0), |sources| {
            let mut sources = sources.into_iter().map(AnyTensor::detached);
            let mut stand_in = |old: &DispatchTensor| {
                let new = sources.next().expect("there is a source for each slot and input");
                walk::revalue(old.clone(), |_| new)
            };
            let after = call.rehearse(packed, &mut stand_in, None).ok()?;
            let (paths, mut learnt): (_, Vec<_>) = after
                .grads
                .iter()
                .map(|(path, grad)| (Arc::from(path), grad.dispatch().clone()))
                .unzip();
            learnt.extend(buffers.iter().map(|&slot| without_autodiff(&after.slots[slot])));
            let meaning =
                Meaning { numbers: after.outputs.numbers, paths, buffers: buffers.clone() };
            Some((vec![Vec::new(), after.outputs.tensors.into(), learnt], meaning))
        })?;
        self.replay_into(fingerprint, &sources, packed).ok_or(Refusal::Unfamiliar)
    }

    fn replay_into(
        &mut self,
        fingerprint: Fingerprint,
        sources: &[DispatchTensor],
        packed: &mut Packed,
    ) -> Option<Replayed> {
        let (mut groups, Meaning { numbers, paths, buffers }) =
            self.replay(fingerprint, sources)?;
        let mut learnt = groups.pop()?.into_iter();
        *packed = Packed { tensors: groups.pop()?.into(), numbers: numbers.clone() };
        let grads = paths.iter().cloned().zip(learnt.by_ref().map(AnyTensor::detached)).collect();
        Some(Replayed {
            grads: Grads::from_sorted(grads),
            buffers: buffers.iter().copied().zip(learnt).collect(),
        })
    }
}
