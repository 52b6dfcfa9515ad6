//! Gives each value its place in memory, and each node its kernel.

use std::collections::HashMap;
use std::ops::Range;

use super::arena::Allocator;
use super::rows::{Schedule, Tiling};
use super::tiles::work;
use super::{Area, Delivery, Kernel, Lane, Plan, Span, Stage, Step};
use crate::graph::{Graph, Op, Value, len};

impl Plan {
    /// For a simplified graph. Its sources in `inputs` are the caller's inputs.
    pub(crate) fn new(graph: &Graph, results: &[Value], inputs: Range<usize>) -> Self {
        let schedule = &Schedule::new(graph, inputs);
        let mut readers = vec![0; graph.nodes.len()];
        let args = schedule.levels.iter().flatten().flat_map(|&value| &graph[value].args);
        args.chain(results).for_each(|&value| readers[graph.base(value).0] += 1);
        let (plan, shared, places, kernels) = Default::default();
        let mut lowering = Lowering { graph, schedule, readers, plan, shared, places, kernels };

        for (at, node) in graph.nodes.iter().enumerate() {
            if let Op::Constant(bits) = &node.op {
                // A constant is written once, so it has one more reader that never finishes.
                lowering.readers[at] += 1;
                let range = lowering.allocate(Value(at));
                lowering.plan.constants.push((range, bits.clone()));
            }
        }
        for (level, nodes) in schedule.levels.iter().enumerate().filter(|it| !it.1.is_empty()) {
            let is_tiled = level % 2 == 1;
            let stage = if is_tiled { lowering.tiled(nodes) } else { lowering.whole(nodes) };
            lowering.plan.stages.push(stage);
            lowering.list(nodes, is_tiled);
        }
        let results = results.iter().map(|&result| lowering.span(result, Area::Own)).collect();
        Self { results, shared_len: lowering.shared.len, ..lowering.plan }
    }
}

struct Lowering<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    /// The reads of each node that are still to come.
    readers: Vec<usize>,
    plan: Plan,
    shared: Allocator,
    /// In the shared arena.
    places: HashMap<Value, Range<usize>>,
    /// The number of a tiled node's kernel, by the tile's height and whether it adds.
    kernels: HashMap<(Value, usize, bool), usize>,
}

/// Where a tiled node writes in a lane's arena.
struct Berth {
    range: Range<usize>,
    /// Whether it has room for all rows of the lane, or only for a tile.
    is_whole: bool,
}

impl<'a> Lowering<'a> {
    fn allocate(&mut self, value: Value) -> Range<usize> {
        let range = self.shared.take(len(&self.graph[value].shape));
        self.places.insert(value, range.clone());
        range
    }

    /// Where a complete value lies, for steps that know the shared arena as `shared`.
    fn span(&self, value: Value, shared: Area) -> Span {
        let value = self.graph.base(value);
        match self.graph[value].op {
            Op::Source(at) => {
                Span { area: Area::Source(at), range: 0..len(&self.graph[value].shape) }
            }
            _ => Span { area: shared, range: self.places[&value].clone() },
        }
    }

    /// Counts the reads of `reader`, and returns the arguments that nothing will read again.
    fn read(&mut self, reader: Value) -> Vec<Value> {
        let args = self.graph[reader].args.iter().map(|&arg| self.graph.base(arg));
        let is_done = |arg: &Value| {
            self.readers[arg.0] -= 1;
            self.readers[arg.0] == 0
        };
        args.filter(is_done).collect()
    }

    fn release(&mut self, done: &[Value]) {
        let ranges = done.iter().filter_map(|value| self.places.get(value));
        ranges.for_each(|range| self.shared.release(range));
    }

    fn whole(&mut self, nodes: &[Value]) -> Stage {
        let step = |&value: &Value| {
            let node = &self.graph[value];
            let shapes: Vec<_> = node.args.iter().map(|&arg| self.graph.shape(arg)).collect();
            let args = node.args.iter().map(|&arg| self.span(arg, Area::Own)).collect();
            let (out, done) = (self.allocate(value), self.read(value));
            self.release(&done);
            self.plan.kernels.push(Kernel::new(&node.op, &node.shape, &shapes, false));
            Step { kernel: self.plan.kernels.len() - 1, out, args }
        };
        Stage::Whole(nodes.iter().map(step).collect())
    }

    fn tiled(&mut self, nodes: &[Value]) -> Stage {
        let Schedule { rows, lanes, .. } = self.schedule;
        let done: Vec<_> = nodes.iter().map(|&value| self.read(value)).collect();
        let rows_of = |tiles: &[Range<usize>]| tiles[0].start..tiles[tiles.len() - 1].end;
        let longest = lanes.iter().map(|tiles| rows_of(tiles).len()).max().unwrap_or(0);
        let tallest = lanes.iter().flatten().map(Range::len).max().unwrap_or(0);

        // What outlives a tile is placed first, so that no tile's own values ever lie there.
        let (mut arena, mut berths) = (Allocator::default(), HashMap::new());
        let kept: Vec<_> = nodes.iter().copied().filter(|node| self.readers[node.0] > 0).collect();
        for &value in &kept {
            let all = self.allocate(value).len();
            let room = if self.tiling(value).is_sum { all } else { all / rows * longest };
            berths.insert(value, Berth { range: arena.take(room), is_whole: true });
        }
        for (&value, done) in nodes.iter().zip(&done) {
            let room = len(&self.graph[value].shape) / rows * tallest;
            berths
                .entry(value)
                .or_insert_with(|| Berth { range: arena.take(room), is_whole: false });
            done.iter().filter_map(|arg| berths.get(arg)).for_each(|it| arena.release(&it.range));
        }
        self.plan.lane_len = self.plan.lane_len.max(arena.len);

        let lane = |tiles: &Vec<Range<usize>>| {
            let (mut lane, own_rows) = (Lane::default(), rows_of(tiles));
            for tile in tiles {
                lane.steps.extend(
                    nodes.iter().map(|&node| self.step(node, tile, own_rows.start, &berths)),
                );
            }
            for value in &kept {
                let (is_sum, all) = (self.tiling(*value).is_sum, &self.places[value]);
                let to = if is_sum { all.clone() } else { self.cut(*value, all.start, &own_rows) };
                let from = berths[value].range.start..berths[value].range.start + to.len();
                lane.deliveries.push(Delivery { from, to, adds: is_sum && own_rows.start > 0 });
            }
            lane
        };
        let lanes = lanes.iter().map(lane).collect();
        self.release(&done.concat());
        Stage::Tiled {
            lanes,
            work: nodes.iter().map(|&node| work(self.graph, &self.graph[node])).sum(),
        }
    }

    /// The step of one node on one tile, in a lane that starts at `first_row`.
    fn step(
        &mut self,
        value: Value,
        tile: &Range<usize>,
        first_row: usize,
        berths: &HashMap<Value, Berth>,
    ) -> Step {
        let (graph, rows) = (self.graph, self.schedule.rows);
        let (node, Tiling { is_cut, is_sum }) = (&graph[value], self.tiling(value));
        let within = |berth: &Berth, value: Value| {
            let skipped = if berth.is_whole { first_row } else { tile.start };
            self.cut(value, berth.range.start, &(tile.start - skipped..tile.end - skipped))
        };
        let arg = |(&arg, &is_cut): (&Value, &bool)| match berths.get(&graph.base(arg)) {
            Some(berth) => Span { area: Area::Own, range: within(berth, arg) },
            None => {
                let Span { area, range } = self.span(arg, Area::Shared);
                Span { area, range: if is_cut { self.cut(arg, range.start, tile) } else { range } }
            }
        };
        let args = node.args.iter().zip(is_cut).map(arg).collect();
        let out =
            if *is_sum { berths[&value].range.clone() } else { within(&berths[&value], value) };

        let shape = |(&value, &is_cut): (&Value, &bool)| {
            let mut shape = graph.shape(value);
            if is_cut {
                shape[0] = shape[0] / rows * tile.len();
            }
            shape
        };
        let adds = *is_sum && tile.start > first_row;
        let kernel = *self.kernels.entry((value, tile.len(), adds)).or_insert_with(|| {
            let shapes: Vec<_> = node.args.iter().zip(is_cut).map(shape).collect();
            self.plan.kernels.push(Kernel::new(
                &node.op,
                &shape((&value, &!is_sum)),
                &shapes,
                adds,
            ));
            self.plan.kernels.len() - 1
        });
        Step { kernel, out, args }
    }

    fn tiling(&self, value: Value) -> &'a Tiling {
        self.schedule.tilings[value.0].as_ref().expect("the nodes of an odd level are tiled")
    }

    /// Where these rows of `value` lie, if its first lies at `start`.
    fn cut(&self, value: Value, start: usize, rows: &Range<usize>) -> Range<usize> {
        let row = len(&self.graph[value].shape) / self.schedule.rows;
        start + rows.start * row..start + rows.end * row
    }

    fn list(&mut self, nodes: &[Value], is_tiled: bool) {
        let Schedule { rows, lanes, .. } = self.schedule;
        self.plan.listing += &match is_tiled {
            true => {
                format!("on each of {} tiles of the {rows} rows:\n", lanes.iter().flatten().count())
            }
            false => "once:\n".to_owned(),
        };
        for &value in nodes {
            self.plan.listing += &format!("  {}\n", self.graph.describe(value));
        }
    }
}
