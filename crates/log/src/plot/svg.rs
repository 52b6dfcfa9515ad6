//! A scene as SVG.

use tiny_skia::{Path, PathSegment};

use super::scene::{Color, Scene, Style, WIDTH};

/// How many characters of a name are kept as text.
const MAX_CHARS: usize = 1000;

pub(super) fn encode(scene: &Scene, title: &str) -> String {
    let (height, title) = (scene.height, escape(title));
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" stroke-linejoin=\"bevel\">\n<title>{title}</title>\n\
         <rect width=\"{WIDTH}\" height=\"{height}\" fill=\"#fff\"/>\n"
    );
    for (path, style) in &scene.shapes {
        let attributes = match style {
            Style::Fill(color) => paint("fill", *color),
            Style::Text(color, text) => {
                format!("role=\"img\" aria-label=\"{}\" {}", escape(text), paint("fill", *color))
            }
            Style::Stroke(pen) => {
                let (paint, width) = (paint("stroke", pen.color), pen.width);
                let mut stroke = format!("fill=\"none\" {paint} stroke-width=\"{width}\"");
                if !pen.dashes.is_empty() {
                    let dashes: Vec<_> = pen.dashes.iter().map(f32::to_string).collect();
                    stroke += &format!(" stroke-dasharray=\"{}\"", dashes.join(" "));
                }
                stroke
            }
        };
        svg += &format!("<path {attributes} d=\"{}\"/>\n", outline(path));
    }
    svg + "</svg>\n"
}

fn paint(property: &str, [red, green, blue, opacity]: Color) -> String {
    let mut paint = format!("{property}=\"#{red:02x}{green:02x}{blue:02x}\"");
    if opacity < u8::MAX {
        paint += &format!(" {property}-opacity=\"{:.2}\"", f32::from(opacity) / 255.0);
    }
    paint
}

fn outline(path: &Path) -> String {
    let mut data = String::new();
    for segment in path.segments() {
        let (command, points): (_, &[_]) = match segment {
            PathSegment::MoveTo(to) => ('M', &[to]),
            PathSegment::LineTo(to) => ('L', &[to]),
            PathSegment::QuadTo(control, to) => ('Q', &[control, to]),
            PathSegment::CubicTo(first, second, to) => ('C', &[first, second, to]),
            PathSegment::Close => ('Z', &[]),
        };
        data.push(command);
        for (index, value) in points.iter().flat_map(|point| [point.x, point.y]).enumerate() {
            data.extend((index > 0).then_some(' '));
            data += &((value * 100.0).round() / 100.0).to_string();
        }
    }
    data
}

/// `text` for an XML element or attribute. Characters that XML forbids become spaces.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars().take(MAX_CHARS) {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push(' '),
            _ => escaped.push(character),
        }
    }
    escaped
}
