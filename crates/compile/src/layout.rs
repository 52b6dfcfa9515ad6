//! Keeps images with their channels last from one layer to the next.
//!
//! Burn's images have their channels first, so a convolution is recorded between two permutations. This pass
//! moves the second past all that follows, until the next layer's first cancels it.

use stoke_kernels::Function::{Add, Div, Mul, Sqrt, Sub};
use stoke_kernels::Reduction;

use crate::graph::{Graph, Node, Op, Value, len};

/// The axes that turn `[count, .., channels]` into `[count, channels, ..]`.
pub(crate) fn channels_first(rank: usize) -> Vec<usize> {
    [0, rank - 1].into_iter().chain(1..rank - 1).collect()
}

/// `[count, channels, ..]` as `[count, .., channels]`.
pub(crate) fn channels_last(shape: &[usize]) -> Vec<usize> {
    [&shape[..1], &shape[2..], &shape[1..2]].concat()
}

/// Returns the graph that computes `results`, and renumbers them for it.
pub(crate) fn lay_out(graph: &Graph, results: &mut [Value]) -> Graph {
    graph.rebuild(results, |new, node| {
        with_channels_last(new, &node).unwrap_or_else(|| match &node.op {
            Op::Reshape => new.reshape(node.args[0], &node.shape),
            Op::Permute(axes) => new.permute(node.args[0], axes),
            _ => new.add(node.op, &node.args, &node.shape),
        })
    })
}

/// The images whose channels were moved first to give `value`.
fn unturned(graph: &Graph, value: Value) -> Option<Value> {
    let Node { op: Op::Permute(axes), args, .. } = &graph[value] else { return None };
    (axes.len() > 2 && *axes == channels_first(axes.len())).then_some(args[0])
}

fn with_channels_last(graph: &mut Graph, node: &Node) -> Option<Value> {
    let rank = node.shape.len();
    let is_turned = |arg: &Value| {
        let is_small = matches!(node.op, Op::Map(_)) && graph[*arg].shape != node.shape;
        !is_small && unturned(graph, graph.base(*arg)).is_some()
    };
    let turned = *node.args.iter().find(|arg| is_turned(arg)).filter(|_| rank > 2)?;
    let (base, axes) = (graph.base(turned), channels_first(rank));
    let shape = channels_last(&node.shape);
    let op = match node.op {
        Op::Standardize(eps) => return group_norm(graph, base, &node.shape, eps),
        Op::Reshape if node.shape[..2] == graph[base].shape[..2] => {
            let images = graph.reshape(unturned(graph, base)?, &shape);
            return Some(graph.permute(images, &axes));
        }
        _ if turned != base => return None,
        Op::Map(_) | Op::Gated(_) | Op::StopGradient | Op::Broadcast => node.op.clone(),
        Op::Reduce(reduction, axis) => Op::Reduce(reduction, axes[axis]),
        Op::Slice { axis, start } => Op::Slice { axis: axes[axis], start },
        Op::Concat(axis) => Op::Concat(axes[axis]),
        Op::Gather(axis) if len(&graph[node.args[1]].shape) == node.shape[axis] => {
            Op::Gather(axes[axis])
        }
        _ => return None,
    };
    let args: Vec<_> = node.args.iter().map(|&arg| graph.unpermute(arg, &axes)).collect();
    let images = graph.add(op, &args, &shape);
    Some(graph.permute(images, &axes))
}

/// Standardises `turned` in the shape `[count, groups, elements]`.
fn group_norm(graph: &mut Graph, turned: Value, shape: &[usize], eps: u32) -> Option<Value> {
    let (images, own) = (unturned(graph, turned)?, graph.shape(turned));
    let (&[count, groups, elements], channels) = (shape, own[1]) else { return None };
    (count == own[0] && channels.is_multiple_of(groups)).then_some(())?;
    let standard = if groups == 1 {
        let rows = graph.reshape(images, shape);
        graph.add(Op::Standardize(eps), &[rows], shape)
    } else {
        // A group's mean, for each of its channels.
        let mean = |graph: &mut Graph, x: Value| {
            let grouped = [count, groups, channels / groups];
            let sums = graph.reduce(Reduction::Sum, x, 1);
            let sums = graph.reshape(sums, &grouped);
            let sums = graph.reduce(Reduction::Sum, sums, 2);
            let means = graph.map_with(Div, sums, elements as f32);
            let means = graph.broadcast(means, &grouped);
            graph.reshape(means, &[count, 1, channels])
        };
        let x = graph.reshape(images, &[count, len(&own[2..]), channels]);
        let center = mean(graph, x);
        let centered = graph.map(Sub, &[x, center]);
        let squares = graph.map(Mul, &[centered, centered]);
        let variance = mean(graph, squares);
        let variance = graph.map_with(Add, variance, f32::from_bits(eps));
        let deviation = graph.map(Sqrt, &[variance]);
        graph.map(Div, &[centered, deviation])
    };
    let standard = graph.reshape(standard, &graph.shape(images));
    let standard = graph.permute(standard, &channels_first(own.len()));
    Some(graph.reshape(standard, shape))
}
