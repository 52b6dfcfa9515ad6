//! Gives each value its place in memory, and each node its kernel.

use std::collections::HashMap;
use std::ops::Range;

use super::arena::Allocator;
use super::rows::{Schedule, TILED_WORK, Tiling, work};
use super::{Area, Delivery, Kernel, Lane, Plan, Span, Stage, Step};
use crate::graph::{Graph, Op, Value, len};

impl Plan {
    /// For a simplified graph. Its sources from `first_input` on are inputs.
    pub(crate) fn new(graph: &Graph, results: &[Value], first_input: usize) -> Self {
        let schedule = &Schedule::new(graph, first_input);
        let mut readers = vec![0; graph.nodes.len()];
        let args = schedule.levels.iter().flatten().flat_map(|&value| &graph[value].args);
        args.chain(results).for_each(|&value| readers[graph.base(value).0] += 1);
        let (plan, shared, places) = Default::default();
        let mut lowering = Lowering { graph, schedule, readers, plan, shared, places };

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
}

/// Where a tiled node writes in a lane's arena.
struct Berth {
    range: Range<usize>,
    /// Whether it has room for the whole batch, or only for a tile.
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
            Step { kernel: Kernel::new(&node.op, &node.shape, &shapes, false), out, args }
        };
        Stage::Whole(nodes.iter().map(step).collect())
    }

    fn tiled(&mut self, nodes: &[Value]) -> Stage {
        let Schedule { rows, tiles, .. } = self.schedule;
        let done: Vec<_> = nodes.iter().map(|&value| self.read(value)).collect();

        // What outlives a tile is placed first, so that no tile's own values ever lie there.
        let (mut arena, mut berths) = (Allocator::default(), HashMap::new());
        let kept: Vec<_> = nodes.iter().copied().filter(|node| self.readers[node.0] > 0).collect();
        for &value in &kept {
            let range = arena.take(self.allocate(value).len());
            berths.insert(value, Berth { range, is_whole: true });
        }
        let tallest = tiles.iter().map(Range::len).max().unwrap_or(0);
        for (&value, done) in nodes.iter().zip(&done) {
            let room = len(&self.graph[value].shape) / rows * tallest;
            berths
                .entry(value)
                .or_insert_with(|| Berth { range: arena.take(room), is_whole: false });
            done.iter().filter_map(|arg| berths.get(arg)).for_each(|it| arena.release(&it.range));
        }
        self.plan.lane_len = self.plan.lane_len.max(arena.len);

        let halves = tiles.split_at(tiles.len() / 2);
        let lanes = [halves.0, halves.1].map(|tiles| {
            let mut lane = Lane::default();
            for (at, tile) in tiles.iter().enumerate() {
                lane.steps.extend(nodes.iter().map(|&node| self.step(node, tile, at > 0, &berths)));
            }
            let own_rows = tiles[0].start..tiles[tiles.len() - 1].end;
            for value in &kept {
                let (is_sum, ranges) =
                    (self.tiling(*value).is_sum, [&berths[value].range, &self.places[value]]);
                let [from, to] =
                    ranges.map(|all| if is_sum { all.clone() } else { self.cut(all, &own_rows) });
                lane.deliveries.push(Delivery { from, to, adds: is_sum && own_rows.start > 0 });
            }
            lane
        });
        self.release(&done.concat());
        let total: usize = nodes.iter().map(|&node| work(self.graph, &self.graph[node])).sum();
        Stage::Tiled { lanes, is_worth_a_thread: total >= TILED_WORK.start }
    }

    /// The step of one node on one tile, which may follow another of its lane.
    fn step(
        &self,
        value: Value,
        tile: &Range<usize>,
        follows: bool,
        berths: &HashMap<Value, Berth>,
    ) -> Step {
        let (node, tiling, rows) = (&self.graph[value], self.tiling(value), self.schedule.rows);
        let shape = |value: Value, is_cut: bool| {
            let mut shape = self.graph.shape(value);
            if is_cut {
                shape[0] = shape[0] / rows * tile.len();
            }
            shape
        };
        let within = |berth: &Berth, value: Value| match berth.is_whole {
            true => self.cut(&berth.range, tile),
            false => berth.range.start..berth.range.start + len(&shape(value, true)),
        };
        let arg = |(&arg, &is_cut): (&Value, &bool)| {
            let base = self.graph.base(arg);
            let span = match berths.get(&base) {
                Some(berth) => Span { area: Area::Own, range: within(berth, base) },
                None => {
                    let Span { area, range } = self.span(arg, Area::Shared);
                    Span { area, range: if is_cut { self.cut(&range, tile) } else { range } }
                }
            };
            (span, shape(arg, is_cut))
        };
        let (args, shapes): (_, Vec<_>) = node.args.iter().zip(&tiling.is_cut).map(arg).unzip();
        let (berth, is_sum) = (&berths[&value], tiling.is_sum);
        Step {
            kernel: Kernel::new(&node.op, &shape(value, !is_sum), &shapes, is_sum && follows),
            out: if is_sum { berth.range.clone() } else { within(berth, value) },
            args,
        }
    }

    fn tiling(&self, value: Value) -> &'a Tiling {
        self.schedule.tilings[value.0].as_ref().expect("the nodes of an odd level are tiled")
    }

    /// These rows of a range that holds the whole batch.
    fn cut(&self, all: &Range<usize>, rows: &Range<usize>) -> Range<usize> {
        let row = all.len() / self.schedule.rows;
        all.start + rows.start * row..all.start + rows.end * row
    }

    fn list(&mut self, nodes: &[Value], is_tiled: bool) {
        let Schedule { rows, tiles, .. } = self.schedule;
        self.plan.listing += &match is_tiled {
            true => format!("on each of {} tiles of the {rows} rows:\n", tiles.len()),
            false => "once:\n".to_owned(),
        };
        for &value in nodes {
            self.plan.listing += &format!("  {}\n", self.graph.describe(value));
        }
    }
}
