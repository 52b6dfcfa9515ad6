//! Images read between their pixels, in primitives: `interpolate` and `grid_sample`, as PyTorch defines them.

use burn::backend::ir::{
    GridSample2dOpIr, GridSampleOptionsIr, GridSamplePaddingModeIr as Padding, InterpolateModeIr,
    InterpolateOpIr,
};
use stoke_kernels::Function::{Abs, Add, Floor, LessOrEqual, Mul, Remainder, Round, Select, Sub};

use super::operation::Operation;
use crate::graph::{Graph, Value, len};

/// The weights of the two pixels around a point that lies this far from the first.
pub(super) fn linear(fraction: f64) -> [f64; 2] {
    [1.0 - fraction, fraction]
}

/// The weights of the four pixels around a point that lies this far from the second, by Keys' cubic convolution.
pub(super) fn cubic(fraction: f64) -> [f64; 4] {
    const A: f64 = -0.75;
    let near = |distance: f64| ((A + 2.0) * distance - (A + 3.0)) * distance * distance + 1.0;
    let far = |distance: f64| A * (((distance - 5.0) * distance + 8.0) * distance - 4.0);
    [far(1.0 + fraction), near(fraction), near(1.0 - fraction), far(2.0 - fraction)]
}

impl Operation<'_> {
    /// Resizes one axis after the other, and gives the channels last. Pixels beyond an edge repeat it.
    pub(super) fn resize<const TAPS: usize>(
        &mut self,
        op: &InterpolateOpIr,
        weights: fn(f64) -> [f64; TAPS],
    ) -> Value {
        let images = self.with_channels_last(&op.x);
        [2, 1].into_iter().fold(images, |images, axis| {
            let [from, to] = [op.x.shape[axis + 1], self.shape[axis + 1]];
            let point = |place: usize| match op.options.align_corners {
                true => (place * (from - 1)) as f64 / (to - 1).max(1) as f64,
                false => (place as f64 + 0.5) * from as f64 / to as f64 - 0.5,
            };
            let mut shape = [1; 4];
            shape[axis] = to;
            let term = |tap: usize| {
                let pixel_and_weight = |point: f64| {
                    let pixel = point.floor() + (tap + 1) as f64 - (TAPS / 2) as f64;
                    let weight = weights(point - point.floor())[tap];
                    (pixel.clamp(0.0, (from - 1) as f64) as usize, weight as f32)
                };
                let (pixels, weights): (Vec<_>, Vec<_>) =
                    (0..to).map(point).map(pixel_and_weight).unzip();
                let factors = [
                    self.graph.select(images, axis, &pixels),
                    self.graph.constant(&weights, &shape),
                ];
                self.graph.map(Mul, &factors)
            };
            let terms: Vec<_> = (0..TAPS).map(term).collect();
            terms[1..].iter().fold(terms[0], |sum, &term| self.graph.map(Add, &[sum, term]))
        })
    }

    /// Gathers from the images inside a frame of zeros, so that no corner of a point needs a mask.
    pub(super) fn grid_sample(&mut self, op: &GridSample2dOpIr) -> Option<Value> {
        const FRAME: [usize; 2] = [1, 2];
        let (images, grid, graph) = (self.of(&op.tensor), self.of(&op.grid), &mut *self.graph);
        let [count, channels, height, width] = op.tensor.shape.dims();
        let points = len(&self.shape[2..]);

        let zero = graph.filled(0.0, &[1]);
        let framed =
            [3, 2].into_iter().fold(images, |images, axis| graph.pad(images, axis, FRAME, zero));
        let (stride, area) = (graph[framed].shape[3], len(&graph[framed].shape[2..]));
        let table = graph.reshape(framed, &[count, channels, area]);
        // The pixels that lie so far below and to the right of those at these whole coordinates.
        let pixels = |graph: &mut Graph, [x, y]: [Value; 2], [down, across]: [usize; 2]| {
            let row = graph.map_with(Mul, y, stride as f32);
            let index = graph.map(Add, &[row, x]);
            let offset = (FRAME[0] + down) * stride + FRAME[0] + across;
            let index = graph.map_with(Add, index, offset as f32);
            let index = graph.exact_below(index, area);
            let index = graph.broadcast(index, &[count, channels, points]);
            graph.gather(table, index, 2)
        };

        let point = [(0, width), (1, height)].map(|(at, size)| {
            let normalized = graph.slice(grid, 3, at..at + 1);
            let normalized = graph.reshape(normalized, &[count, 1, points]);
            graph.pixel_coordinate(normalized, size, &op.options)
        });
        match op.options.mode {
            InterpolateModeIr::Nearest => {
                let nearest = point.map(|coordinate| graph.map(Round, &[coordinate]));
                Some(pixels(graph, nearest, [0, 0]))
            }
            InterpolateModeIr::Bilinear => {
                let corner = point.map(|coordinate| {
                    let whole = graph.map(Floor, &[coordinate]);
                    graph.stop_gradient(whole)
                });
                let [right, below] = [0, 1].map(|at| graph.map(Sub, &[point[at], corner[at]]));
                let rows = [0, 1].map(|down| {
                    let ends = [0, 1].map(|across| pixels(graph, corner, [down, across]));
                    graph.lerp(ends, right)
                });
                Some(graph.lerp(rows, below))
            }
            _ => None,
        }
    }
}

impl Graph {
    /// A grid's coordinate, which spans the image from -1 to 1, in pixels from -1 to `size`.
    fn pixel_coordinate(
        &mut self,
        normalized: Value,
        size: usize,
        options: &GridSampleOptionsIr,
    ) -> Value {
        let last = (size - 1) as f32;
        let (start, span) = if options.align_corners { (0.0, last) } else { (-0.5, last + 1.0) };
        let doubled = self.map_with(Add, normalized, 1.0);
        let mut share = self.map_with(Mul, doubled, 0.5);
        if options.padding_mode == Padding::Reflection {
            let shifted = self.map_with(Add, share, 1.0);
            let wrapped = self.map_with(Remainder, shifted, 2.0);
            let centered = self.map_with(Sub, wrapped, 1.0);
            share = self.map(Abs, &[centered]);
        }
        let scaled = self.map_with(Mul, share, span);
        let pixel = self.map_with(Add, scaled, start);
        if options.padding_mode == Padding::Zeros {
            let bounds = [-1.0, last + 1.0].map(|bound| self.number(bound, pixel));
            return self.clamp(pixel, bounds);
        }
        // A point on the border has no gradient either, unlike in a `clamp`.
        let [low, high] = [0.0, last].map(|bound| self.number(bound, pixel));
        [([pixel, low], low), ([high, pixel], high)].into_iter().fold(
            pixel,
            |inside, (sides, bound)| {
                let is_beyond = self.map(LessOrEqual, &sides);
                self.map(Select, &[is_beyond, bound, inside])
            },
        )
    }

    fn lerp(&mut self, [start, end]: [Value; 2], weight: Value) -> Value {
        let difference = self.map(Sub, &[end, start]);
        let step = self.map(Mul, &[difference, weight]);
        self.map(Add, &[start, step])
    }
}
