//! The autodiff graph behind a tensor, which shows where `detach` has cut it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use burn::backend::autodiff::checkpoint::base::Checkpointer;
use burn::backend::autodiff::checkpoint::strategy::NoCheckpointing;
use burn::backend::autodiff::grads::Gradients as NodeGradients;
use burn::backend::autodiff::ops::{Backward, Ops, OpsKind};
use burn::backend::{Backend, BackendTensor, DispatchTensor, DispatchTensorKind};
use burn::tensor::{Gradients, Tensor};

thread_local!(static IS_UNFUSED: Cell<bool> = const { Cell::new(false) });

/// Runs `f` with Stoke's layers made of Burn's own operations on this thread, as they are in a recording.
pub fn unfused<T>(f: impl FnOnce() -> T) -> T {
    struct Scope(bool);
    impl Drop for Scope {
        fn drop(&mut self) {
            IS_UNFUSED.set(self.0);
        }
    }
    let _scope = Scope(IS_UNFUSED.replace(true));
    f()
}

pub(crate) fn is_unfused() -> bool {
    IS_UNFUSED.get()
}

/// The nodes that a backward pass went through.
#[derive(Debug, Default)]
pub struct Tape {
    /// The node of the loss.
    pub root: u64,
    /// Each node's tracked arguments, with repeats. A node has a higher number than its arguments.
    pub parents: BTreeMap<u64, Vec<u64>>,
}

/// Evaluates `$then` with the `BackendTensor` inside an autodiff tensor, on the devices that Stoke compiles for.
macro_rules! with_backend {
    ($kind:expr, $tensor:ident => $then:expr) => {
        match $kind {
            #[cfg(feature = "flex")]
            DispatchTensorKind::Flex($tensor) => $then,
            #[cfg(feature = "cube")]
            DispatchTensorKind::Cube($tensor) => $then,
            // This has no autodiff, and keeps the match whole in a build with neither.
            DispatchTensorKind::Capture($tensor) => $then,
            #[allow(unreachable_patterns, reason = "the features decide what is left")]
            _ => None,
        }
    };
}

impl Tape {
    /// The number of a tracked tensor's node.
    pub fn node(tensor: &DispatchTensor) -> Option<u64> {
        let DispatchTensorKind::Autodiff(inner) = &tensor.kind else { return None };
        with_backend!(&**inner, tensor => node(tensor))
    }

    /// The backward pass of `loss`, with its nodes. `None` means that it is not tracked.
    pub fn backward(mut loss: DispatchTensor) -> Option<(Gradients, Self)> {
        let (root, listing) = (Self::node(&loss)?, Listing::default());
        let DispatchTensorKind::Autodiff(inner) = &mut loss.kind else { return None };
        with_backend!(&mut **inner, tensor => add_reader(tensor, Arc::clone(&listing)))?;
        let gradients = Tensor::<1>::from_dispatch(loss).backward();
        let mut parents = parse(listing.get()?);
        parents.retain(|&node, _| node <= root);
        Some((gradients, Self { root, parents }))
    }
}

fn node<B: Backend>(tensor: &BackendTensor<B>) -> Option<u64> {
    let BackendTensor::Autodiff(tensor) = tensor else { return None };
    tensor.is_tracked().then(|| tensor.id().value)
}

type Listing = Arc<OnceLock<String>>;

/// Puts a [`Reader`] on top of the tensor.
fn add_reader<B: Backend>(tensor: &mut BackendTensor<B>, listing: Listing) -> Option<()> {
    let BackendTensor::Autodiff(tensor) = tensor else { return None };
    let node = Backward::<B, 1>::prepare::<NoCheckpointing>(Reader, [tensor.node()]);
    let OpsKind::Tracked(node) = node.compute_bound().stateful() else { return None };
    *tensor = node.finish(listing, tensor.primitive().clone());
    Some(())
}

/// The identity, whose backward step writes the graph down.
///
/// Burn hands each step a `Checkpointer` that holds the whole graph, and shows it in no other way than by `Debug`.
#[derive(Debug)]
struct Reader;

impl<B: Backend> Backward<B, 1> for Reader {
    type State = Listing;

    fn backward(self, ops: Ops<Listing, 1>, grads: &mut NodeGradients, graph: &mut Checkpointer) {
        ops.state.get_or_init(|| format!("{graph:?}"));
        let grad = grads.consume::<B>(&ops.node);
        if let [Some(parent)] = ops.parents {
            grads.register::<B>(parent.id, grad);
        }
    }
}

/// Reads `node_tree: NodeTree { map: {NodeId { value: 7 }: [NodeId { value: 3 }, ..], ..} }`.
fn parse(listing: &str) -> BTreeMap<u64, Vec<u64>> {
    let (_, tree) = listing.rsplit_once("node_tree").expect("the pinned Burn has this field");
    let entry = |text: &str| {
        let words = text.split(|letter: char| !letter.is_ascii_digit());
        let mut nodes = words.filter_map(|word| word.parse().ok());
        Some((nodes.next()?, nodes.collect()))
    };
    tree.split(']').filter_map(entry).collect()
}
