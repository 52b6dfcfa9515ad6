//! Cumulative operations along the middle axis of `[outer, len, inner]`.

/// What each element of a result makes of the values up to its own place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scan {
    /// The sum.
    Sum,
    /// The product.
    Product,
    /// The place of the last NaN, or else of the last that is largest, as in PyTorch's `cummax`.
    ArgMax,
    /// The discounted sum `y[i] = x[i] + discount[i] y[i - 1]`, of the two operands `x` and `discount`.
    DiscountedSum,
}

/// Writes a result of the operands' shape. No length is zero.
pub fn scan(scan: Scan, out: &mut [f32], operands: &[&[f32]], dims @ [len, inner]: [usize; 2]) {
    assert!(operands.iter().all(|values| values.len() == out.len()));
    let x = operands[0];
    match scan {
        Scan::Sum => accumulate(out, dims, |at| x[at], |sum, at| sum + x[at]),
        Scan::Product => accumulate(out, dims, |at| x[at], |product, at| product * x[at]),
        Scan::DiscountedSum => {
            accumulate(out, dims, |at| x[at], |sum, at| x[at] + operands[1][at] * sum);
        }
        Scan::ArgMax => {
            let next = |best: f32, at: usize| {
                let place = at / inner % len;
                let largest = x[at - (place - best as usize) * inner];
                if x[at].is_nan() || x[at] >= largest { place as f32 } else { best }
            };
            accumulate(out, dims, |_| 0.0, next);
        }
    }
}

/// Starts each line with `first`, and goes on with `next` of the result before. Both are given the offset of the
/// element that they make.
#[inline(always)]
fn accumulate(
    out: &mut [f32],
    [len, inner]: [usize; 2],
    first: impl Fn(usize) -> f32,
    next: impl Fn(f32, usize) -> f32,
) {
    for (block, start) in out.chunks_exact_mut(len * inner).zip((0..).step_by(len * inner)) {
        for (at, out) in block[..inner].iter_mut().enumerate() {
            *out = first(start + at);
        }
        for at in inner..block.len() {
            block[at] = next(block[at - inner], start + at);
        }
    }
}
