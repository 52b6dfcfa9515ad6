//! Runs a program's stages in turn, and hands their effects to whatever holds the state.

use burn::backend::DispatchTensor;
use smallvec::SmallVec;
use stoke_backend::{AnyTensor, Grads};
use stoke_host::{Array, Buffer};

use super::{Action, Change, Code, Holder, Program, Stage, convert};
use crate::bundle::Packed;
use crate::plan::Workspace;
use crate::record::{Data, Feed};
use crate::status::Refusal;

/// The slices of a call's sources. They lie on the stack, unless a model has very many tensors.
pub(crate) type Sources<'a> = SmallVec<[&'a [f32]; 128]>;

/// A stage's results. A small model's lie on the stack.
pub(crate) type Results<T> = SmallVec<[T; 16]>;

/// What computes the results of a stage.
pub(crate) trait Machine {
    type Tensor: Clone;

    fn take(tensor: &DispatchTensor) -> Option<Self::Tensor>;

    fn give(tensor: Self::Tensor) -> DispatchTensor;

    /// `None` means that it gave up.
    fn run(
        &mut self,
        program: &Program,
        stage: usize,
        weights: &[Self::Tensor],
        kept: &[Self::Tensor],
    ) -> Option<Results<Self::Tensor>>;
}

impl Program {
    /// Runs the call on these `weights`, and returns its outputs. The weights are let go before each effect, so that an
    /// optimiser finds them unshared.
    pub(crate) fn execute<M: Machine>(
        &self,
        machine: &mut M,
        weights: &mut Vec<M::Tensor>,
        rates: &[f64],
        holder: &mut dyn Holder,
    ) -> Result<impl Iterator<Item = DispatchTensor> + use<'_, M>, Refusal> {
        let mut kept = Results::new();
        for (at, stage) in self.stages.iter().enumerate() {
            if at > 0 {
                holder.visit(&mut |tensor| weights.extend(M::take(tensor)));
            }
            let results =
                (weights.len() == self.slots).then(|| machine.run(self, at, weights, &kept));
            let mut results = results.flatten().ok_or_else(|| match at {
                0 => Refusal::OutOfRange,
                _ => Refusal::Interrupted(format!(
                    "an update failed after a step: {}",
                    Refusal::OutOfRange
                )),
            })?;
            weights.clear();
            if at == 0 {
                let mut outputs = self.outputs::<M, _>(results[..stage.kept].iter().cloned());
                holder.foresee((self.stages.len() == 1).then_some(&mut outputs));
            }
            let mut taken = results.drain(stage.kept..).map(M::give);
            for action in &stage.actions {
                holder
                    .apply(action.change(&mut taken, rates))
                    .map_err(|error| Refusal::Interrupted(error.to_string()))?;
            }
            drop(taken);
            match at + 1 == self.stages.len() {
                true => kept = results,
                false => kept.extend(results),
            }
        }
        Ok(self.outputs::<M, _>(kept.into_iter()))
    }

    fn outputs<M: Machine, I: Iterator<Item = M::Tensor>>(
        &self,
        kept: I,
    ) -> impl Iterator<Item = DispatchTensor> + use<'_, M, I> {
        kept.zip(&self.dtypes).map(|(output, &dtype)| convert(M::give(output), dtype))
    }

    /// The elements of each output of a program that has one stage.
    pub(crate) fn output_lens(&self) -> impl Iterator<Item = usize> {
        self.stages[0].shapes[..self.dtypes.len()].iter().map(|shape| shape.num_elements())
    }

    /// Adds the sources of a plan to `sources`, in its order. Returning them would copy kilobytes.
    pub(crate) fn find_sources<'a>(
        &self,
        sources: &mut Sources<'a>,
        weights: &'a [Array],
        numbers: &'a [f32],
        given: impl Fn(usize) -> &'a [f32],
        kept: &'a [Array],
    ) {
        let source = |feed: &Feed| match feed {
            Feed::Slot(version) => weights[version.slot].values(),
            Feed::Numbers(range) => &numbers[range.clone()],
            Feed::Given(at) => given(*at),
            Feed::Kept(at) => kept.get(*at).map_or(&[][..], Array::values),
        };
        sources.extend(self.feeds.iter().map(source));
    }
}

impl Packed {
    /// Becomes the outputs of a call with this data.
    pub(crate) fn set_outputs(
        &mut self,
        tensors: impl IntoIterator<Item = DispatchTensor>,
        data: &Data,
    ) {
        self.clear();
        self.tensors.extend(tensors);
        self.numbers.extend(&data.outputs);
    }
}

impl Action {
    /// The number of results that it takes.
    fn results(&self) -> usize {
        match self {
            Self::Step { paths, .. } => paths.len(),
            Self::Write(_) => 1,
            Self::Blend(_) => 0,
        }
    }

    fn change(
        &self,
        results: &mut impl Iterator<Item = DispatchTensor>,
        rates: &[f64],
    ) -> Change<'_> {
        match self {
            Self::Step { first_slot, paths, zeros } => {
                let mut grads = Vec::with_capacity(paths.len() + zeros.len());
                grads.extend(paths.iter().cloned().zip(results.map(AnyTensor::detached)));
                if !zeros.is_empty() {
                    grads.extend_from_slice(zeros);
                    grads.sort_by(|a, b| a.0.cmp(&b.0));
                }
                Change::Step(*first_slot, Grads::from_sorted(grads))
            }
            Self::Write(slot) => {
                Change::Write(*slot, results.next().expect("a write has a result"))
            }
            Self::Blend(blend) => Change::Blend(blend, rates[blend.rate]),
        }
    }
}

/// The CPU's kernels, for one call.
pub(crate) struct Kernels<'a> {
    /// One for each stage.
    pub(crate) workspaces: &'a mut [Workspace],
    pub(crate) numbers: &'a [f32],
    /// The inputs and the draws.
    pub(crate) given: &'a [Array],
}

impl Machine for Kernels<'_> {
    type Tensor = Array;

    fn take(tensor: &DispatchTensor) -> Option<Array> {
        stoke_host::as_floats(tensor)
    }

    fn give(array: Array) -> DispatchTensor {
        array.into_dispatch()
    }

    fn run(
        &mut self,
        program: &Program,
        at: usize,
        weights: &[Array],
        kept: &[Array],
    ) -> Option<Results<Array>> {
        let Stage { code: Code::Kernels(plan), shapes, kept: alone, actions } = &program.stages[at]
        else {
            return None;
        };
        let mut sources = Sources::new();
        program.find_sources(
            &mut sources,
            weights,
            self.numbers,
            |at| self.given[at].values(),
            kept,
        );
        let write = plan.replay(&mut self.workspaces[at], &sources)?;
        let len_of = |at: usize| shapes[at].num_elements();

        // The gradients of a step share one buffer, which is also the order in which an optimiser reads them.
        let mut arrays = Results::with_capacity(shapes.len());
        let groups = std::iter::repeat_n(1, *alone).chain(actions.iter().map(Action::results));
        for count in groups.filter(|&count| count > 0) {
            let places = arrays.len()..arrays.len() + count;
            let len: usize = places.clone().map(len_of).sum();
            let all = Buffer::fill([len], |mut rest| {
                for at in places.clone() {
                    rest.split_off_mut(..len_of(at)).into_iter().for_each(|own| write(at, own));
                }
            });
            let mut start = 0;
            for at in places {
                arrays.push(all.part(start, shapes[at].clone()));
                start += len_of(at);
            }
        }
        Some(arrays)
    }
}
