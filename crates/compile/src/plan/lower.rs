//! Gives each value its place in memory, and each node its kernel.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::arena::Allocator;
use super::rows::{Schedule, Tiling, adds_sums};
use super::tiles::work;
use super::{Area, Kernel, KernelCall, Outcome, Parts, Plan, Span, Stage};
use crate::graph::{Graph, Op, Value, len};

impl Plan {
    /// Plans a simplified graph. Its sources in `inputs` are the caller's inputs.
    pub(crate) fn new(graph: &Graph, results: &[Value], inputs: Range<usize>) -> Self {
        let schedule = &Schedule::new(graph, results, inputs);
        let mut readers = vec![0; graph.nodes.len()];
        let args = schedule.levels.iter().flatten().flat_map(|&value| &graph[value].args);
        args.for_each(|&value| readers[graph.base(value).0] += 1);
        let (plan, shared, places, kept, tile_places, private, continuing, kernels) =
            Default::default();
        let mut lowering = Lowering {
            graph,
            schedule,
            readers,
            lasting: results.iter().map(|&result| graph.base(result)).collect(),
            plan,
            shared,
            places,
            kept,
            tile_places,
            private,
            continuing,
            kernels,
        };

        for (at, node) in graph.nodes.iter().enumerate() {
            if let Op::Constant(bits) = &node.op {
                lowering.lasting.insert(Value(at));
                let range = lowering.allocate(Value(at));
                lowering.plan.constants.push((range, bits.clone()));
            }
        }
        if !schedule.private.is_empty() {
            lowering.private(&schedule.private);
            lowering.list("on each thread", &schedule.private);
        }
        let tiles = schedule.lanes.iter().flatten().count();
        let (rows, lanes) = (schedule.rows, schedule.lanes.len());
        let on_tiles = |work: usize| {
            format!(
                "on each of {tiles} tiles of the {rows} rows, in {lanes} lanes ({work} multiply-adds)"
            )
        };
        lowering.plan.lanes = schedule.lanes.iter().map(|tiles| rows_of(tiles)).collect();
        for (level, nodes) in schedule.levels.iter().enumerate().filter(|it| !it.1.is_empty()) {
            let is_tiled = level % 2 == 1;
            let stage = if is_tiled { lowering.tiled(nodes) } else { lowering.whole(nodes) };
            lowering.plan.stages.push(stage);
            let heading = if is_tiled { on_tiles(lowering.work(nodes)) } else { "once".into() };
            lowering.list(&heading, nodes);
        }
        let results = results.iter().map(|&result| lowering.outcome(result)).collect();
        let scheduled = schedule.levels.iter().flatten().map(|&node| &graph[node]);
        let products = scheduled.filter(|node| matches!(node.op, Op::Product(_)));
        Self {
            results,
            multiply_adds: products.map(|node| work(graph, node)).sum(),
            shared_len: lowering.shared.len,
            kept_len: lowering.kept.len,
            ..lowering.plan
        }
    }
}

struct Lowering<'a> {
    graph: &'a Graph,
    schedule: &'a Schedule,
    /// The reads of each node that are still to come.
    readers: Vec<usize>,
    /// The results and the constants, whose places are never used again.
    lasting: HashSet<Value>,
    plan: Plan,
    shared: Allocator,
    /// The values' places in the shared arena.
    places: HashMap<Value, Range<usize>>,
    kept: Allocator,
    /// The tiled values that lanes can still read.
    tile_places: HashMap<Value, TilePlace>,
    /// The values' places in each thread's private arena.
    private: HashMap<Value, Range<usize>>,
    /// The sums over rows that add to what an earlier one has left in their total's place.
    continuing: HashSet<Value>,
    /// The number of a tiled node's kernel, by the tile's height and whether it adds.
    kernels: HashMap<(Value, usize, bool), usize>,
}

/// Where a tiled node writes.
#[derive(Clone)]
struct TilePlace {
    range: Range<usize>,
    /// Whether the place has room for all rows of the lane in the kept arena, or for a tile in the scratch arena.
    is_kept: bool,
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
            _ => match self.private.get(&value) {
                Some(range) => Span { area: Area::Private, range: range.clone() },
                None => Span { area: shared, range: self.places[&value].clone() },
            },
        }
    }

    fn outcome(&self, result: Value) -> Outcome {
        let value = self.graph.base(result);
        match self.tile_places.contains_key(&value) && !self.places.contains_key(&value) {
            true => Outcome::InLanes(self.parts(value)),
            false => Outcome::Whole(self.span(value, Area::Own)),
        }
    }

    fn parts(&self, value: Value) -> Parts {
        Parts { start: self.tile_places[&value].range.start, is_sum: self.tiling(value).is_sum }
    }

    /// Counts the reads of `reader`, and returns the arguments that nothing will read again.
    fn read(&mut self, reader: Value) -> Vec<Value> {
        let args = self.graph[reader].args.iter().map(|&arg| self.graph.base(arg));
        let is_done = |arg: &Value| {
            self.readers[arg.0] -= 1;
            self.readers[arg.0] == 0 && !self.lasting.contains(arg)
        };
        args.filter(is_done).collect()
    }

    fn release(&mut self, done: &[Value]) {
        let ranges = done.iter().filter_map(|value| self.places.get(value));
        ranges.for_each(|range| self.shared.release(range));
        self.release_tile_places(done);
    }

    fn release_tile_places(&mut self, values: &[Value]) {
        let tile_places = values.iter().filter_map(|value| self.tile_places.remove(value));
        tile_places.filter(|place| place.is_kept).for_each(|place| self.kept.release(&place.range));
    }

    fn private(&mut self, nodes: &[Value]) {
        let mut arena = Allocator::default();
        for &value in nodes {
            let out = arena.take(len(&self.graph[value].shape));
            self.private.insert(value, out.clone());
            let step = self.whole_call(value, out);
            self.plan.private.push(step);
        }
        self.plan.private_len = arena.len;
    }

    fn whole(&mut self, nodes: &[Value]) -> Stage {
        let step = |&value: &Value| {
            let (out, done) = (self.allocate(value), self.read(value));
            self.release(&done);
            self.whole_call(value, out)
        };
        Stage::Whole(nodes.iter().map(step).collect())
    }

    fn whole_call(&mut self, value: Value, out: Range<usize>) -> KernelCall {
        let node = &self.graph[value];
        let shapes: Vec<_> = node.args.iter().map(|&arg| self.graph.shape(arg)).collect();
        let args = node.args.iter().map(|&arg| self.span(arg, Area::Own)).collect();
        self.plan.kernels.push(Kernel::new(&node.op, &node.shape, &shapes, false));
        KernelCall::new(self.plan.kernels.len() - 1, out, false, args)
    }

    fn tiled(&mut self, nodes: &[Value]) -> Stage {
        let Schedule { rows, lanes, .. } = self.schedule;
        let done: Vec<_> = nodes.iter().map(|&value| self.read(value)).collect();
        let longest = lanes.iter().map(|tiles| rows_of(tiles).len()).max().unwrap_or(0);
        let tallest = lanes.iter().flatten().map(Range::len).max().unwrap_or(0);

        let (mut scratch, mut joins, mut sums) = (Allocator::default(), Vec::new(), Vec::new());
        for &value in nodes {
            let (all, is_sum) = (len(&self.graph[value].shape), self.tiling(value).is_sum);
            let is_read_later = self.readers[value.0] > 0;
            if self.tile_places.contains_key(&self.total(value)) {
                self.continuing.insert(value);
            } else if is_sum || is_read_later || self.lasting.contains(&value) {
                let range = self.kept.take(if is_sum { all } else { all / rows * longest });
                self.tile_places.insert(self.total(value), TilePlace { range, is_kept: true });
            }
            let is_read_later = is_read_later && self.total(value) == value;
            if is_read_later && (is_sum || self.schedule.read_whole.contains(&value)) {
                joins.push((self.parts(value), self.allocate(value)));
                sums.extend(is_sum.then_some(value));
            }
        }
        for (&value, done) in nodes.iter().zip(&done) {
            let room = len(&self.graph[value].shape) / rows * tallest;
            let place = || TilePlace { range: scratch.take(room), is_kept: false };
            self.tile_places.entry(self.total(value)).or_insert_with(place);
            let done = done.iter().filter_map(|arg| self.tile_places.get(arg));
            done.filter(|place| !place.is_kept).for_each(|place| scratch.release(&place.range));
        }
        self.plan.scratch_len = self.plan.scratch_len.max(scratch.len);

        let has_kernel = |value: &Value| !adds_sums(&self.graph[*value], Some(self.tiling(*value)));
        let nodes: Vec<_> = nodes.iter().copied().filter(has_kernel).collect();
        let lane = |tiles: &Vec<Range<usize>>| {
            let each = tiles.iter().flat_map(|tile| nodes.iter().map(move |&node| (node, tile)));
            each.map(|(node, tile)| self.step(node, tile, tiles[0].start)).collect()
        };
        let lanes = lanes.iter().map(lane).collect();
        self.release(&done.concat());
        self.release_tile_places(&sums);
        Stage::Tiled { lanes, joins, work: self.work(&nodes) }
    }

    /// The step of one node on one tile, in a lane that starts at `first_row`.
    fn step(&mut self, value: Value, tile: &Range<usize>, first_row: usize) -> KernelCall {
        let (graph, rows) = (self.graph, self.schedule.rows);
        let own = self.tile_places[&self.total(value)].clone();
        let (node, Tiling { is_cut, is_sum }) = (&graph[value], self.tiling(value));
        let within = |place: &TilePlace, value: Value| {
            let skipped = if place.is_kept { first_row } else { tile.start };
            self.cut(value, place.range.start, &(tile.start - skipped..tile.end - skipped))
        };
        let arg = |(&arg, &is_cut): (&Value, &bool)| match self.tile_places.get(&graph.base(arg)) {
            Some(place) if is_cut => {
                let area = if place.is_kept == own.is_kept { Area::Own } else { Area::Other };
                Span { area, range: within(place, arg) }
            }
            _ => {
                let Span { area, range } = self.span(arg, Area::Shared);
                Span { area, range: if is_cut { self.cut(arg, range.start, tile) } else { range } }
            }
        };
        let args = node.args.iter().zip(is_cut).map(arg).collect();
        let out = if *is_sum { own.range.clone() } else { within(&own, value) };

        let shape = |(&value, &is_cut): (&Value, &bool)| {
            let mut shape = graph.shape(value);
            if is_cut {
                shape[0] = shape[0] / rows * tile.len();
            }
            shape
        };
        let adds = *is_sum && (tile.start > first_row || self.continuing.contains(&value));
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
        KernelCall::new(kernel, out, own.is_kept, args)
    }

    /// The value in whose place this one is written.
    fn total(&self, value: Value) -> Value {
        *self.schedule.totals.get(&value).unwrap_or(&value)
    }

    fn tiling(&self, value: Value) -> &'a Tiling {
        self.schedule.tilings[value.0].as_ref().expect("the nodes of an odd level are tiled")
    }

    /// Where these rows of `value` lie, if its first lies at `start`.
    fn cut(&self, value: Value, start: usize, rows: &Range<usize>) -> Range<usize> {
        let row = len(&self.graph[value].shape) / self.schedule.rows;
        start + rows.start * row..start + rows.end * row
    }

    fn work(&self, nodes: &[Value]) -> usize {
        nodes.iter().map(|&node| work(self.graph, &self.graph[node])).sum()
    }

    fn list(&mut self, heading: &str, nodes: &[Value]) {
        self.plan.listing += &format!("{heading}:\n");
        for &value in nodes {
            self.plan.listing += &format!("  {}\n", self.graph.describe(value));
        }
    }
}

fn rows_of(tiles: &[Range<usize>]) -> Range<usize> {
    tiles[0].start..tiles[tiles.len() - 1].end
}
