//! A scene as PNG.

use std::io;

use tiny_skia::{
    BYTES_PER_PIXEL, FillRule, LineJoin, Paint, PixmapMut, Stroke, StrokeDash, Transform,
};

use super::scene::{Color, Scene, Style, WIDTH, ZOOM};

/// Draws in `pixels`, which several plots share since fresh pages cost more than drawing.
pub(super) fn encode(scene: &Scene, pixels: &mut Vec<u8>) -> io::Result<Vec<u8>> {
    let (width, height) = ((WIDTH * ZOOM) as u32, (scene.height * ZOOM) as u32);
    pixels.clear();
    pixels.resize(width as usize * height as usize * BYTES_PER_PIXEL, u8::MAX);
    let mut image = PixmapMut::from_bytes(pixels, width, height)
        .ok_or_else(|| io::Error::other(format!("cannot draw {width} x {height} pixels")))?;
    let zoom = Transform::from_scale(ZOOM, ZOOM);
    for (path, style) in &scene.shapes {
        match style {
            Style::Fill(color) | Style::Text(color, _) => {
                image.fill_path(path, &paint(*color), FillRule::Winding, zoom, None);
            }
            Style::Stroke(pen) => {
                let (width, dash) = (pen.width, StrokeDash::new(pen.dashes.to_vec(), 0.0));
                let stroke =
                    Stroke { width, dash, line_join: LineJoin::Bevel, ..Stroke::default() };
                image.stroke_path(path, &paint(pen.color), &stroke, zoom, None);
            }
        }
    }

    // `Pixmap::encode_png` would copy the pixels to undo their premultiplied alpha, and these are opaque.
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_compression(png::Compression::Fast);
    encoder.set_filter(png::Filter::Up);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(file)
}

fn paint([red, green, blue, opacity]: Color) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, opacity);
    paint
}
