//! Just enough drawing for the classic tasks.

use crate::Frame;

pub(super) type Colour = [u8; 3];
/// Pixels right of and up from the bottom left corner.
pub(super) type Point = [f64; 2];

pub(super) const BLACK: Colour = [0, 0, 0];

/// A white picture to paint smooth-edged shapes on. What falls outside it is dropped.
pub(super) struct Canvas(Frame);

impl Canvas {
    pub(super) fn new(width: usize, height: usize) -> Self {
        Self(Frame { width, height, rgb: vec![255; 3 * width * height] })
    }

    pub(super) fn disc(&mut self, centre: Point, radius: f64, colour: Colour) {
        self.line(centre, centre, 2.0 * radius, colour);
    }

    /// A line with round ends.
    pub(super) fn line(&mut self, from: Point, to: Point, width: f64, colour: Colour) {
        self.stroke(from, to, width, colour, |beyond, aside| {
            beyond.max(0.0).hypot(aside) - width / 2.0
        });
    }

    /// A line with square ends: a rectangle at any angle.
    pub(super) fn bar(&mut self, from: Point, to: Point, width: f64, colour: Colour) {
        self.stroke(from, to, width, colour, |beyond, aside| beyond.max(aside - width / 2.0));
    }

    pub(super) fn finish(self) -> Frame {
        self.0
    }

    /// Paints around a segment. `outside` gives a pixel's signed distance from the shape, from how
    /// far it is beyond the segment's nearer end and aside from its axis.
    fn stroke(
        &mut self,
        from: Point,
        to: Point,
        thickness: f64,
        colour: Colour,
        outside: impl Fn(f64, f64) -> f64,
    ) {
        let Frame { width, height, rgb } = &mut self.0;
        let (dx, dy) = (to[0] - from[0], to[1] - from[1]);
        let (length, (sin, cos)) = (dx.hypot(dy), dy.atan2(dx).sin_cos());
        let margin = thickness / 2.0 + 2.0;
        let span = |a: f64, b: f64, size: usize| {
            (a.min(b) - margin) as usize..((a.max(b) + margin) as usize).min(size)
        };
        for y in span(from[1], to[1], *height) {
            for x in span(from[0], to[0], *width) {
                let (px, py) = (x as f64 + 0.5 - from[0], y as f64 + 0.5 - from[1]);
                let (along, aside) = (px * cos + py * sin, (py * cos - px * sin).abs());
                let cover = 0.5 - outside((-along).max(along - length), aside);
                if cover > 0.0 {
                    let pixel = &mut rgb[3 * ((*height - 1 - y) * *width + x)..][..3];
                    for (byte, paint) in pixel.iter_mut().zip(colour) {
                        let change = cover.min(1.0) * (f64::from(paint) - f64::from(*byte));
                        *byte = (f64::from(*byte) + change).round() as u8;
                    }
                }
            }
        }
    }
}

/// The point `distance` from `from`, at `angle` anticlockwise from the right.
pub(super) fn towards(from: Point, angle: f64, distance: f64) -> Point {
    let (sin, cos) = angle.sin_cos();
    [from[0] + distance * cos, from[1] + distance * sin]
}
