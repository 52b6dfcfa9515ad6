//! Sorting along the middle axis of `[outer, len, inner]`.

use std::cell::RefCell;

use crate::isa::{Isa, vectorize};
use crate::simd::MAX_LANES;

/// The longest line for which comparing all pairs in registers is faster than a sort.
const LONGEST_COUNTED: usize = 128;

thread_local! {
    /// The keys of a long line, each with its place.
    static KEYS: RefCell<Vec<i64>> = const { RefCell::new(Vec::new()) };
}

/// Writes the places of the values in sorted order, as PyTorch's stable `argsort` does: equal values keep their
/// order, and NaN is the largest. No length is zero.
pub fn argsort(out: &mut [f32], values: &[f32], [len, inner]: [usize; 2], descending: bool) {
    assert_eq!(out.len(), values.len());
    let sign = if descending { -1 } else { 1 };
    let blocks = out.chunks_exact_mut(len * inner).zip(values.chunks_exact(len * inner));
    if len <= LONGEST_COUNTED {
        return vectorize!(Isa::current(), |_simd| {
            let mut keys = [0; LONGEST_COUNTED];
            for (out, values) in blocks {
                for col in 0..inner {
                    for (place, own) in keys[..len].iter_mut().enumerate() {
                        *own = sign * key(values[place * inner + col]);
                    }
                    for first in (0..len).step_by(MAX_LANES) {
                        for (place, rank) in (first..len).zip(ranks(&keys, len, first)) {
                            out[rank as usize * inner + col] = place as i32 as f32;
                        }
                    }
                }
            }
        });
    }
    KEYS.with_borrow_mut(|keys| {
        for (out, values) in blocks {
            for col in 0..inner {
                let line = values[col..].iter().step_by(inner).zip(0..);
                keys.clear();
                keys.extend(line.map(|(&x, place)| (i64::from(sign * key(x)) << 32) | place));
                keys.sort_unstable();
                for (out, &key) in out[col..].iter_mut().step_by(inner).zip(&*keys) {
                    *out = key as u32 as f32;
                }
            }
        }
    });
}

/// An integer that orders as `x` does. Both zeros have the same one, and so have all NaNs.
#[inline(always)]
fn key(x: f32) -> i32 {
    let magnitude = x.abs().to_bits().min(f32::INFINITY.to_bits() + 1).cast_signed();
    if x < 0.0 { -magnitude } else { magnitude }
}

/// How many of the first `len` keys go before each of those from `first` on.
#[inline(always)]
fn ranks(keys: &[i32; LONGEST_COUNTED], len: usize, first: usize) -> [u32; MAX_LANES] {
    let (own, mut ranks) = (&keys[first..first + MAX_LANES], [0; MAX_LANES]);
    for (lead, &other) in (-(first as i32)..).zip(&keys[..len]) {
        for (lane, (rank, &own)) in ranks.iter_mut().zip(own).enumerate() {
            // An equal key goes before if it came earlier.
            *rank += u32::from(other < own + i32::from(lead < lane as i32));
        }
    }
    ranks
}
