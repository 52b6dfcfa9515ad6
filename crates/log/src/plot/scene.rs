//! The list of shapes that both formats are written from. Lengths are SVG pixels.

use tiny_skia::{Path, PathBuilder};

pub(super) const WIDTH: f32 = 640.0;
/// PNG pixels for each SVG pixel.
pub(super) const ZOOM: f32 = 2.0;

/// Red, green, blue and opacity.
pub(super) type Color = [u8; 4];
pub(super) const INK: Color = [0x22, 0x22, 0x22, 0xff];
pub(super) const MUTED: Color = [0x66, 0x66, 0x66, 0xff];
pub(super) const GRID: Color = [0xe6, 0xe6, 0xe6, 0xff];

pub(super) type Xy = (f32, f32);

#[derive(Clone, Copy)]
pub(super) struct Pen {
    pub(super) color: Color,
    pub(super) width: f32,
    pub(super) dashes: &'static [f32],
}

impl Pen {
    pub(super) fn solid(color: Color, width: f32) -> Self {
        Self { color, width, dashes: &[] }
    }

    /// Okabe and Ito's colours for colour-blind readers, less the yellow that is faint on white.
    /// When they run out, they come round again with dashes.
    pub(super) fn of_series(index: usize) -> Self {
        const COLORS: [u32; 7] = [0x0072b2, 0xd55e00, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0];
        const DASHES: [&[f32]; 4] = [&[], &[6.0, 3.0], &[1.5, 2.0], &[8.0, 2.5, 1.5, 2.5]];
        let color = (COLORS[index % COLORS.len()] << 8 | 0xff).to_be_bytes();
        Self { color, width: 1.6, dashes: DASHES[index / COLORS.len() % DASHES.len()] }
    }

    pub(super) fn tint(self, opacity: u8) -> Color {
        let [red, green, blue, _] = self.color;
        [red, green, blue, opacity]
    }
}

pub(super) enum Style {
    Fill(Color),
    Stroke(Pen),
    /// Filled outlines, and the words that they spell.
    Text(Color, String),
}

pub(super) struct Scene {
    pub(super) height: f32,
    pub(super) shapes: Vec<(Path, Style)>,
}

impl Scene {
    pub(super) fn new(height: f32) -> Self {
        Self { height: height.ceil(), shapes: Vec::new() }
    }

    /// Adds `path` on top, unless it is empty.
    pub(super) fn add(&mut self, path: PathBuilder, style: Style) {
        self.shapes.extend(path.finish().map(|path| (path, style)));
    }

    pub(super) fn line(&mut self, points: impl IntoIterator<Item = Xy>, pen: Pen) {
        let mut path = PathBuilder::new();
        join(&mut path, points);
        self.add(path, Style::Stroke(pen));
    }

    pub(super) fn rectangle(&mut self, (left, top): Xy, (right, bottom): Xy, color: Color) {
        let mut path = PathBuilder::new();
        join(&mut path, [(left, top), (right, top), (right, bottom), (left, bottom)]);
        path.close();
        self.add(path, Style::Fill(color));
    }
}

/// Starts a new contour of `path` through `points`.
pub(super) fn join(path: &mut PathBuilder, points: impl IntoIterator<Item = Xy>) {
    for (index, (x, y)) in points.into_iter().enumerate() {
        if index == 0 { path.move_to(x, y) } else { path.line_to(x, y) }
    }
}
