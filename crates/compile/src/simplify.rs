//! Makes a differentiated graph cheap: repeated and dead work goes, and neighbours join into one kernel.

use stoke_kernels::Function::{Add, Mul, MulAdd, Relu, ReluSlope, TanhSlope};
use stoke_kernels::{Reduction, Spread};

use crate::graph::{Graph, Node, Op, Value, len};

/// In a row shorter than this, a kernel would spend more on each row's start than a broadcast copy costs.
const SHORTEST_ROW: usize = 8;

/// Returns the graph that computes `results`, and renumbers them for it.
pub(crate) fn simplify(graph: &Graph, results: &mut [Value]) -> Graph {
    // Without the marks for differentiation, more nodes turn out to be equal.
    let mut graph = rebuild(graph, results, |new, node| match node.op {
        Op::StopGradient => node.args[0],
        Op::Gated(_) => new.add(Op::Map(Mul), &node.args, &node.shape),
        op => new.add(op, &node.args, &node.shape),
    });
    let uses = graph.uses(results);
    for at in 0..graph.nodes.len() {
        if let Some((op, args)) = fused(&graph, &graph.nodes[at], &uses) {
            (graph.nodes[at].op, graph.nodes[at].args) = (op, args);
        }
    }
    rebuild(&graph, results, |new, mut node| {
        if matches!(node.op, Op::Map(_)) && !is_read_in_place(new, &node) {
            for arg in &mut node.args {
                if ![1, len(&node.shape)].contains(&len(&new[*arg].shape)) {
                    *arg = new.add(Op::Broadcast, &[*arg], &node.shape);
                }
            }
        }
        new.add(node.op, &node.args, &node.shape)
    })
}

/// Passes each node that `results` need through `add`, with its arguments in the new graph.
fn rebuild(graph: &Graph, results: &mut [Value], add: impl Fn(&mut Graph, Node) -> Value) -> Graph {
    let (mut new, mut values) = (Graph::default(), vec![Value(0); graph.nodes.len()]);
    for (at, uses) in graph.uses(results).into_iter().enumerate() {
        if uses > 0 {
            let mut node = graph.nodes[at].clone();
            node.args.iter_mut().for_each(|arg| *arg = values[arg.0]);
            values[at] = add(&mut new, node);
        }
    }
    results.iter_mut().for_each(|result| *result = values[result.0]);
    new
}

/// One operation that does the work of `node` and of an argument that nothing else reads.
fn fused(graph: &Graph, node: &Node, uses: &[usize]) -> Option<(Op, Vec<Value>)> {
    let own = |arg: Value| (uses[arg.0] == 1).then(|| &graph[arg]);
    let product = |has_bias, finish| Op::Product { transposes_left: false, has_bias, finish };
    let has_shape = |arg: &Value, shape: &[usize]| graph[*arg].shape == shape;
    match (&node.op, &node.args[..]) {
        (Op::Map(Add), &[a, b]) => [[a, b], [b, a]].into_iter().find_map(|[inner, addend]| {
            let inner = own(inner).filter(|inner| inner.shape == node.shape)?;
            let op = match inner.op {
                Op::Map(Mul) => Op::Map(MulAdd),
                ref op
                    if *op == product(false, None) && has_shape(&addend, &[1, node.shape[1]]) =>
                {
                    product(true, None)
                }
                _ => return None,
            };
            Some((op, [&inner.args[..], &[addend]].concat()))
        }),
        (&Op::Map(finish @ (Relu | ReluSlope | TanhSlope)), [inner, rest @ ..])
            if node.args.iter().all(|arg| has_shape(arg, &node.shape)) =>
        {
            let inner = own(*inner)?;
            let has_bias = [false, true].into_iter().find(|&it| inner.op == product(it, None))?;
            Some((product(has_bias, Some(finish)), [&inner.args[..], rest].concat()))
        }
        (Op::Reduce(Reduction::Sum, _), &[inner]) => {
            let inner = own(inner).filter(|inner| inner.op == Op::Map(Mul))?;
            let is_even = inner.args.iter().all(|arg| has_shape(arg, &inner.shape));
            is_even.then(|| (node.op.clone(), inner.args.clone()))
        }
        _ => None,
    }
}

fn is_read_in_place(graph: &Graph, node: &Node) -> bool {
    let args: Vec<_> = node.args.iter().map(|&arg| graph.shape(arg)).collect();
    spreads(&node.shape, &args).is_some_and(|(cols, _)| cols >= SHORTEST_ROW.min(len(&node.shape)))
}

/// The longest rows into which an element-wise operation of this shape can be cut so that the kernel does
/// its broadcasting, and how each argument falls on them.
pub(crate) fn spreads(shape: &[usize], args: &[Vec<usize>]) -> Option<(usize, Vec<Spread>)> {
    (0..shape.len()).find_map(|cut| {
        let spread = |arg: &Vec<usize>| {
            let [rows, cols] = [len(&arg[..cut]), len(&arg[cut..])];
            match (rows == len(&shape[..cut]), cols == len(&shape[cut..])) {
                (true, true) => Some(Spread::Full),
                _ if rows * cols == 1 => Some(Spread::Scalar),
                (false, true) if rows == 1 => Some(Spread::Row),
                (true, false) if cols == 1 => Some(Spread::Column),
                _ => None,
            }
        };
        Some((len(&shape[cut..]), args.iter().map(spread).collect::<Option<_>>()?))
    })
}
