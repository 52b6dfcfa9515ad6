//! Text as outlines of DejaVu Sans.

use std::sync::LazyLock;

use tiny_skia::{PathBuilder, Transform};
use ttf_parser::{Face, GlyphId, OutlineBuilder};

use super::scene::{Color, INK, Scene, Style, Xy};

static FONT: LazyLock<Face<'static>> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the embedded font is valid"));

/// More characters than fit across a plot.
const MAX_CHARS: usize = 200;
/// The height of a capital, and the width of a character that the font lacks, in ems.
const CAP_HEIGHT: f32 = 0.73;
const MISSING_WIDTH: f32 = 1.0;

/// Which part of a text stands at its position.
#[derive(Clone, Copy)]
pub(super) enum Anchor {
    Start,
    Middle,
    End,
    /// The middle, with the text running upwards.
    Upright,
}

pub(super) struct Text<'a> {
    whole: &'a str,
    shown: Vec<char>,
    size: f32,
    color: Color,
}

impl<'a> Text<'a> {
    pub(super) fn new(whole: &'a str, size: f32) -> Self {
        let mut shown: Vec<_> =
            whole.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
        if shown.len() > MAX_CHARS {
            shown.splice(MAX_CHARS / 2..shown.len() - MAX_CHARS / 2, ['…']);
        }
        Self { whole, shown, size, color: INK }
    }

    pub(super) fn colored(self, color: Color) -> Self {
        Self { color, ..self }
    }

    pub(super) fn width(&self) -> f32 {
        self.shown.iter().map(|&character| advance(character)).sum::<f32>() * self.size
    }

    /// Shrinks a little, then drops the middle: names tend to differ at their ends.
    pub(super) fn fit(mut self, room: f32) -> Self {
        self.size *= (room / self.width()).clamp(0.85, 1.0);
        let mut excess = (self.width() - room - 0.01) / self.size;
        if excess > 0.0 {
            excess += advance('…');
            while excess > 0.0 && !self.shown.is_empty() {
                excess -= advance(self.shown.remove(self.shown.len() / 2));
            }
            self.shown.insert(self.shown.len().div_ceil(2), '…');
        }
        self
    }

    /// Draws the text with the middle of its capitals level with the position.
    pub(super) fn draw(&self, scene: &mut Scene, (x, y): Xy, anchor: Anchor) {
        let (share, angle) = match anchor {
            Anchor::Start => (0.0, 0.0),
            Anchor::Middle => (0.5, 0.0),
            Anchor::End => (1.0, 0.0),
            Anchor::Upright => (0.5, -90.0),
        };
        let mut at = Transform::from_translate(x, y)
            .pre_rotate(angle)
            .pre_translate(-share * self.width(), self.size * CAP_HEIGHT / 2.0)
            .pre_scale(self.size, -self.size);
        let mut path = PathBuilder::new();
        for &character in &self.shown {
            outline(&mut path, character, at);
            at = at.pre_translate(advance(character), 0.0);
        }
        scene.add(path, Style::Text(self.color, self.whole.into()));
    }
}

fn advance(character: char) -> f32 {
    let units = FONT.glyph_index(character).and_then(|glyph| FONT.glyph_hor_advance(glyph));
    units.map_or(MISSING_WIDTH, |units| f32::from(units) / f32::from(FONT.units_per_em()))
}

/// Adds a character, where `at` maps ems to the scene. One that the font lacks is drawn as its code
/// in two rows, so that different names stay different.
fn outline(path: &mut PathBuilder, character: char, at: Transform) {
    if let Some(glyph) = FONT.glyph_index(character) {
        return outline_glyph(path, glyph, at);
    }
    let code = format!("{:04X}", u32::from(character));
    let columns = code.len().div_ceil(2);
    for (index, digit) in code.chars().enumerate() {
        let (row, column) = ((index / columns) as f32, (index % columns) as f32);
        let width = 0.76 / columns as f32;
        let at = at.pre_translate(0.12 + column * width, 0.42 - 0.53 * row);
        outline(path, digit, at.pre_scale(1.5 * width, 0.58));
    }
}

fn outline_glyph(path: &mut PathBuilder, glyph: GlyphId, at: Transform) {
    let mut outline = Outline(PathBuilder::new());
    FONT.outline_glyph(glyph, &mut outline);
    let unit = 1.0 / f32::from(FONT.units_per_em());
    if let Some(glyph) = outline.0.finish().and_then(|o| o.transform(at.pre_scale(unit, unit))) {
        path.push_path(&glyph);
    }
}

struct Outline(PathBuilder);

impl OutlineBuilder for Outline {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0.move_to(x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.0.line_to(x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.0.quad_to(x1, y1, x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.0.cubic_to(x1, y1, x2, y2, x, y);
    }

    fn close(&mut self) {
        self.0.close();
    }
}
