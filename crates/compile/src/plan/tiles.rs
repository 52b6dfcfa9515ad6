//! Decides whether a batch is cut into tiles, how tall they are, and how many lanes share them.

use std::collections::HashSet;
use std::ops::Range;

use stoke_kernels::TILE_ROWS;

use crate::graph::{Graph, Node, Op, len};

/// Fewer multiply-adds are not worth a second thread.
pub(super) const LEAST_WORK: usize = 1 << 19;
/// The multiply-adds that are worth a lane beyond the first two.
const LANE_WORK: usize = 1 << 24;
/// The multiply-adds that a lane needs for each element of its sums, which have to be added to the other lanes'.
const WORK_PER_SUM: usize = 256;
pub(super) const MOST_LANES: usize = 16;
/// The multiply-adds of products that are large enough to be shared out one by one.
const SPREAD_WORK: usize = 1 << 28;
/// A weight that is used less often takes longer to read than to use.
const FEWEST_USES: usize = 32;
/// How often a tile uses each weight that it reads. Less reads them too often, and more leaves the cache.
const TILE_USES: usize = 72;
/// The elements of a weight that does not stay in the cache, and by whose columns threads can share a product.
pub(super) const LARGE_WEIGHT: usize = 1 << 18;
/// The elements of a tile's largest value, where element-wise work dominates. A dozen such stay in the cache.
const TILE_ELEMENTS: usize = 1 << 14;
/// The elements of all a lane's values, if they stay in the cache together. Cutting such a lane only starts more kernels.
const CACHED_ELEMENTS: usize = 1 << 17;
/// The start of a kernel takes as long as reading this many weights.
const STEP_COST: usize = 64;
/// Each tile has steps of its own in the plan.
const MOST_STEPS: usize = 1 << 17;

/// Roughly, in multiply-adds of a product.
pub(super) fn work(graph: &Graph, node: &Node) -> usize {
    let shapes = || node.args.iter().map(|&arg| &graph[arg].shape);
    match node.op {
        Op::Product(_) => {
            let right = &graph[node.args[1]].shape;
            len(&node.shape) * right[right.len() - 2]
        }
        Op::ArgSort { .. } => 64 * len(&node.shape),
        _ => 4 * shapes().fold(len(&node.shape), |most, shape| len(shape).max(most)),
    }
}

/// The rows of each tile of each lane, for these nodes with whether each is a sum over rows. Each lane keeps
/// `sums` elements of such sums. No lane means that they had better run whole.
pub(super) fn lanes(
    graph: &Graph,
    nodes: &[(&Node, bool)],
    rows: usize,
    sums: usize,
) -> Vec<Vec<Range<usize>>> {
    let (mut total, mut products, mut large, mut reads) = (0, 0, 0, 0);
    let mut weights = HashSet::new();
    for &(node, is_sum) in nodes {
        let work = work(graph, node);
        total += work;
        let Op::Product(product) = node.op else { continue };
        products += work;
        if node.shape.len() == 2 {
            let weight = if is_sum { node } else { &graph[node.args[1]] };
            let size = len(&weight.shape);
            large += if size >= LARGE_WEIGHT && product.patches.is_none() { work } else { 0 };
            reads += size;
            weights.extend((!is_sum).then_some((node.args[1], size)));
        }
    }
    let distinct: usize = weights.iter().map(|(_, size)| size).sum();
    let is_thin = rows < FEWEST_USES && products < FEWEST_USES * distinct;
    let spreads_by_itself = total >= SPREAD_WORK && 2 * large > total;
    if rows < 2 || total < LEAST_WORK || is_thin || spreads_by_itself {
        return Vec::new();
    }

    let uses = match distinct {
        // Each tile reads such weights from memory.
        LARGE_WEIGHT.. => 4 * TILE_USES,
        // An unroll finds its weights in the cache from step to step, and keeps much for each row.
        _ if reads > 8 * distinct => TILE_USES / 4,
        _ => TILE_USES,
    };
    let mut height =
        (uses * (reads + STEP_COST * nodes.len()) * rows).div_ceil(products.max(total / 2));
    if 2 * products < total {
        let largest = nodes.iter().fold(1, |most, (node, _)| len(&node.shape).max(most));
        height = height.min((TILE_ELEMENTS * rows).div_ceil(largest));
    }
    let height = height.min(TILE_USES);
    let worth = (total / LANE_WORK.max(WORK_PER_SUM * sums)).min(rows.div_ceil(height));
    let lanes = 1 << worth.clamp(2, MOST_LANES).ilog2();
    let elements: usize =
        nodes.iter().filter(|(_, is_sum)| !is_sum).map(|(node, _)| len(&node.shape)).sum();
    let each = if elements <= lanes * CACHED_ELEMENTS { 1 } else { rows.div_ceil(lanes * height) };
    let each = each.min(MOST_STEPS / (lanes * nodes.len())).min(rows / lanes).max(1);

    let count = lanes * each;
    let unit = if rows / count >= 2 * TILE_ROWS { TILE_ROWS } else { 1 };
    let edge = |at: usize| (at * rows / count).next_multiple_of(unit).min(rows);
    let lane =
        |lane: usize| (lane * each..(lane + 1) * each).map(|at| edge(at)..edge(at + 1)).collect();
    (0..lanes).map(lane).collect()
}
