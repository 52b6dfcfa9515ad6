//! The backend extension: runs any [`Op`] as one node of Burn's autodiff graph.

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
use smallvec::SmallVec;

use super::{from_array, to_array};
use crate::{Array, MAX_INPUTS, Op, Sink};

/// Where an operation's inputs stand in the autodiff graph.
#[derive(Debug)]
pub(crate) struct Parents {
    /// The node of each input.
    ids: [Option<NodeId>; MAX_INPUTS],
    guards: Guards,
    /// The first input that is a leaf of the graph, such as a parameter.
    ///
    /// Burn spends microseconds on each parent of a node. A leaf has no backward step to wait for, and
    /// takes its gradient by id, so one is named only where the node would otherwise have no parent.
    leaf: Option<NodeGuard>,
    autodiff: DispatchAutodiffContext,
}

impl Default for Parents {
    fn default() -> Self {
        let autodiff = DispatchAutodiffContext::Disabled;
        Self { ids: [None; MAX_INPUTS], guards: Guards::new(), leaf: None, autodiff }
    }
}

impl Parents {
    pub(crate) fn add(&mut self, at: usize, input: &DispatchTensor) {
        self.autodiff = self.autodiff.merge(input.autodiff);
        if let DispatchTensorKind::Autodiff(inner) = &input.kind
            && let DispatchTensorKind::Flex(BackendTensor::Autodiff(input)) = &**inner
            && input.is_tracked()
        {
            self.ids[at] = Some(input.id());
            if Autodiff::<Flex>::float_is_require_grad(input) {
                self.leaf.get_or_insert_with(|| input.node());
            } else {
                self.guards.push(input.node());
            }
        }
    }

    pub(crate) fn run(self, op: impl Op + 'static, inputs: Vec<Array>) -> DispatchTensor {
        let Self { ids, mut guards, leaf, autodiff } = self;
        if guards.is_empty() {
            guards.extend(leaf);
        }
        let lift = |output: Array| match autodiff {
            DispatchAutodiffContext::Disabled => output.into_dispatch(),
            _ => DispatchTensor { autodiff, ..Dispatch::from_inner(output.into_dispatch()) },
        };
        // Burn keeps even an untracked node until some later backward pass, which may never come.
        if guards.is_empty() {
            return lift(op.evaluate(&inputs));
        }
        let mut saved = Vec::new();
        let output = lift(op.forward(&inputs, &mut saved));
        let pass = Arc::new(Pass { op, inputs, saved, parents: ids });
        <Dispatch as FusedOps>::record(output, guards, pass)
    }
}

/// Burn's gradients, as one node sees them.
struct Ledger<'a> {
    parents: [Option<NodeId>; MAX_INPUTS],
    grads: &'a mut Gradients,
}

impl Sink for Ledger<'_> {
    fn wants(&self, input: usize) -> bool {
        self.parents[input].is_some()
    }

    fn give(&mut self, input: usize, grad: Array) {
        if let Some(node) = self.parents[input] {
            self.grads.register::<Flex>(node, from_array(grad));
        }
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
    inputs: Vec<Array>,
    saved: Vec<Array>,
    parents: [Option<NodeId>; MAX_INPUTS],
    op: O,
}

impl<const N: usize> Backward<Flex, N> for Node {
    type State = Arc<Pass<dyn Op>>;

    fn backward(self, ops: Ops<Self::State, N>, grads: &mut Gradients, _: &mut Checkpointer) {
        let (grad, pass) = (to_array(&grads.consume::<Flex>(&ops.node)), ops.state);
        pass.op.backward(
            &pass.inputs,
            &pass.saved,
            grad,
            &mut Ledger { parents: pass.parents, grads },
        );
    }
}
