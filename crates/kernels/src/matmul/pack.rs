//! Copies of the operands, laid out in the order in which a tile reads them.

use std::ops::Range;

use pulp::Simd;

use super::{Matrix, UNCACHED};
use crate::isa::{Isa, vectorize};
use crate::parallel::{ELEMENT_COST, blocks, spread, threads};
use crate::simd::{MAX_LANES, V};
use crate::strided::transpose;

/// The rows of a product that are computed together.
///
/// With two registers a row, twelve sums and three operands fill AVX2's sixteen registers.
pub const TILE_ROWS: usize = 6;
pub(super) const TILE_VECTORS: usize = 2;

/// The `f32`s in a cache line.
const LINE: usize = 16;

/// A reused buffer.
#[derive(Default)]
pub(super) struct Scratch(Vec<f32>);

impl Scratch {
    /// `len` values, whatever they were, starting on a cache line.
    #[inline(always)]
    pub(super) fn get(&mut self, len: usize) -> &mut [f32] {
        if self.0.len() < len + LINE {
            self.0.resize(len + LINE, 0.0);
        }
        let skip = self.0.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE;
        &mut self.0[skip..skip + len]
    }
}

/// A right operand whose columns are cut into panels as wide as a tile, each stored row by row. The width is
/// that of the current instruction set, which must be the same when the panels are read.
#[derive(Clone, Copy, Debug)]
pub struct Packed<'a> {
    pub(super) data: &'a [f32],
    pub(super) dims: [usize; 2],
    pub(super) width: usize,
    /// The stride between panels.
    pub(super) pitch: usize,
}

/// The room that a packed row of `cols` takes, with any instruction set.
pub fn packed_cols(cols: usize) -> usize {
    cols.next_multiple_of(TILE_VECTORS * MAX_LANES)
}

impl<'a> Packed<'a> {
    /// Packs `matrix` into `room`, which has [`packed_cols`] for each of its rows. Threads share the panels of a large one.
    pub fn write(room: &'a mut [f32], matrix: Matrix) -> Self {
        let (isa, [rows, cols]) = (Isa::current(), matrix.dims());
        if rows * cols < UNCACHED {
            return Self::write_for(isa, room, matrix);
        }
        assert_eq!(room.len(), rows * packed_cols(cols));
        let share = packed_cols(cols.div_ceil(threads()));
        let parts = room.chunks_mut(rows * share).zip(blocks(0..cols, share));
        spread(parts, rows * cols * ELEMENT_COST, |(room, cols)| {
            Packed::write_for(isa, room, matrix.block(0..rows, cols));
        });
        Self::new_for(isa, room, [rows, cols])
    }

    pub(super) fn write_for(isa: Isa, room: &'a mut [f32], matrix: Matrix) -> Self {
        assert_eq!(room.len(), matrix.rows * packed_cols(matrix.cols));
        vectorize!(isa, |simd| write_panels(simd, room, matrix));
        Self::new_for(isa, room, matrix.dims())
    }

    /// What [`write`](Self::write) made of a matrix with these numbers of rows and columns.
    pub fn new(data: &'a [f32], dims: [usize; 2]) -> Self {
        Self::new_for(Isa::current(), data, dims)
    }

    fn new_for(isa: Isa, data: &'a [f32], dims: [usize; 2]) -> Self {
        let width = TILE_VECTORS * isa.lanes();
        Self { data, dims, width, pitch: width * dims[0] }
    }

    /// The columns start at a panel.
    pub(super) fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        assert!(cols.start.is_multiple_of(self.width));
        let data = &self.data[cols.start / self.width * self.pitch + rows.start * self.width..];
        Self { data, dims: [rows.len(), cols.len()], ..self }
    }
}

#[inline(always)]
fn write_panels<S: Simd>(simd: S, room: &mut [f32], b: Matrix) {
    let width = TILE_VECTORS * S::F32_LANES;
    for (panel, cols) in room.chunks_exact_mut(width * b.rows).zip(blocks(0..b.cols, width)) {
        let source = b.block(0..b.rows, cols);
        if source.col_stride != 1 {
            transpose(panel, width, source.data, source.col_stride, [source.cols, source.rows]);
            continue;
        }
        for (row, to) in panel.chunks_exact_mut(width).enumerate() {
            let from = &source.data[row * source.row_stride..];
            if source.cols == width {
                to.copy_from_slice(&from[..width]);
                continue;
            }
            for (to, from) in
                to.chunks_exact_mut(S::F32_LANES).zip(from[..source.cols].chunks(S::F32_LANES))
            {
                V::load(simd, from).store(to);
            }
        }
    }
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
