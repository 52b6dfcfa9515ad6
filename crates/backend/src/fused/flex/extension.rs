//! The backend extension: runs any [`Op`] as one node of Burn's autodiff graph.

use std::fmt::Debug;
use std::sync::Arc;

use burn::backend::autodiff::NodeId;
use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::CheckpointStrategy;
use burn::backend::autodiff::grads::Gradients;
use burn::backend::autodiff::ops::{Backward, NodeGuard, Ops, OpsKind};
use burn::backend::flex::FlexTensor;
use burn::backend::ops::FloatTensorOps;
use burn::backend::tensor::FloatTensor;
use burn::backend::{
    Autodiff, AutodiffBackend, Backend, BackendTensor, Dispatch, DispatchAutodiffContext,
    DispatchTensor, DispatchTensorKind, Flex, backend_extension,
};
use burn::tensor::{DType, Tensor};
use smallvec::SmallVec;

use super::{dense, wrap};

/// The most inputs of one node.
pub(super) const MAX_INPUTS: usize = 9;

/// A differentiable operation on contiguous `f32` tensors.
pub(super) trait Op: Debug + Send + Sync {
    /// Returns the output, and pushes what the backward pass needs besides the inputs to `saved`.
    fn forward(&self, inputs: &[FlexTensor], saved: &mut Vec<FlexTensor>) -> FlexTensor;

    /// The output, where there will be no backward pass.
    fn evaluate(&self, inputs: &[FlexTensor]) -> FlexTensor {
        self.forward(inputs, &mut Vec::new())
    }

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
    parents: [Option<NodeId>; MAX_INPUTS],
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

/// The inputs of an operation, unwrapped.
pub(super) struct Operands {
    tensors: Vec<FlexTensor>,
    parents: Parents,
    autodiff: DispatchAutodiffContext,
}

#[derive(Default)]
struct Parents {
    /// Of each input.
    ids: [Option<NodeId>; MAX_INPUTS],
    guards: Guards,
    /// The first input that is a leaf of the graph, such as a parameter.
    ///
    /// Burn spends microseconds on each parent of a node. A leaf has no backward step to wait for, and
    /// takes its gradient by id, so one is named only where the node would otherwise have no parent.
    leaf: Option<NodeGuard>,
}

impl Parents {
    fn add(&mut self, at: usize, tensor: &FloatTensor<Autodiff<Flex>>) {
        self.ids[at] = Some(tensor.id());
        if Autodiff::<Flex>::float_is_require_grad(tensor) {
            self.leaf.get_or_insert_with(|| tensor.node());
        } else {
            self.guards.push(tensor.node());
        }
    }
}

impl Operands {
    pub(super) fn with_capacity(count: usize) -> Self {
        let autodiff = DispatchAutodiffContext::Disabled;
        Self { tensors: Vec::with_capacity(count), parents: Parents::default(), autodiff }
    }

    /// All of these, if each is `f32` on flex.
    pub(super) fn of<const D: usize>(tensors: &[&Tensor<D>]) -> Option<Self> {
        let mut operands = Self::with_capacity(tensors.len());
        tensors.iter().try_for_each(|tensor| operands.push(tensor).map(drop))?;
        Some(operands)
    }

    /// Adds the tensor if it is `f32` on flex, and returns its place.
    pub(super) fn push<const D: usize>(&mut self, tensor: &Tensor<D>) -> Option<usize> {
        self.add(tensor.clone().into_dispatch(), true)
    }

    /// [`push`](Self::push), for an input that gets no gradient.
    pub(super) fn push_constant<const D: usize>(&mut self, tensor: &Tensor<D>) -> Option<()> {
        self.add(tensor.clone().into_dispatch(), false).map(drop)
    }

    fn add(&mut self, tensor: DispatchTensor, is_variable: bool) -> Option<usize> {
        let (DispatchTensor { kind, autodiff }, at) = (tensor, self.tensors.len());
        let kind = if let DispatchTensorKind::Autodiff(inner) = kind { *inner } else { kind };
        let tensor = match kind {
            DispatchTensorKind::Flex(BackendTensor::Float(tensor)) => tensor,
            DispatchTensorKind::Flex(BackendTensor::Autodiff(tensor)) => {
                if is_variable && tensor.is_tracked() {
                    self.parents.add(at, &tensor);
                }
                tensor.into_primitive()
            }
            _ => return None,
        };
        self.autodiff = self.autodiff.merge(autodiff);
        (tensor.dtype() == DType::F32).then(|| self.tensors.push(dense(tensor)))?;
        Some(at)
    }

    pub(super) fn run<const D: usize>(self, op: impl Op + 'static) -> Tensor<D> {
        let Self { tensors: inputs, mut parents, autodiff } = self;
        if parents.guards.is_empty() {
            parents.guards.extend(parents.leaf);
        }
        let lift = |output| match autodiff {
            DispatchAutodiffContext::Disabled => wrap(output),
            _ => DispatchTensor { autodiff, ..Dispatch::from_inner(wrap(output)) },
        };
        // Burn keeps even an untracked node until some later backward pass, which may never come.
        if parents.guards.is_empty() {
            return Tensor::from_dispatch(lift(op.evaluate(&inputs)));
        }
        let mut saved = Vec::new();
        let output = lift(op.forward(&inputs, &mut saved));
        let pass = Arc::new(Pass { op, inputs, saved, parents: parents.ids });
        Tensor::from_dispatch(<Dispatch as FusedOps>::record(output, parents.guards, pass))
    }
}

type Guards = SmallVec<[NodeGuard; MAX_INPUTS]>;

#[backend_extension(Flex, Autodiff)]
trait FusedOps: Backend {
    /// Makes `output` the result of a node with these parents.
    fn record(
        output: FloatTensor<Self>,
        parents: Guards,
        pass: Arc<Pass<dyn Op>>,
    ) -> FloatTensor<Self>;
}

impl FusedOps for Flex {
    fn record(output: FlexTensor, _: Guards, _: Arc<Pass<dyn Op>>) -> FlexTensor {
        output
    }
}

impl<C: CheckpointStrategy> FusedOps for Autodiff<Flex, C> {
    fn record(
        output: FloatTensor<Self>,
        parents: Guards,
        pass: Arc<Pass<dyn Op>>,
    ) -> FloatTensor<Self> {
        let (count, mut parents) = (parents.len(), parents.into_iter());
        // Burn fixes a node's number of parents at compile time.
        macro_rules! with_count {
            ($($count:literal)*) => {
                match count {
                    $($count => {
                        let parents = [(); $count].map(|()| parents.next().expect("counted"));
                        match Node.prepare::<C>(parents).compute_bound().stateful() {
                            OpsKind::Tracked(node) => node.finish(pass, output.into_primitive()),
                            OpsKind::UnTracked(_) => output,
                        }
                    })*
                    _ => output,
                }
            };
        }
        const { assert!(MAX_INPUTS == 9) };
        with_count!(1 2 3 4 5 6 7 8 9)
    }
}

#[derive(Debug)]
struct Node;

#[derive(Debug)]
struct Pass<O: ?Sized> {
    inputs: Vec<FlexTensor>,
    saved: Vec<FlexTensor>,
    parents: [Option<NodeId>; MAX_INPUTS],
    op: O,
}

impl<const N: usize> Backward<Flex, N> for Node {
    type State = Arc<Pass<dyn Op>>;

    fn backward(self, ops: Ops<Self::State, N>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (grad, pass) = (dense(grads.consume::<Flex>(&ops.node)), ops.state);
        pass.op.backward(
            &pass.inputs,
            &pass.saved,
            grad,
            &mut Sink { parents: pass.parents, grads },
        );
    }
}
