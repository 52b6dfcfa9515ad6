//! A plan, with what its results are to the caller.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use burn::backend::ops::FloatTensorOps;
use burn::backend::{Dispatch, DispatchTensor, TensorMetadata};
use burn::tensor::{DType, Shape};
use smallvec::SmallVec;
use stoke_backend::{AnyTensor, Grads};
use stoke_host::{Array, Buffer};
use stoke_kernels::Function;

use crate::bundle::Packed;
use crate::call::{Rehearsal, Slot};
use crate::differentiate::gradients;
use crate::graph::Value;
use crate::layout::lay_out;
use crate::plan::{Plan, Workspace};
use crate::record::{Data, Translation};
use crate::simplify::simplify;

/// The plan's results are the outputs, then the gradients, then the buffers.
#[derive(Debug)]
pub(crate) struct Program {
    pub(crate) plan: Plan,
    /// The number of the modules' slots, which are the first sources.
    pub(crate) slots: usize,
    /// The number of elements of each of the next ones, which are the call's data.
    data_lens: Vec<usize>,
    /// The shape of each result.
    pub(crate) shapes: Vec<Shape>,
    /// One for each output: that which eager Burn gave it.
    pub(crate) dtypes: Vec<DType>,
    /// The path of each gradient, in order.
    pub(crate) paths: Vec<Arc<str>>,
    /// Gradients that eager Burn gives as zeros, and the graph has lost: all that depends on their parameter
    /// was sliced off or overwritten. An optimiser tells zeros from none.
    pub(crate) zeros: Vec<(Arc<str>, AnyTensor)>,
    /// The slot of each buffer, in order.
    pub(crate) buffers: Vec<usize>,
}

/// What a replay gives besides its outputs.
pub(crate) struct Replayed {
    pub(crate) grads: Grads,
    /// New tensors for slots of the trained module.
    pub(crate) buffers: BTreeMap<usize, DispatchTensor>,
}

/// The slices of a call's sources. They lie on the stack, unless a model has very many tensors.
pub(crate) type Sources<'a> = SmallVec<[&'a [f32]; 128]>;

impl Program {
    /// The first output is differentiated by those of `trained` that are trainable.
    pub(crate) fn new(translation: Translation, trained: &[Slot]) -> Self {
        let Translation { graph, slots, data_lens, inputs, outputs, buffers } = translation;
        let (buffers, new_values): (_, Vec<_>) = buffers.into_iter().unzip();
        let mut roots = [&slots[..], &outputs, &new_values].concat();
        let mut graph = lay_out(&graph, &mut roots);
        let (sources, rest) = roots.split_at(slots.len());
        let (outputs, new_values) = rest.split_at(outputs.len());

        let trainable = || trained.iter().zip(sources).filter(|(slot, _)| slot.is_trainable);
        let params: Vec<_> = trainable().map(|(_, source)| *source).collect();
        let grads = outputs.first().map(|&loss| gradients(&mut graph, loss, &params));

        // Tied weights have one gradient, under their first path.
        let (mut first_paths, mut by_path) = (HashMap::new(), BTreeMap::<&str, Value>::new());
        for ((slot, _), grad) in trainable().zip(grads.unwrap_or_default()) {
            let path = *first_paths.entry(slot.id).or_insert(&slot.path[..]);
            if let Some(grad) = grad {
                let sum =
                    by_path.get(path).map_or(grad, |&sum| graph.map(Function::Add, &[sum, grad]));
                by_path.insert(path, sum);
            }
        }
        let mut results =
            [outputs, &by_path.values().copied().collect::<Vec<_>>(), new_values].concat();
        let shapes = results.iter().map(|&result| graph.shape(result).into()).collect();
        let graph = simplify(&graph, &mut results);
        Self {
            plan: Plan::new(&graph, &results, inputs),
            slots: slots.len(),
            data_lens,
            shapes,
            dtypes: vec![DType::F32; outputs.len()],
            paths: by_path.into_keys().map(Arc::from).collect(),
            zeros: Vec::new(),
            buffers,
        }
    }

    /// Takes what only eager Burn can tell: the dtypes of the outputs, and the gradients that are zeros.
    pub(crate) fn complete(&mut self, eager: &Rehearsal) {
        for (dtype, output) in self.dtypes.iter_mut().zip(&eager.outputs.tensors) {
            *dtype = output.dtype();
        }
        let is_planned = |path: &str| self.paths.binary_search_by(|own| (**own).cmp(path)).is_ok();
        let lost = eager.grads.iter().filter(|(path, _)| !is_planned(path));
        self.zeros = lost.map(|(path, grad)| (path.into(), grad.clone())).collect();
    }

    /// The plan's sources, in its order. `numbers` is the call's data, and `rest` its inputs and draws.
    pub(crate) fn sources<'a>(
        &self,
        weights: &'a [Array],
        mut numbers: &'a [f32],
        rest: impl IntoIterator<Item = &'a [f32]>,
    ) -> Sources<'a> {
        let mut sources = Sources::new();
        sources.extend(weights.iter().map(Array::values));
        sources.extend(self.data_lens.iter().filter_map(|&len| numbers.split_off(..len)));
        sources.extend(rest);
        sources
    }

    /// The sources of a call whose `tensors` are the modules', the inputs and the draws.
    pub(crate) fn sources_of<'a>(&self, tensors: &'a [Array], numbers: &'a [f32]) -> Sources<'a> {
        let (weights, rest) = tensors.split_at(self.slots);
        self.sources(weights, numbers, rest.iter().map(Array::values))
    }

    /// Adds the outputs to `outputs`. `None` means that the plan gave up.
    pub(crate) fn replay(
        &self,
        workspace: &mut Workspace,
        sources: &[&[f32]],
        data: &Data,
        outputs: &mut Packed,
    ) -> Option<Replayed> {
        let result = self.plan.replay(workspace, sources)?;
        let copy =
            |at: usize| Buffer::fill(self.shapes[at].clone(), |it| it.copy_from_slice(result(at)));

        outputs.clear();
        outputs.numbers.extend(&data.outputs);
        let converted = self
            .dtypes
            .iter()
            .enumerate()
            .map(|(at, &dtype)| convert(copy(at).into_dispatch(), dtype));
        outputs.tensors.extend(converted);

        // The gradients share one buffer, which is also the order in which an optimiser reads them.
        let places = self.dtypes.len()..self.dtypes.len() + self.paths.len();
        let mut grads = Vec::with_capacity(self.paths.len());
        if !places.is_empty() {
            let all = Buffer::fill(
                [places.clone().map(|at| result(at).len()).sum::<usize>()],
                |mut rest| {
                    for values in places.clone().map(&result) {
                        let own = rest.split_off_mut(..values.len());
                        own.into_iter().for_each(|own| own.copy_from_slice(values));
                    }
                },
            );
            let mut start = 0;
            for (path, at) in self.paths.iter().zip(places.clone()) {
                let grad = all.part(start, self.shapes[at].clone());
                grads.push((Arc::clone(path), AnyTensor::detached(grad.into_dispatch())));
                start += result(at).len();
            }
        }
        if !self.zeros.is_empty() {
            grads.extend_from_slice(&self.zeros);
            grads.sort_by(|a, b| a.0.cmp(&b.0));
        }
        let buffers = self
            .buffers
            .iter()
            .zip(places.end..)
            .map(|(&slot, at)| (slot, copy(at).into_dispatch()));
        Some(Replayed { grads: Grads::from_sorted(grads), buffers: buffers.collect() })
    }
}

/// A tensor of this dtype, from whole numbers or truth values unless they have it already.
pub(crate) fn convert(floats: DispatchTensor, dtype: DType) -> DispatchTensor {
    match dtype {
        _ if floats.dtype() == dtype => floats,
        DType::Bool(_) => Dispatch::float_greater_elem(floats, 0.5.into(), dtype.into()),
        _ => Dispatch::float_into_int(floats, dtype.into()),
    }
}
