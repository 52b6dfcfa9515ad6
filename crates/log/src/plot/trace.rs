//! A curve in the coordinates of the scene, thinned to what can be seen.

use tiny_skia::PathBuilder;

use super::Point;
use super::scene::{Pen, Scene, Style, WIDTH, Xy, ZOOM, join};

const MAX_DOTS: usize = 100;
const MAX_UNTHINNED: usize = 2000;

#[derive(Clone, Copy)]
struct Mark {
    x: f32,
    y: f32,
    /// The top and the bottom.
    band: Option<(f32, f32)>,
    follows_gap: bool,
}

pub(super) struct Trace {
    marks: Vec<Mark>,
    has_dots: bool,
}

impl Trace {
    pub(super) fn new(points: &[Point], x: impl Fn(f64) -> f32, y: impl Fn(f64) -> f32) -> Self {
        let finite = points.iter().enumerate().filter(|(_, point)| point.is_finite());
        let marks = finite.map(|(index, point)| Mark {
            x: x(point.x),
            y: y(point.y),
            band: point.band.map(|(low, high)| (y(high), y(low))),
            follows_gap: index > 0 && !points[index - 1].is_finite(),
        });
        let marks = if points.len() > MAX_UNTHINNED { thin(marks) } else { marks.collect() };
        Self { marks, has_dots: points.len() <= MAX_DOTS }
    }

    fn stretches(&self) -> impl Iterator<Item = &[Mark]> {
        self.marks.chunk_by(|_, next| !next.follows_gap)
    }

    pub(super) fn draw_band(&self, scene: &mut Scene, pen: Pen) {
        let mut path = PathBuilder::new();
        let runs = self.stretches().flat_map(|marks| marks.split(|mark| mark.band.is_none()));
        for run in runs {
            let mut edges: Vec<_> = run.iter().filter_map(|m| Some((m.x, m.band?))).collect();
            let Some((&(left, band), &(right, _))) = edges.first().zip(edges.last()) else {
                continue;
            };
            // A band thinner than a pixel would not show, so it becomes a bar.
            if edges.iter().all(|&(x, _)| (x - left).abs() < 0.5) {
                edges = vec![(left - 2.0, band), (right + 2.0, band)];
            }
            let tops = edges.iter().map(|&(x, (top, _))| (x, top));
            join(&mut path, tops.chain(edges.iter().rev().map(|&(x, (_, bottom))| (x, bottom))));
            path.close();
        }
        scene.add(path, Style::Fill(pen.tint(0x33)));
    }

    pub(super) fn draw_line(&self, scene: &mut Scene, pen: Pen) {
        let (mut line, mut dots) = (PathBuilder::new(), PathBuilder::new());
        let place = |mark: &Mark| -> Xy { (mark.x, mark.y) };
        for marks in self.stretches() {
            let (x, y) = place(&marks[0]);
            let is_speck = marks.iter().all(|mark| (mark.x - x).hypot(mark.y - y) < 1.0);
            if !is_speck {
                join(&mut line, marks.iter().map(place));
            }
            if self.has_dots {
                let radius = if is_speck { 3.0 } else { 2.0 };
                marks.iter().for_each(|mark| dots.push_circle(mark.x, mark.y, radius));
            } else if is_speck {
                // Squares keep the file small where there are thousands.
                let corners = [(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)];
                join(&mut dots, corners.map(|(dx, dy)| (x + dx, y + dy)));
                dots.close();
            }
        }
        scene.add(line, Style::Stroke(pen));
        scene.add(dots, Style::Fill(pen.color));
    }
}

/// Keeps the highest and the lowest mark of each pixel column, and the hull of its bands. A gap
/// stays if it reaches the edge of a column.
fn thin(marks: impl Iterator<Item = Mark>) -> Vec<Mark> {
    let mut columns = vec![None; (WIDTH * ZOOM) as usize + 1];
    let last = columns.len() - 1;
    for mark in marks {
        let column = &mut columns[((mark.x * ZOOM) as usize).min(last)];
        let (whole, top, bottom) = column.get_or_insert((mark, mark, mark));
        whole.band = match (whole.band, mark.band) {
            (Some(hull), Some(band)) => Some((band.0.min(hull.0), band.1.max(hull.1))),
            (hull, band) => hull.or(band),
        };
        if mark.y < top.y {
            *top = mark;
        } else if mark.y >= bottom.y {
            *bottom = mark;
        }
    }
    let ends = |(Mark { band, follows_gap, .. }, top, bottom): (Mark, Mark, Mark)| {
        let (first, second) = if top.x <= bottom.x { (top, bottom) } else { (bottom, top) };
        [Mark { band, follows_gap, ..first }, Mark { band, follows_gap: false, ..second }]
    };
    columns.into_iter().flatten().flat_map(ends).collect()
}
