//! Reverse-mode differentiation, with one rule for each primitive. Where a function has a kink or a tie,
//! the rule is that of Burn's own autodiff, or PyTorch's where Burn leaves it undefined.

mod functions;
mod parts;

use std::ops::Range;

use stoke_kernels::Function::*;
use stoke_kernels::{Combine, Reduction, Scan};

use crate::graph::{Graph, Node, Op, Product, Value};
use functions::map_rule;
use parts::Parts;
pub(crate) use parts::Stacking;

/// Adds the gradient of the sum of `loss` by each of `params`. One that `loss` does not depend on has none.
pub(crate) fn gradients(
    graph: &mut Graph,
    loss: Value,
    params: &[Value],
    stacking: Stacking,
) -> Vec<Option<Value>> {
    let count = graph.nodes.len();
    let mut is_tracked = vec![false; count];
    params.iter().for_each(|param| is_tracked[param.0] = true);
    for (at, node) in graph.nodes.iter().enumerate() {
        is_tracked[at] |= variables(node).iter().any(|arg| is_tracked[arg.0]);
    }

    let (mut parts, mut grads) = (vec![Parts::default(); count], vec![None; count]);
    parts[loss.0].wholes.extend(is_tracked[loss.0].then(|| graph.number(1.0, loss)));
    for at in (0..count).rev() {
        let mut own = std::mem::take(&mut parts[at]);
        if let Some((arg, columns)) = few_tracked_columns(graph, Value(at), &is_tracked) {
            own.wholes.retain(|&term| {
                let narrow = graph.columns_of_product(term, columns.clone());
                parts[arg.0].wholes.extend(narrow);
                narrow.is_none()
            });
        }
        grads[at] = own.sum(graph, Value(at), stacking);
        let Some(grad) = grads[at] else { continue };
        let node = graph.nodes[at].clone();
        for (place, &arg) in variables(&node).iter().enumerate().filter(|it| is_tracked[it.1.0]) {
            match node.op {
                Op::Slice { axis, start } => parts[arg.0].add_slice(axis, start, grad),
                _ => parts[arg.0].wholes.push(rule(graph, &node, Value(at), place, grad)),
            }
        }
    }
    params.iter().map(|param| grads[param.0]).collect()
}

/// The arguments that a gradient flows back to.
fn variables(node: &Node) -> &[Value] {
    match node.op {
        Op::StopGradient | Op::Exact | Op::Reduce(Reduction::ArgMax, _) => &[],
        Op::ArgSort { .. } | Op::Scan(Scan::ArgMax, _) | Op::Map(Less | LessOrEqual | Equal) => &[],
        Op::Gated(_) | Op::Gather(_) | Op::Scatter(..) => &node.args[..1],
        _ => &node.args,
    }
}

/// The one part of a `cat` that needs a gradient, with its columns, if it has at most half of them. Such are the actions in a critic's input.
fn few_tracked_columns(
    graph: &Graph,
    joined: Value,
    is_tracked: &[bool],
) -> Option<(Value, Range<usize>)> {
    let Node { op: Op::Concat(1), args, shape } = &graph[joined] else { return None };
    let mut tracked = (0..args.len()).filter(|&place| is_tracked[args[place].0]);
    let place = tracked.next().filter(|_| tracked.next().is_none())?;
    let columns = range_of_part(graph, args, place, 1);
    (2 * columns.len() <= shape[1]).then_some((args[place], columns))
}

/// Where the part number `place` lies along the axis on which `parts` are joined.
fn range_of_part(graph: &Graph, parts: &[Value], place: usize, axis: usize) -> Range<usize> {
    let before = parts[..place].iter().map(|&part| graph[part].shape[axis]).sum();
    before..before + graph[parts[place]].shape[axis]
}

/// The gradient of argument number `place`. A mask never asks for one, since nothing that makes it is tracked.
fn rule(graph: &mut Graph, node: &Node, output: Value, place: usize, grad: Value) -> Value {
    let (args, shape) = (&node.args[..], graph.shape(node.args[place]));
    match node.op {
        Op::Reshape => graph.reshape(grad, &shape),
        Op::Broadcast => graph.sum_to(grad, &shape),
        Op::Permute(ref axes) => graph.unpermute(grad, axes),
        Op::View(ref window) => graph.place(grad, window.clone(), &shape),
        Op::Place(ref window) => graph.view(grad, window.clone(), &shape),
        Op::Concat(axis) => graph.slice(grad, axis, range_of_part(graph, args, place, axis)),
        Op::Map(function) => {
            let each = map_rule(graph, function, args, output, place, grad);
            graph.sum_to(each, &shape)
        }
        Op::Gated(slope) => graph.map(slope, &[grad, args[0], args[1]]),
        Op::Reduce(Reduction::Sum, _) => graph.broadcast(grad, &shape),
        Op::Reduce(Reduction::Max, axis) => {
            let winners = graph.reduce(Reduction::ArgMax, args[0], axis);
            graph.scatter(Combine::Sum, grad, winners, axis, shape[axis])
        }
        Op::Scan(Scan::Sum, axis) => {
            let reversed = graph.flip(grad, &[axis]);
            let sums = graph.scan(Scan::Sum, &[reversed], axis);
            graph.flip(sums, &[axis])
        }
        Op::Scan(Scan::Product, axis) => {
            cumulative_product_rule(graph, args[0], output, axis, grad)
        }
        Op::Product(product @ Product { patches: Some(sliding), .. }) => match place {
            0 => graph.transposed_convolution(grad, args[1], sliding, &shape),
            _ => graph.add(
                Op::Product(Product { transposes_left: true, ..product }),
                &[args[0], grad],
                &shape,
            ),
        },
        Op::Product(Product { transposes_left, .. }) => match (place, transposes_left) {
            (0, false) => {
                let right = graph.transpose(args[1]);
                graph.product(grad, right)
            }
            (0, true) => {
                let grad = graph.transpose(grad);
                graph.product(args[1], grad)
            }
            (_, false) => graph.transposed_product(args[0], grad),
            (_, true) => graph.product(args[0], grad),
        },
        Op::Gather(axis) => {
            let indices = graph.broadcast(args[1], &node.shape);
            graph.scatter(Combine::Sum, grad, indices, axis, shape[axis])
        }
        Op::Scatter(combine, axis) => {
            let indices = graph.broadcast(args[1], &shape);
            let picked = graph.gather(grad, indices, axis);
            let slope = match combine {
                Combine::Sum | Combine::Last => return picked,
                Combine::Product => other_factors(graph, args[0], indices, axis, node.shape[axis]),
                Combine::Max => shares_of_maximum(graph, args[0], indices, axis, output),
            };
            graph.map(Mul, &[picked, slope])
        }
        Op::Standardize(eps) => graph.add(Op::StandardizeSlope(eps), &[grad, args[0]], &shape),
        Op::Slice { .. } => unreachable!("the gradients of slices are joined as parts"),
        Op::Source(_)
        | Op::Constant(_)
        | Op::StopGradient
        | Op::Exact
        | Op::ArgSort { .. }
        | Op::Reduce(Reduction::ArgMax, _)
        | Op::Scan(Scan::ArgMax, _) => unreachable!("no gradient flows back through {:?}", node.op),
        Op::Pack { .. } | Op::StandardizeSlope(_) | Op::Scan(Scan::DiscountedSum, _) => {
            unreachable!("{:?} is made only by later stages", node.op)
        }
    }
}

/// The gradient of `x` in `y = cumprod(x)`: the product of the factors before each, times what those after it make
/// of the gradients. Nothing is divided, so it is right at zeros.
fn cumulative_product_rule(
    graph: &mut Graph,
    x: Value,
    y: Value,
    axis: usize,
    grad: Value,
) -> Value {
    let (one, len) = (graph.filled(1.0, &[1]), graph[x].shape[axis]);
    let [grad, x] = [grad, x].map(|value| graph.flip(value, &[axis]));
    let [before, discounts] = [y, x].map(|value| {
        let padded = graph.pad(value, axis, [1, 0], one);
        graph.slice(padded, axis, 0..len)
    });
    let sums = graph.scan(Scan::DiscountedSum, &[grad, discounts], axis);
    let after = graph.flip(sums, &[axis]);
    graph.map(Mul, &[before, after])
}

/// The product of the other factors that share each pick's index, along an axis of length `len`.
fn other_factors(
    graph: &mut Graph,
    picks: Value,
    indices: Value,
    axis: usize,
    len: usize,
) -> Value {
    let is_zero = graph.map_with(Equal, picks, 0.0);
    let nonzero = graph.map(Add, &[picks, is_zero]);
    let [zeros, product] =
        [(Combine::Sum, is_zero), (Combine::Product, nonzero)].map(|(combine, each)| {
            let combined = graph.scatter(combine, each, indices, axis, len);
            graph.gather(combined, indices, axis)
        });
    let has_no_other_zero = graph.map(Equal, &[zeros, is_zero]);
    let others = graph.map(Div, &[product, nonzero]);
    graph.map(Mul, &[others, has_no_other_zero])
}

/// Each pick's share of the maximum at its index. Those that tie share it evenly.
fn shares_of_maximum(
    graph: &mut Graph,
    picks: Value,
    indices: Value,
    axis: usize,
    maxima: Value,
) -> Value {
    let largest = graph.gather(maxima, indices, axis);
    let wins = graph.map(Equal, &[picks, largest]);
    let winners = graph.scatter(Combine::Sum, wins, indices, axis, graph[maxima].shape[axis]);
    let winners = graph.gather(winners, indices, axis);
    graph.map(Div, &[wins, winners])
}
