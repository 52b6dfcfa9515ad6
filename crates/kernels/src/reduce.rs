//! Reductions along the middle axis of `[outer, len, inner]`.

use std::hint::select_unpredictable;

use pulp::Simd;

use crate::isa::{Isa, vectorize};
use crate::parallel::blocks;
use crate::simd::{MAX_LANES, V};

/// Sums that run side by side, to hide the latency of an addition.
const CHAINS: usize = 4;

/// What is made of the values along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The sum of one operand, or of the products of two.
    Sum,
    /// The largest, or NaN if one is.
    Max,
    /// The place of the first NaN, or else of the first that is largest.
    ArgMax,
}

/// Evaluates `$short` with `$N` as a constant if `$len` is from 2 to 8, as a row of logits often is. The compiler then works
/// on many rows at once.
macro_rules! with_short_len {
    ($len:expr, $N:ident => $short:expr, _ => $other:expr) => {
        with_short_len!($len, [2 3 4 5 6 7 8], $N, $short, $other)
    };
    ($len:expr, [$($each:literal)*], $N:ident, $short:expr, $other:expr) => {
        match $len {
            $($each => {
                const $N: usize = $each;
                $short
            })*
            _ => $other,
        }
    };
}

/// Writes `[outer, inner]`. No length is zero.
pub fn reduce(
    reduction: Reduction,
    out: &mut [f32],
    operands: &[&[f32]],
    [len, inner]: [usize; 2],
) {
    let values = operands[0];
    assert_eq!(values.len(), out.len() * len);
    match reduction {
        Reduction::Sum => {
            out.fill(0.0);
            add_sums(out, operands, [len, inner]);
        }
        Reduction::Max if inner == 1 && len >= 16 => vectorize!(Isa::current(), |simd| {
            for (out, row) in out.iter_mut().zip(values.chunks_exact(len)) {
                *out = row_max(simd, row);
            }
        }),
        _ if inner >= MAX_LANES => vectorize!(Isa::current(), |simd| {
            for (out, values) in out.chunks_exact_mut(inner).zip(values.chunks_exact(len * inner)) {
                column_extremes(simd, out, values, reduction == Reduction::ArgMax);
            }
        }),
        Reduction::Max => extremes::<false>(out, values, [len, inner]),
        Reduction::ArgMax => extremes::<true>(out, values, [len, inner]),
    }
}

/// Adds what [`Reduction::Sum`] would write.
pub fn add_sums(out: &mut [f32], operands: &[&[f32]], dims @ [len, _]: [usize; 2]) {
    assert!(operands.iter().all(|values| values.len() == out.len() * len));
    match *operands {
        [a] => vectorize!(Isa::current(), |simd| sums::<_, false>(simd, out, a, a, dims)),
        [a, b] => vectorize!(Isa::current(), |simd| sums::<_, true>(simd, out, a, b, dims)),
        _ => panic!("a sum has one or two operands"),
    }
}

/// Writes the sum of the rows of `values`, which are as long as `out`.
pub fn column_sums(out: &mut [f32], values: &[f32]) {
    out.fill(0.0);
    if !values.is_empty() {
        add_sums(out, &[values], [values.len() / out.len(), out.len()]);
    }
}

#[inline(always)]
fn sums<S: Simd, const PRODUCTS: bool>(
    simd: S,
    out: &mut [f32],
    a: &[f32],
    b: &[f32],
    [len, inner]: [usize; 2],
) {
    let parts = a.chunks_exact(len * inner).zip(b.chunks_exact(len * inner));
    if inner > 1 {
        for (out, (a, b)) in out.chunks_exact_mut(inner).zip(parts) {
            add_rows::<S, PRODUCTS>(simd, out, a, b);
        }
    } else if len >= S::F32_LANES {
        for (out, (a, b)) in out.iter_mut().zip(parts) {
            *out += row_sum::<S, PRODUCTS>(simd, a, b);
        }
    } else {
        with_short_len!(len, N => short_sums::<N, PRODUCTS>(out, a, b), _ => {
            for at in 0..len {
                for (out, (a, b)) in out.iter_mut().zip(parts.clone()) {
                    *out += if PRODUCTS { a[at] * b[at] } else { a[at] };
                }
            }
        });
    }
}

#[inline(always)]
fn short_sums<const N: usize, const PRODUCTS: bool>(out: &mut [f32], a: &[f32], b: &[f32]) {
    for (out, (a, b)) in out.iter_mut().zip(a.as_chunks::<N>().0.iter().zip(b.as_chunks::<N>().0)) {
        for at in 0..N {
            *out += if PRODUCTS { a[at] * b[at] } else { a[at] };
        }
    }
}

/// `sum` plus the start of `a`, or plus its product with that of `b`.
#[inline(always)]
fn add_term<S: Simd, const PRODUCTS: bool>(simd: S, sum: V<S>, a: &[f32], b: &[f32]) -> V<S> {
    if PRODUCTS { V::load(simd, a).mul_add(V::load(simd, b), sum) } else { sum + V::load(simd, a) }
}

/// The sum of `a`, or of its products with `b`, which is as long.
#[inline(always)]
pub(crate) fn row_sum<S: Simd, const PRODUCTS: bool>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    let (lanes, mut sums) = (S::F32_LANES, [V::splat(simd, 0.0); CHAINS]);
    let (mut a, mut b) = (a, &b[..a.len()]);
    while a.len() >= CHAINS * lanes {
        for (chain, sum) in sums.iter_mut().enumerate() {
            *sum = add_term::<S, PRODUCTS>(simd, *sum, &a[chain * lanes..], &b[chain * lanes..]);
        }
        (a, b) = (&a[CHAINS * lanes..], &b[CHAINS * lanes..]);
    }
    let mut sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    while !a.is_empty() {
        sum = add_term::<S, PRODUCTS>(simd, sum, a, b);
        (a, b) = (&a[lanes.min(a.len())..], &b[lanes.min(a.len())..]);
    }
    sum.sum()
}

#[inline(always)]
fn add_rows<S: Simd, const PRODUCTS: bool>(simd: S, out: &mut [f32], a: &[f32], b: &[f32]) {
    let (cols, lanes) = (out.len(), S::F32_LANES);
    let wide = cols - cols % (CHAINS * lanes);
    // A few rows at a time: enough to keep a sum in a register, few enough to stay in the cache.
    for (a, b) in a.chunks(32 * cols).zip(b.chunks(32 * cols)) {
        for group in blocks(0..wide, CHAINS * lanes) {
            let (mut sums, mut at) = ([V::splat(simd, 0.0); CHAINS], group.start);
            while at < a.len() {
                let (a, b) = (&a[at..at + CHAINS * lanes], &b[at..at + CHAINS * lanes]);
                for (chain, sum) in sums.iter_mut().enumerate() {
                    let first = chain * lanes;
                    *sum = add_term::<S, PRODUCTS>(simd, *sum, &a[first..], &b[first..]);
                }
                at += cols;
            }
            for (sum, out) in sums.into_iter().zip(out[group].chunks_exact_mut(lanes)) {
                (V::load(simd, out) + sum).store(out);
            }
        }
        for part in blocks(wide..cols, lanes) {
            // Lanes past the last column add up whatever follows it, and are not stored.
            let (mut sum, mut at) = (V::splat(simd, 0.0), part.start);
            while at < a.len() {
                sum = add_term::<S, PRODUCTS>(simd, sum, &a[at..], &b[at..]);
                at += cols;
            }
            let out = &mut out[part];
            (V::load(simd, out) + sum).store(out);
        }
    }
}

/// The row is at least a register long.
#[inline(always)]
fn row_max<S: Simd>(simd: S, row: &[f32]) -> f32 {
    let last = V::load(simd, &row[row.len() - S::F32_LANES..]);
    let (mut largest, mut nans) = (last, last.if_equal(last, last.constant(0.0), last));
    for lanes in row.chunks_exact(S::F32_LANES) {
        let x = V::load(simd, lanes);
        (largest, nans) = (largest.if_less(x, x, largest), x.if_equal(x, nans, x));
    }
    if nans.sum().is_nan() { f32::NAN } else { largest.largest() }
}

/// The rows of `values` are as long as `out`, which is at least a register long.
#[inline(always)]
fn column_extremes<S: Simd>(simd: S, out: &mut [f32], values: &[f32], wants_places: bool) {
    let (cols, lanes) = (out.len(), S::F32_LANES);
    for col in (0..cols).step_by(lanes) {
        let col = col.min(cols - lanes);
        let mut largest = V::load(simd, &values[col..][..lanes]);
        let (mut place, mut number, mut at) =
            (largest.constant(0.0), largest.constant(0.0), col + cols);
        while at < values.len() {
            let x = V::load(simd, &values[at..][..lanes]);
            (number, at) = (number + 1.0, at + cols);
            // A NaN wins unless there was one before.
            let of_nan = largest.if_equal(largest, number, place);
            place = x.if_equal(x, largest.if_less(x, number, place), of_nan);
            largest = x.if_equal(x, largest.if_less(x, x, largest), x);
        }
        if wants_places { place } else { largest }.store(&mut out[col..][..lanes]);
    }
}

/// Writes the largest values, or with `PLACES` where they are.
fn extremes<const PLACES: bool>(out: &mut [f32], values: &[f32], [len, inner]: [usize; 2]) {
    with_short_len!(if inner == 1 { len } else { 0 }, N => vectorize!(Isa::current(), |_simd| {
        for (out, row) in out.iter_mut().zip(values.as_chunks::<N>().0) {
            *out = extreme::<PLACES>(N, |at| row[at]);
        }
    }), _ => {
        for (out, values) in out.chunks_exact_mut(inner).zip(values.chunks_exact(len * inner)) {
            for (col, out) in out.iter_mut().enumerate() {
                *out = extreme::<PLACES>(len, |at| values[at * inner + col]);
            }
        }
    });
}

#[inline(always)]
fn extreme<const PLACES: bool>(len: usize, value: impl Fn(usize) -> f32) -> f32 {
    let (mut place, mut largest) = (0, value(0).to_bits());
    for at in 1..len {
        let (x, best) = (value(at), f32::from_bits(largest));
        // The data decide, so a branch would be mispredicted half of the time. Only integers are chosen without one.
        let wins = !best.is_nan() & (x.is_nan() | (x > best));
        place = select_unpredictable(wins, at as i32, place);
        largest = select_unpredictable(wins, x.to_bits(), largest);
    }
    if PLACES { place as f32 } else { f32::from_bits(largest) }
}
