//! Copies of the operands, laid out in the order in which a tile reads them.

use std::ops::Range;

use pulp::Simd;

use super::tile::{Panels, TILE_ROWS, TILE_VECTORS};
use super::{Matrix, blocks};
use crate::simd::V;
use crate::strided::transpose;

/// The `f32`s in a cache line.
const LINE: usize = 16;

/// A reused buffer.
#[derive(Default)]
pub(super) struct Scratch(Vec<f32>);

impl Scratch {
    /// `len` values, whatever they were, starting on a cache line.
    #[inline(always)]
    fn get(&mut self, len: usize) -> &mut [f32] {
        if self.0.len() < len + LINE {
            self.0.resize(len + LINE, 0.0);
        }
        let skip = self.0.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE;
        &mut self.0[skip..skip + len]
    }
}

/// Cuts the columns of `b` into panels as wide as a tile, each stored row by row.
#[inline(always)]
pub(super) fn panels<'a, S: Simd>(simd: S, scratch: &'a mut Scratch, b: Matrix) -> Panels<'a> {
    let width = TILE_VECTORS * S::F32_LANES;
    let packed = scratch.get(b.cols.next_multiple_of(width) * b.rows);
    for (panel, cols) in packed.chunks_exact_mut(width * b.rows).zip(blocks(0..b.cols, width)) {
        let source = b.block(0..b.rows, cols);
        if source.col_stride == 1 {
            for (row, to) in panel.chunks_exact_mut(width).enumerate() {
                let from = &source.data[row * source.row_stride..][..source.cols];
                for (to, from) in to.chunks_exact_mut(S::F32_LANES).zip(from.chunks(S::F32_LANES)) {
                    V::load(simd, from).store(to);
                }
            }
        } else {
            transpose(panel, width, source.data, source.col_stride, [source.cols, source.rows]);
        }
    }
    Panels::Packed { data: packed, cols: b.cols }
}

/// A block of the left operand, cut into strips as tall as a tile.
#[derive(Clone, Copy)]
pub(super) struct Strips<'a> {
    /// The layout of each strip, and the data of all.
    first: Matrix<'a>,
    /// The values that each row takes up.
    pitch: usize,
}

impl<'a> Strips<'a> {
    /// The strip with these rows of the block.
    #[inline(always)]
    pub(super) fn get(self, rows: Range<usize>) -> Matrix<'a> {
        Matrix { data: &self.first.data[rows.start * self.pitch..], rows: rows.len(), ..self.first }
    }
}

/// Packs a block of a transposed left operand. In place, the power-of-two strides of wide layers would send
/// a whole strip to the same few cache sets.
#[inline(always)]
pub(super) fn strips<'a>(scratch: &'a mut Scratch, a: Matrix) -> Strips<'a> {
    let pitch = a.cols.next_multiple_of(LINE) + LINE;
    let packed = scratch.get(a.rows.next_multiple_of(TILE_ROWS) * pitch);
    for col in 0..a.cols {
        let (full, rest) = a.data[col * a.col_stride..][..a.rows].as_chunks::<TILE_ROWS>();
        let mut at = col * TILE_ROWS;
        for from in full {
            packed[at..at + TILE_ROWS].copy_from_slice(from);
            at += TILE_ROWS * pitch;
        }
        for (row, from) in rest.iter().enumerate() {
            packed[at + row] = *from;
        }
    }
    let first = Matrix {
        data: packed,
        rows: TILE_ROWS,
        cols: a.cols,
        row_stride: 1,
        col_stride: TILE_ROWS,
    };
    Strips { first, pitch }
}
