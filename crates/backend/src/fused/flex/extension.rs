//! The backend extension: runs any [`Op`] as one node of Burn's autodiff graph.

use std::fmt::Debug;
use std::sync::Arc;

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::tensor::FloatTensor;
use burn::backend::{
    Autodiff, AutodiffBackend, Backend, BackendTensor, Dispatch, DispatchAutodiffContext,
    DispatchTensor, DispatchTensorKind, ExtensionType, Flex, backend_extension,
};
use burn::tensor::Tensor;

use super::dense;

/// The most inputs of one node. Burn fixes the number at compile time, so unused places are padded.
pub(super) const MAX_INPUTS: usize = 9;

/// A differentiable operation on contiguous `f32` tensors.
pub(super) trait Op: Debug + Send + Sync {
    /// Returns the output, and pushes what the backward pass needs besides the inputs to `saved`.
    fn forward(&self, inputs: &[FlexTensor], saved: &mut Vec<FlexTensor>) -> FlexTensor;

    /// Given the output's gradient, gives `sink` that of each input which it wants.
    fn backward(
        &self,
        inputs: &[FlexTensor],
        saved: &[FlexTensor],
        grad: FlexTensor,
        sink: &mut Sink,
    );
}

/// Takes the gradients of an operation's inputs.
pub(super) struct Sink<'a> {
    parents: [Option<burn::backend::autodiff::NodeId>; MAX_INPUTS],
    grads: &'a mut Gradients,
}

impl Sink<'_> {
    pub(super) fn wants(&self, input: usize) -> bool {
        self.parents[input].is_some()
    }

    /// Computes and files the gradient of `input`, if it is wanted.
    pub(super) fn give(&mut self, input: usize, grad: impl FnOnce() -> FlexTensor) {
        if let Some(node) = self.parents[input] {
            self.grads.register::<Flex>(node, grad());
        }
    }
}

/// Runs `op` on operands that are all `f32` on flex, with or without autodiff.
pub(super) fn run<const D: usize>(op: impl Op + 'static, inputs: Vec<DispatchTensor>) -> Tensor<D> {
    Tensor::from_dispatch(<Dispatch as FusedOps>::run(Inputs(inputs), Arc::new(op)))
}

#[backend_extension(Flex, Autodiff)]
trait FusedOps: Backend {
    fn run(#[extension_type] inputs: Inputs<Self>, op: Arc<dyn Op>) -> FloatTensor<Self>;
}

impl FusedOps for Flex {
    fn run(inputs: Inputs<Self>, op: Arc<dyn Op>) -> FlexTensor {
        let inputs: Vec<_> = inputs.0.into_iter().map(dense).collect();
        op.forward(&inputs, &mut Vec::new())
    }
}

impl<C: CheckpointStrategy> FusedOps for Autodiff<Flex, C> {
    fn run(Inputs(tracked): Inputs<Self>, op: Arc<dyn Op>) -> FloatTensor<Self> {
        let inputs: Vec<_> = tracked.iter().map(|input| dense(input.primitive().clone())).collect();
        let mut saved = Vec::new();
        let output = op.forward(&inputs, &mut saved);
        let constant = Self::from_inner(output.clone());
        // Burn keeps even an untracked node until some later backward pass, which may never come.
        if !tracked.iter().any(|input| input.is_tracked()) {
            return constant;
        }
        let parents = std::array::from_fn(|at| tracked.get(at).unwrap_or(&constant).node());
        match Node.prepare::<C>(parents).compute_bound().stateful() {
            OpsKind::Tracked(node) => node.finish(Pass { op, inputs, saved }, output),
            OpsKind::UnTracked(node) => node.finish(output),
        }
    }
}

#[derive(Debug)]
struct Node;

#[derive(Clone, Debug)]
struct Pass {
    op: Arc<dyn Op>,
    inputs: Vec<FlexTensor>,
    saved: Vec<FlexTensor>,
}

impl Backward<Flex, MAX_INPUTS> for Node {
    type State = Pass;

    fn backward(self, ops: Ops<Pass, MAX_INPUTS>, grads: &mut Gradients, _: &mut Checkpointer) {
        let grad = dense(grads.consume::<Flex>(&ops.node));
        let parents = ops.parents.map(|parent| parent.map(|node| node.id));
        let Pass { op, inputs, saved } = ops.state;
        op.backward(&inputs, &saved, grad, &mut Sink { parents, grads });
    }
}

/// A list of float tensors, which `backend_extension` cannot route by itself.
struct Inputs<B: Backend>(Vec<FloatTensor<B>>);

impl<B: Backend> ExtensionType<B> for Inputs<B> {
    type Target = Inputs<Dispatch>;

    fn map_to_dispatch<F>(self, wrap: F, autodiff: DispatchAutodiffContext) -> Self::Target
    where
        F: Fn(BackendTensor<B>) -> DispatchTensorKind,
    {
        let wrap = |tensor| DispatchTensor { kind: wrap(BackendTensor::Float(tensor)), autodiff };
        Inputs(self.0.into_iter().map(wrap).collect())
    }

    fn map_from_dispatch<F>(target: Self::Target, unwrap: F) -> Self
    where
        F: Fn(DispatchTensor) -> BackendTensor<B>,
    {
        Self(target.0.into_iter().map(|tensor| unwrap(tensor).float()).collect())
    }

    fn routing_tensor(target: &Self::Target) -> Option<&DispatchTensor> {
        target.0.first()
    }

    fn routing_float_tensor(target: &Self::Target) -> Option<&DispatchTensor> {
        target.0.first()
    }

    fn autodiff_context(target: &Self::Target) -> DispatchAutodiffContext {
        target.0.iter().fold(DispatchAutodiffContext::Disabled, |context, tensor| {
            context.merge(tensor.autodiff)
        })
    }
}
