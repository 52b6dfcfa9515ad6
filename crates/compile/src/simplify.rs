//! Makes a differentiated graph cheap: repeated and dead work goes, and neighbours join into one kernel.

use stoke_kernels::Function::{Add, Mul, MulAdd, Relu, ReluOfMulAdd, ReluSlope, TanhSlope};
use stoke_kernels::{FEW_ROWS, Reduction, Spread, needs_no_packing, packed_cols};

use crate::graph::{Graph, Node, Op, Product, Value, len};

/// The shortest row that is broadcast in place. In a shorter one, a kernel would spend more on each row's start than a
/// broadcast copy costs.
const SHORTEST_ROW: usize = 8;

/// Returns the graph that computes `results`, and renumbers them for it.
pub(crate) fn simplify(graph: &Graph, results: &mut [Value]) -> Graph {
    // Without the marks for differentiation, more nodes turn out to be equal.
    let mut graph = graph.rebuild(results, |new, node| match node.op {
        Op::StopGradient => node.args[0],
        Op::Gated(_) => new.add(Op::Map(Mul), &node.args, &node.shape),
        Op::Reshape => new.reshape(node.args[0], &node.shape),
        _ => next_to_argument(new, &node)
            .unwrap_or_else(|| new.add(node.op, &node.args, &node.shape)),
    });
    let uses = graph.uses(results);
    for at in 0..graph.nodes.len() {
        if let Some((op, args)) = fused(&graph, &graph.nodes[at], &uses) {
            (graph.nodes[at].op, graph.nodes[at].args) = (op, args);
        }
    }
    let graph = graph.rebuild(results, |new, mut node| {
        pack_weight(new, &mut node);
        if matches!(node.op, Op::Map(_)) && !is_read_in_place(new, &node) {
            for arg in &mut node.args {
                if ![1, len(&node.shape)].contains(&len(&new[*arg].shape)) {
                    *arg = new.add(Op::Broadcast, &[*arg], &node.shape);
                }
            }
        }
        new.add(node.op, &node.args, &node.shape)
    });
    // This drops the transposes that only a packing reads.
    graph.rebuild(results, |new, node| new.add(node.op, &node.args, &node.shape))
}

/// Packs a weight that is too large to be read where it lies, once for all tiles and steps.
fn pack_weight(graph: &mut Graph, node: &mut Node) {
    let Op::Product(product @ Product { transposes_left: false, .. }) = &mut node.op else {
        return;
    };
    let weight = &graph[node.args[1]];
    let &[depth, cols] = &weight.shape[..] else { return };
    let is_grouped = product.patches.is_some_and(|sliding| sliding.groups > 1);
    // A transpose is a copy in any case.
    let transposes = matches!(weight.op, Op::Permute(_));
    let is_cached = needs_no_packing([depth, cols], !transposes && product.patches.is_none());
    if !is_cached && cols >= SHORTEST_ROW && node.shape[0] > FEW_ROWS && !is_grouped {
        let matrix = if transposes { weight.args[0] } else { node.args[1] };
        node.args[1] = graph.add(Op::Pack { transposes }, &[matrix], &[depth, packed_cols(cols)]);
        product.is_packed = true;
    }
}

/// Moves a reshape out from between two operations that may join.
fn next_to_argument(graph: &mut Graph, node: &Node) -> Option<Value> {
    let is_reshaped = |arg: &&Value| {
        let is_joinable =
            matches!(graph[graph.base(**arg)].op, Op::Product(_) | Op::Map(Add | Mul));
        graph[**arg].op == Op::Reshape && is_joinable
    };
    let joining = if node.op == Op::Map(Add) { 2 } else { 1 };
    let first = *node.args.iter().take(joining).find(is_reshaped)?;
    let inner = graph[graph.base(first)].clone();
    let is_full = |arg: &Value, node: &Node| graph[*arg].shape == node.shape;
    let is_bias = |arg: &Value| {
        let cols = len(&graph[*arg].shape);
        [&graph[*arg], node, &inner].iter().all(|it| it.shape.last() == Some(&cols))
    };
    match (&node.op, &inner.op) {
        (Op::Map(Add | Relu | ReluSlope | TanhSlope), Op::Product(_) | Op::Map(Add))
            if is_full(&first, node)
                && node.args.iter().all(|arg| is_full(arg, node) || is_bias(arg)) =>
        {
            let mut row = inner.shape.clone();
            row.iter_mut().rev().skip(1).for_each(|len| *len = 1);
            let reshaped = |&arg: &Value| {
                let is_full = graph[arg].shape == node.shape;
                graph.reshape(arg, if is_full { &inner.shape } else { &row })
            };
            let args: Vec<_> = node.args.iter().map(reshaped).collect();
            let result = graph.add(node.op.clone(), &args, &inner.shape);
            Some(graph.reshape(result, &node.shape))
        }
        (Op::Reduce(Reduction::Sum, _), Op::Map(Mul))
            if inner.args.iter().all(|arg| is_full(arg, &inner)) =>
        {
            let shape = graph.shape(first);
            let factors: Vec<_> =
                inner.args.iter().map(|&arg| graph.reshape(arg, &shape)).collect();
            let products = graph.add(inner.op, &factors, &shape);
            Some(graph.add(node.op.clone(), &[products], &node.shape))
        }
        _ => None,
    }
}

/// One operation that does the work of `node` and of an argument that nothing else reads.
fn fused(graph: &Graph, node: &Node, uses: &[usize]) -> Option<(Op, Vec<Value>)> {
    let own = |arg: Value| (uses[arg.0] == 1).then(|| &graph[arg]);
    let unfinished = |node: &Node| match node.op {
        Op::Product(product @ Product { transposes_left: false, finish: None, .. }) => {
            Some(product).filter(|_| node.shape.len() == 2)
        }
        _ => None,
    };
    let has_shape = |arg: &Value, shape: &[usize]| graph[*arg].shape == shape;
    match (&node.op, &node.args[..]) {
        (Op::Map(Add), &[a, b]) => [[a, b], [b, a]].into_iter().find_map(|[inner, addend]| {
            let inner = own(inner).filter(|inner| inner.shape == node.shape)?;
            let op = match unfinished(inner) {
                _ if inner.op == Op::Map(Mul) => Op::Map(MulAdd),
                Some(product) if !product.has_bias && has_shape(&addend, &[1, node.shape[1]]) => {
                    Op::Product(Product { has_bias: true, ..product })
                }
                Some(product) if has_shape(&addend, &node.shape) => {
                    Op::Product(Product { finish: Some(Add), ..product })
                }
                _ => return None,
            };
            Some((op, [&inner.args[..], &[addend]].concat()))
        }),
        (&Op::Map(finish @ (Relu | ReluSlope | TanhSlope)), [inner, rest @ ..])
            if node.args.iter().all(|arg| has_shape(arg, &node.shape)) =>
        {
            let inner = own(*inner)?;
            if (finish, &inner.op) == (Relu, &Op::Map(MulAdd)) {
                return Some((Op::Map(ReluOfMulAdd), inner.args.clone()));
            }
            let product = Product { finish: Some(finish), ..unfinished(inner)? };
            Some((Op::Product(product), [&inner.args[..], rest].concat()))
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
