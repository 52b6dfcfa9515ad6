//! The layout of each kind of plot.

use super::axis::{Axis, Tick};
use super::scene::{GRID, INK, MUTED, Pen, Scene, WIDTH};
use super::text::{Anchor, Text};
use super::trace::Trace;
use super::{Curve, Point};

const MARGIN: f32 = 12.0;
const TITLE_SIZE: f32 = 16.0;
const LABEL_SIZE: f32 = 14.0;
const TICK_SIZE: f32 = 12.0;
const MAX_LEGEND: usize = 42;
const MAX_ROWS: usize = 200;

/// The rectangle that holds the data.
struct Frame {
    left: f32,
    right: f32,
    top: f32,
    bottom: f32,
}

impl Frame {
    fn new(left: f32, height: f32) -> Self {
        Self { left: left.ceil(), right: WIDTH - 24.0, top: 40.0, bottom: 40.0 + height }
    }

    fn x(&self, share: f32) -> f32 {
        self.left + share * (self.right - self.left)
    }

    fn y(&self, share: f32) -> f32 {
        self.bottom + share * (self.top - self.bottom)
    }

    /// Writes a line that is centred on the frame.
    fn caption(&self, scene: &mut Scene, text: Text<'_>, y: f32) {
        let text = text.fit(WIDTH - 2.0 * MARGIN);
        text.draw(scene, (inside(self.x(0.5), &text), y), Anchor::Middle);
    }

    /// Draws the vertical grid, with as many labels as have room.
    fn x_ticks(&self, scene: &mut Scene, axis: &Axis) {
        let has_room = |ticks: &Vec<Tick>| {
            let widest = widest(ticks.iter().map(|tick| &*tick.label), TICK_SIZE);
            ticks.windows(2).all(|t| self.x(t[1].share) - self.x(t[0].share) > 1.2 * widest + 12.0)
        };
        for tick in (2..=9).rev().map(|parts| axis.ticks(parts)).find(has_room).unwrap_or_default()
        {
            let x = crisp(self.x(tick.share));
            scene.line([(x, self.top), (x, self.bottom)], Pen::solid(GRID, 1.0));
            scene.line([(x, self.bottom), (x, self.bottom + 4.0)], Pen::solid(MUTED, 1.0));
            let text = Text::new(&tick.label, TICK_SIZE);
            text.draw(scene, (inside(x, &text), self.bottom + 14.0), Anchor::Middle);
        }
    }
}

/// The nearest place to `x` where centred `text` stays in the picture.
fn inside(x: f32, text: &Text<'_>) -> f32 {
    x.min(WIDTH - 4.0 - text.width() / 2.0).max(4.0 + text.width() / 2.0)
}

/// The nearest edge of a PNG pixel.
fn crisp(position: f32) -> f32 {
    (position * 2.0).round() / 2.0
}

fn widest<'a>(texts: impl Iterator<Item = &'a str>, size: f32) -> f32 {
    texts.map(|text| Text::new(text, size).width()).fold(0.0, f32::max)
}

pub(super) fn lines(title: &str, x_label: &str, y_label: &str, curves: &[Curve]) -> Scene {
    let points = || curves.iter().flat_map(|curve| &curve.points);
    let x_axis = Axis::spanning(points().map(|point| point.x), 0.025);
    let y_axis = Axis::spanning(points().filter(|p| p.is_finite()).flat_map(Point::extent), 0.05);
    let y_ticks = y_axis.ticks(8);
    let tick_width = widest(y_ticks.iter().map(|tick| &*tick.label), TICK_SIZE);
    let frame = Frame::new(44.0 + tick_width, 308.0);
    let legend = Legend::new(curves);
    let mut scene = Scene::new(frame.bottom + 52.0 + legend.height());

    frame.caption(&mut scene, Text::new(title, TITLE_SIZE), 20.0);
    frame.caption(&mut scene, Text::new(x_label, LABEL_SIZE), frame.bottom + 35.0);
    let y_label = Text::new(y_label, LABEL_SIZE).fit(frame.bottom - frame.top + 20.0);
    y_label.draw(&mut scene, (18.0, frame.y(0.5)), Anchor::Upright);
    frame.x_ticks(&mut scene, &x_axis);
    let Frame { left, right, top, bottom } = frame;
    for tick in y_ticks {
        let y = crisp(frame.y(tick.share));
        scene.line([(left, y), (right, y)], Pen::solid(GRID, 1.0));
        scene.line([(left - 4.0, y), (left, y)], Pen::solid(MUTED, 1.0));
        Text::new(&tick.label, TICK_SIZE).draw(&mut scene, (left - 8.0, y), Anchor::End);
    }
    scene.line([(left, top), (left, bottom), (right, bottom)], Pen::solid(MUTED, 1.0));
    if y_axis.is_empty() {
        let note = if points().next().is_none() { "No data" } else { "No finite values" };
        frame.caption(&mut scene, Text::new(note, LABEL_SIZE).colored(MUTED), frame.y(0.5));
    }

    let (x, y) = (|x| frame.x(x_axis.share(x)), |y| frame.y(y_axis.share(y)));
    let traces: Vec<_> = curves.iter().map(|curve| Trace::new(&curve.points, x, y)).collect();
    // Every band goes under every line.
    for draw in [Trace::draw_band, Trace::draw_line] {
        for (index, trace) in traces.iter().enumerate() {
            draw(trace, &mut scene, Pen::of_series(index));
        }
    }
    legend.draw(&mut scene, &frame);
    scene
}

/// Columns of names below the axes, where they hide nothing.
struct Legend<'a> {
    entries: Vec<(Pen, Text<'a>)>,
    unnamed: usize,
    columns: usize,
    column_width: f32,
}

impl<'a> Legend<'a> {
    const LINE: f32 = 19.0;
    const KEY: f32 = 30.0;
    const GAP: f32 = 18.0;

    fn new(curves: &'a [Curve]) -> Self {
        let room = WIDTH - 2.0 * MARGIN;
        let mut named = curves.iter().enumerate().filter(|(_, curve)| !curve.label.is_empty());
        let entry = |(index, curve): (usize, &'a Curve)| {
            (Pen::of_series(index), Text::new(&curve.label, 13.0).fit(room - Self::KEY))
        };
        let entries: Vec<_> = named.by_ref().take(MAX_LEGEND).map(entry).collect();
        let widest = entries.iter().map(|(_, text)| text.width()).fold(0.0, f32::max);
        let column_width = Self::KEY + widest + Self::GAP;
        let most = (((room + Self::GAP) / column_width) as usize).max(1);
        let columns = entries.len().div_ceil(entries.len().div_ceil(most).max(1)).max(1);
        Self { entries, unnamed: named.count(), columns, column_width }
    }

    fn height(&self) -> f32 {
        let lines = self.entries.len().div_ceil(self.columns) + usize::from(self.unnamed > 0);
        if lines == 0 { 0.0 } else { lines as f32 * Self::LINE + 6.0 }
    }

    fn draw(&self, scene: &mut Scene, frame: &Frame) {
        let width = self.columns as f32 * self.column_width - Self::GAP;
        let left = (frame.x(0.5) - width / 2.0).min(WIDTH - MARGIN - width);
        for (index, (pen, text)) in self.entries.iter().enumerate() {
            let x = left + (index % self.columns) as f32 * self.column_width;
            let y = frame.bottom + 61.0 + (index / self.columns) as f32 * Self::LINE;
            scene.line([(x, y), (x + Self::KEY - 6.0, y)], Pen { width: 2.5, ..*pen });
            text.draw(scene, (x + Self::KEY, y), Anchor::Start);
        }
        count_rest(scene, frame, self.unnamed);
    }
}

/// Says on the last line how many names were left out.
fn count_rest(scene: &mut Scene, frame: &Frame, count: usize) {
    if count > 0 {
        let (note, y) = (format!("and {count} more"), scene.height - 15.0);
        frame.caption(scene, Text::new(&note, TICK_SIZE).colored(MUTED), y);
    }
}

pub(super) fn intervals(title: &str, rows: &[(String, Point)]) -> Scene {
    const PITCH: f32 = 30.0;
    let (rows, rest) = rows.split_at(rows.len().min(MAX_ROWS));
    let axis = Axis::spanning(rows.iter().flat_map(|(_, point)| point.extent()), 0.06);
    let names: Vec<_> =
        rows.iter().map(|(name, _)| Text::new(name, LABEL_SIZE).fit(250.0)).collect();
    let name_width = names.iter().map(Text::width).fold(0.0, f32::max);
    let frame = Frame::new(MARGIN + name_width + 12.0, rows.len().max(1) as f32 * PITCH + 8.0);
    let mut scene = Scene::new(frame.bottom + if rest.is_empty() { 32.0 } else { 52.0 });

    frame.caption(&mut scene, Text::new(title, TITLE_SIZE), 20.0);
    frame.x_ticks(&mut scene, &axis);
    scene.line([(frame.left, frame.bottom), (frame.right, frame.bottom)], Pen::solid(MUTED, 1.0));
    let x = |value| frame.x(axis.share(value));
    for (index, ((_, point), name)) in rows.iter().zip(names).enumerate() {
        let y = frame.top + 4.0 + (index as f32 + 0.5) * PITCH;
        name.draw(&mut scene, (frame.left - 10.0, y), Anchor::End);
        if let Some((low, high)) = point.band {
            let color = Pen::of_series(index).tint(0xa0);
            scene.rectangle((x(low), y - 9.0), (x(high), y + 9.0), color);
        }
        if point.y.is_finite() {
            scene.line([(x(point.y), y - 11.0), (x(point.y), y + 11.0)], Pen::solid(INK, 2.0));
        } else {
            let value = point.y.to_string();
            let value = Text::new(&value, TICK_SIZE).colored(MUTED);
            value.draw(&mut scene, (frame.left + 4.0, y), Anchor::Start);
        }
    }
    if rows.is_empty() {
        frame.caption(&mut scene, Text::new("No data", LABEL_SIZE).colored(MUTED), frame.y(0.5));
    }
    count_rest(&mut scene, &frame, rest.len());
    scene
}
