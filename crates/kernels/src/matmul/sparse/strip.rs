//! A few rows of a sparse product, whose sums are held in registers.

use std::array;

use pulp::Simd;

use crate::matmul::pack::TILE_VECTORS;
use crate::matmul::{Finish, Matrix, Right, Start};
use crate::simd::V;

/// The inner indices of a block: one for each bit of a mask.
pub(super) const DEPTH: usize = u64::BITS as usize;

/// Some columns of a block of the right operand, row by row.
pub(super) type Weights<S, const VECTORS: usize> = [[<S as Simd>::f32s; VECTORS]; DEPTH];

/// Rows of the left operand that are multiplied together, within one block.
#[derive(Clone, Copy)]
pub(super) struct Strip<'a, const ROWS: usize> {
    rows: [usize; ROWS],
    values: [&'a [f32; DEPTH]; ROWS],
}

impl<'a, const ROWS: usize> Strip<'a, ROWS> {
    /// The strip that starts at this row and column. Past the end of `a`, its last row repeats.
    #[inline(always)]
    pub(super) fn new(a: Matrix<'a>, top: usize, inner: usize) -> Self {
        let rows = array::from_fn(|offset| (top + offset).min(a.rows - 1));
        let mut values = [&[0.0; DEPTH]; ROWS];
        for (values, row) in values.iter_mut().zip(rows) {
            *values = a.data[row * a.row_stride + inner..].first_chunk().expect("blocks are whole");
        }
        Self { rows, values }
    }

    /// A bit for each index at which some row is not zero.
    #[inline(always)]
    pub(super) fn used_indices<S: Simd>(self, simd: S) -> u64 {
        let mut zeros = 0;
        for first in (0..DEPTH).step_by(S::F32_LANES) {
            let mut joined = simd.splat_f32s(0.0);
            for row in self.values {
                joined = simd.or_f32s(joined, V::load(simd, &row[first..]).1);
            }
            zeros |= u64::from(V(simd, joined).zeros()) << first;
        }
        !zeros
    }
}

/// A strip's results in some columns.
pub(super) struct Sums<'a, S: Simd, const ROWS: usize, const VECTORS: usize> {
    simd: S,
    strip: Strip<'a, ROWS>,
    /// Where each row's lie in the output.
    places: [usize; ROWS],
    sums: [[V<S>; VECTORS]; ROWS],
}

impl<'a, S: Simd, const ROWS: usize, const VECTORS: usize> Sums<'a, S, ROWS, VECTORS> {
    /// The sums from the column `left` on, in an output of `cols` columns.
    #[inline(always)]
    pub(super) fn new(
        simd: S,
        out: &[f32],
        strip: Strip<'a, ROWS>,
        [left, cols]: [usize; 2],
        start: Start,
    ) -> Self {
        let places = strip.rows.map(|row| row * cols + left);
        let mut sums = [[V::splat(simd, 0.0); VECTORS]; ROWS];
        match start {
            Start::Zero => {}
            Start::Bias(bias) => sums = [V::load_several(simd, &bias[left..]); ROWS],
            Start::Output => {
                for (sums, at) in sums.iter_mut().zip(places) {
                    *sums = V::load_several(simd, &out[at..]);
                }
            }
        }
        Self { simd, strip, places, sums }
    }

    /// Adds the terms of the block of `b` at this row and column, and leaves a `copy` of it for the other strips.
    ///
    /// In place, its rows would straddle cache lines, and those of a wide layer would share a few cache sets.
    #[inline(always)]
    pub(super) fn add_all(
        &mut self,
        b: Right,
        [top, left]: [usize; 2],
        copy: &mut Weights<S, VECTORS>,
    ) {
        let width = TILE_VECTORS * S::F32_LANES;
        let (data, [row_stride, panel_stride]) = b.panels(width);
        let data = &data[top * row_stride + left / width * panel_stride..];
        for (inner, weights) in copy.iter_mut().enumerate() {
            for (panel, to) in weights.as_chunks_mut::<TILE_VECTORS>().0.iter_mut().enumerate() {
                let from = &data[inner * row_stride + panel * panel_stride..][..width];
                to.copy_from_slice(S::as_simd_f32s(from).0);
            }
            self.add(inner, weights);
        }
    }

    /// Adds the terms whose indices are the bits of `mask`.
    #[inline(always)]
    pub(super) fn add_some(&mut self, weights: &Weights<S, VECTORS>, mut mask: u64) {
        while mask != 0 {
            let inner = mask.trailing_zeros() as usize;
            mask &= mask - 1;
            self.add(inner, &weights[inner]);
        }
    }

    #[inline(always)]
    fn add(&mut self, inner: usize, weights: &[S::f32s; VECTORS]) {
        for (vector, &weight) in weights.iter().enumerate() {
            for (sums, row) in self.sums.iter_mut().zip(self.strip.values) {
                let factor = V::splat(self.simd, row[inner]);
                sums[vector] = factor.mul_add(V(self.simd, weight), sums[vector]);
            }
        }
    }

    /// Whether the total of the first row is finite.
    #[inline(always)]
    pub(super) fn is_first_row_finite(&self) -> bool {
        let mut total = V::splat(self.simd, 0.0);
        for sum in self.sums[0] {
            total = total + sum;
        }
        total.sum().is_finite()
    }

    /// Finishes the sums, and writes them to their places.
    ///
    /// Adding zero makes each zero positive. Its sign would depend on which terms were skipped, and so on where the threads cut the rows.
    #[inline(always)]
    pub(super) fn store(self, out: &mut [f32], finish: Finish) {
        macro_rules! write {
            (|$sum:ident $(, $other:ident in $operand:ident)?| $value:expr) => {
                for (sums, at) in self.sums.into_iter().zip(self.places) {
                    let out = &mut out[at..][..VECTORS * S::F32_LANES];
                    $(let $other: [_; VECTORS] = V::load_several(self.simd, &$operand[at..]);)?
                    for (vector, $sum) in sums.into_iter().enumerate() {
                        let $sum = $sum + 0.0;
                        $(let $other = $other[vector];)?
                        $value.store(&mut out[vector * S::F32_LANES..]);
                    }
                }
            };
        }
        match finish {
            Finish::Nothing => write!(|sum| sum),
            Finish::Relu => write!(|sum| sum.relu()),
            Finish::Add(addends) => write!(|sum, addend in addends| (sum + addend)),
            Finish::ReluSlope(outputs) => write!(|sum, y in outputs| sum.through_relu(y)),
            Finish::TanhSlope(outputs) => write!(|sum, y in outputs| sum.through_tanh(y)),
        }
    }
}
