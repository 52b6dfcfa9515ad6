//! A scene as PNG.

use std::io;

use tiny_skia::{FillRule, LineJoin, Paint, Pixmap, Stroke, StrokeDash, Transform};

use super::scene::{Color, Scene, Style, WIDTH, ZOOM};

pub(super) fn encode(scene: &Scene) -> io::Result<Vec<u8>> {
    let (width, height) = ((WIDTH * ZOOM) as u32, (scene.height * ZOOM) as u32);
    let mut image = Pixmap::new(width, height)
        .ok_or_else(|| io::Error::other(format!("cannot draw {width} x {height} pixels")))?;
    image.data_mut().fill(u8::MAX);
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
    Ok(file(&image))
}

fn paint([red, green, blue, opacity]: Color) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(red, green, blue, opacity);
    paint
}

/// An opaque image as 8-bit RGB. Rows are unfiltered, which suits flat colours.
fn file(image: &Pixmap) -> Vec<u8> {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let mut rows = vec![0; (1 + 3 * width) * height];
    for (row, pixels) in rows.chunks_mut(1 + 3 * width).zip(image.data().chunks(4 * width)) {
        for (rgb, rgba) in row[1..].chunks_exact_mut(3).zip(pixels.chunks_exact(4)) {
            rgb.copy_from_slice(&rgba[..3]);
        }
    }
    let deflated = miniz_oxide::deflate::compress_to_vec(&rows, 1);
    let zlib = [&[0x78, 0x01], &deflated[..], &adler32(&rows).to_be_bytes()].concat();
    let size = [image.width().to_be_bytes(), image.height().to_be_bytes()].concat();
    let header = [&size[..], &[8, 2, 0, 0, 0]].concat();

    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    for (name, data) in [(b"IHDR", header), (b"IDAT", zlib), (b"IEND", Vec::new())] {
        file.extend((data.len() as u32).to_be_bytes());
        let start = file.len();
        file.extend(name);
        file.extend(data);
        file.extend(crc32fast::hash(&file[start..]).to_be_bytes());
    }
    file
}

/// The checksum of a zlib stream. The compressor's own is slow in unoptimised builds.
fn adler32(bytes: &[u8]) -> u32 {
    const MODULUS: u32 = 65521;
    /// The most bytes whose sums fit 32 bits.
    const BLOCK: usize = 5552;
    let (mut low, mut high) = (1u32, 0u32);
    for block in bytes.chunks(BLOCK) {
        for &byte in block {
            low = low.wrapping_add(byte.into());
            high = high.wrapping_add(low);
        }
        (low, high) = (low % MODULUS, high % MODULUS);
    }
    high << 16 | low
}
