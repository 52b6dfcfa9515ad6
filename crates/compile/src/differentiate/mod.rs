//! Reverse-mode differentiation, with one rule for each primitive. Where a function has a kink or a tie,
//! the rule is that of Burn's own autodiff.

mod parts;

use std::f32::consts::FRAC_2_SQRT_PI;

use stoke_kernels::Function::{self, *};
use stoke_kernels::Reduction;

use crate::graph::{Graph, Node, Op, Product, Value};
use parts::Parts;

/// Adds the gradient of the sum of `loss` by each of `params`. One that `loss` does not depend on has none.
pub(crate) fn gradients(graph: &mut Graph, loss: Value, params: &[Value]) -> Vec<Option<Value>> {
    let count = graph.nodes.len();
    let mut is_tracked = vec![false; count];
    params.iter().for_each(|param| is_tracked[param.0] = true);
    for (at, node) in graph.nodes.iter().enumerate() {
        is_tracked[at] |= variables(node).iter().any(|arg| is_tracked[arg.0]);
    }

    let (mut parts, mut grads) = (vec![Parts::default(); count], vec![None; count]);
    parts[loss.0].wholes.extend(is_tracked[loss.0].then(|| graph.number(1.0, loss)));
    for at in (0..count).rev() {
        grads[at] = std::mem::take(&mut parts[at]).sum(graph, Value(at));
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
        Op::Map(Less | LessOrEqual | Equal) => &[],
        Op::Gated(_) => &node.args[..1],
        _ => &node.args,
    }
}

/// The gradient of argument number `place`. Masks and indices never ask for one, since nothing that makes
/// them is tracked.
fn rule(graph: &mut Graph, node: &Node, output: Value, place: usize, grad: Value) -> Value {
    let (args, shape) = (&node.args[..], graph.shape(node.args[place]));
    match node.op {
        Op::Reshape => graph.reshape(grad, &shape),
        Op::Broadcast => graph.sum_to(grad, &shape),
        Op::Permute(ref axes) => graph.unpermute(grad, axes),
        Op::View(ref window) => graph.place(grad, window.clone(), &shape),
        Op::Place(ref window) => graph.view(grad, window.clone(), &shape),
        Op::Concat(axis) => {
            let before = args[..place].iter().map(|&arg| graph[arg].shape[axis]).sum();
            graph.slice(grad, axis, before..before + shape[axis])
        }
        Op::Map(function) => {
            let each = map_rule(graph, function, args, output, place, grad);
            graph.sum_to(each, &shape)
        }
        Op::Gated(slope) => graph.map(slope, &[grad, args[0], args[1]]),
        Op::Reduce(Reduction::Sum, _) => graph.broadcast(grad, &shape),
        Op::Reduce(Reduction::Max, axis) => {
            let winners = graph.reduce(Reduction::ArgMax, args[0], axis);
            graph.scatter(grad, winners, axis, shape[axis])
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
            graph.scatter(grad, indices, axis, shape[axis])
        }
        Op::Scatter(axis) => {
            let indices = graph.broadcast(args[1], &shape);
            graph.gather(grad, indices, axis)
        }
        Op::Standardize(eps) => graph.add(Op::StandardizeSlope(eps), &[grad, args[0]], &shape),
        ref op => unreachable!("no gradient flows back through {op:?}"),
    }
}

fn map_rule(
    graph: &mut Graph,
    function: Function,
    args: &[Value],
    y: Value,
    place: usize,
    grad: Value,
) -> Value {
    let x = args[place];
    let slope = match (function, place) {
        (Add, _) | (Sub, 0) => return grad,
        (Sub, _) => {
            let sum = graph.sum_to(grad, &graph.shape(x));
            return graph.negate(sum);
        }
        (Sign | Floor | Round | Trunc, _) => return graph.number(0.0, grad),
        (Relu, _) => return graph.map(ReluSlope, &[grad, y]),
        (Tanh, _) => return graph.map(TanhSlope, &[grad, y]),
        (Sigmoid, _) => return graph.map(SigmoidSlope, &[grad, y]),
        (Select, _) => {
            let mut sides = [args[0], graph.number(0.0, grad), graph.number(0.0, grad)];
            sides[place] = grad;
            return graph.map(Select, &sides);
        }
        (Ln, _) => return graph.map(Div, &[grad, x]),
        (Ln1p, _) => {
            let sum = graph.map_with(Add, x, 1.0);
            return graph.map(Div, &[grad, sum]);
        }
        (Sqrt, _) => {
            let twice = graph.map_with(Mul, y, 2.0);
            return graph.map(Div, &[grad, twice]);
        }
        (Div, 0) => return graph.map(Div, &[grad, args[1]]),
        (Div, _) => {
            // The divisor is often one number for a whole row, so the row is summed first.
            let weighted = graph.map(Mul, &[grad, y]);
            let sum = graph.sum_to(weighted, &graph.shape(x));
            let quotient = graph.map(Div, &[sum, x]);
            return graph.negate(quotient);
        }
        (Mul, _) => args[1 - place],
        (Abs, _) => graph.map(Sign, &[x]),
        (Exp, _) => y,
        (Sin, _) => graph.map(Cos, &[x]),
        (Cos, _) => {
            let sine = graph.map(Sin, &[x]);
            graph.negate(sine)
        }
        (Erf, _) => {
            let square = graph.map(Mul, &[x, x]);
            let exponent = graph.negate(square);
            let bell = graph.map(Exp, &[exponent]);
            graph.map_with(Mul, bell, FRAC_2_SQRT_PI)
        }
        (Pow, 0) => {
            let lesser = graph.map_with(Sub, args[1], 1.0);
            let power = graph.map(Pow, &[x, lesser]);
            graph.map(Mul, &[power, args[1]])
        }
        (Pow, _) => {
            let log = graph.map(Ln, &[args[0]]);
            graph.map(Mul, &[log, y])
        }
        _ => unreachable!("no gradient flows back through {function:?}"),
    };
    graph.map(Mul, &[grad, slope])
}
