//! Element-wise functions of operands that may be broadcast.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use std::slice;

use pulp::Simd;

use crate::isa::{Isa, vectorize};
use crate::parallel::{ELEMENT_COST, piece_len, spread};
use crate::simd::{MAX_LANES, V, elementwise};

/// How an operand's values fall on the rows and columns of the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    /// One for each element.
    Full,
    /// One row, for all rows.
    Row,
    /// One for each row.
    Column,
    /// One for all.
    Scalar,
}

/// Defines [`Function`] and [`map`] from one table of formulas.
macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident($first:ident $(, $rest:ident)*) => $formula:expr,)*) => {
        /// A function of one to three numbers. A truth value is 0 or 1.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Function {
            $($(#[$doc])* $name,)*
        }

        /// Writes `function` of the operands to `out`, which has rows of `cols` elements and is not empty.
        pub fn map(
            function: Function,
            out: &mut [f32],
            cols: usize,
            operands: &[&[f32]],
            spreads: &[Spread],
        ) {
            match function {
                $(Function::$name => vectorize!(Isa::current(), |simd| apply(
                    simd,
                    out,
                    cols,
                    operands,
                    spreads,
                    #[inline(always)]
                    |[$first $(, $rest)*]| $formula,
                )),)*
            }
        }
    };
}

functions! {
    /// `|x|`.
    Abs(x) => x.abs(),
    /// -1, 0 or 1, and NaN for NaN.
    Sign(x) => x.if_above(0.0, x.constant(1.0), x.if_below(0.0, x.constant(-1.0), x)),
    /// Rounds down.
    Floor(x) => x.each(x, |x, _| x.floor()),
    /// Rounds to the nearest integer, and a tie to the even one.
    Round(x) => x.each(x, |x, _| x.round_ties_even()),
    /// Rounds towards zero.
    Trunc(x) => x.each(x, |x, _| x.trunc()),
    /// The square root.
    Sqrt(x) => x.sqrt(),
    /// The exponential function.
    Exp(x) => x.exp(),
    /// The natural logarithm.
    Ln(x) => x.ln(),
    /// `ln(1 + x)`.
    Ln1p(x) => x.ln_1p(),
    /// The sine.
    Sin(x) => x.each(x, |x, _| x.sin()),
    /// The cosine.
    Cos(x) => x.each(x, |x, _| x.cos()),
    /// The tangent.
    Tan(x) => x.each(x, |x, _| x.tan()),
    /// The inverse sine.
    Asin(x) => x.each(x, |x, _| x.asin()),
    /// The inverse cosine.
    Acos(x) => x.each(x, |x, _| x.acos()),
    /// The inverse tangent.
    Atan(x) => x.each(x, |x, _| x.atan()),
    /// The hyperbolic sine.
    Sinh(x) => x.each(x, |x, _| x.sinh()),
    /// The hyperbolic cosine.
    Cosh(x) => x.each(x, |x, _| x.cosh()),
    /// The hyperbolic tangent.
    Tanh(x) => x.tanh(),
    /// The inverse hyperbolic sine. It is computed in `f64`, where its formula cannot overflow.
    Asinh(x) => x.each(x, |x, _| f64::from(x).asinh() as f32),
    /// The inverse hyperbolic cosine, likewise.
    Acosh(x) => x.each(x, |x, _| f64::from(x).acosh() as f32),
    /// The inverse hyperbolic tangent.
    Atanh(x) => x.atanh(),
    /// The error function.
    Erf(x) => x.erf(),
    /// `1 / (1 + exp(-x))`.
    Sigmoid(x) => x.sigmoid(),
    /// The standard normal distribution function.
    NormalCdf(x) => (x * FRAC_1_SQRT_2).erf().mul_add(x.constant(0.5), x.constant(0.5)),
    /// `max(x, 0)`.
    Relu(x) => x.relu(),
    /// `x` above zero, else `exp x - 1`.
    Elu(x) => x.if_below(0.0, x.exp() - 1.0, x),
    /// `a + b`.
    Add(a, b) => a + b,
    /// `a - b`.
    Sub(a, b) => a - b,
    /// `a b`.
    Mul(a, b) => a * b,
    /// `a / b`.
    Div(a, b) => a / b,
    /// `a` to the power of `b`.
    Pow(a, b) => a.each(b, f32::powf),
    /// The remainder of `a / b` that has the sign of `b`, as Python's `%`.
    Remainder(a, b) => a.each(b, remainder),
    /// The angle of the point `(x, y)`.
    Atan2(y, x) => y.each(x, f32::atan2),
    /// The length of the vector `(a, b)`.
    Hypot(a, b) => a.each(b, f32::hypot),
    /// `a < b`.
    Less(a, b) => a.if_less(b, a.constant(1.0), a.constant(0.0)),
    /// `a <= b`.
    LessOrEqual(a, b) => {
        a.if_less(b, a.constant(1.0), a.if_equal(b, a.constant(1.0), a.constant(0.0)))
    },
    /// `a == b`.
    Equal(a, b) => a.if_equal(b, a.constant(1.0), a.constant(0.0)),
    /// `a b + c`.
    MulAdd(a, b, c) => a.mul_add(b, c),
    /// `max(a b + c, 0)`, as after a norm.
    ReluOfMulAdd(a, b, c) => a.mul_add(b, c).relu(),
    /// `a` where the mask is true, and else `b`.
    Select(mask, a, b) => mask.if_above(0.0, a, b),
    /// The gradient of a ReLU's input, from that of its output and the output.
    ReluSlope(grad, y) => grad.through_relu(y),
    /// The gradient through a tanh, from its output.
    TanhSlope(grad, y) => grad.through_tanh(y),
    /// The gradient through an ELU, from its output.
    EluSlope(grad, y) => y.if_above(0.0, grad, y.mul_add(grad, grad)),
    /// The gradient through a sigmoid, from its output.
    SigmoidSlope(grad, y) => grad * y * (y.constant(1.0) - y),
    /// The gradient of a SiLU's input, from that of its output, the input and its sigmoid.
    SiluSlope(grad, x, gate) => grad * (x * gate).mul_add(x.constant(1.0) - gate, gate),
    /// The gradient of a GELU's input, from that of its output, the input and its `NormalCdf`.
    GeluSlope(grad, x, gate) => {
        let density = (x * x * -0.5).exp() * (0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2);
        grad * x.mul_add(density, gate)
    },
}

fn remainder(a: f32, b: f32) -> f32 {
    let rest = a % b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) { rest + b } else { rest }
}

/// Adds `other` to `sum`.
pub fn add(sum: &mut [f32], other: &[f32]) {
    elementwise!([sum], [other], |[sum], [other]| [sum + other]);
}

/// Writes each byte as a float, from several threads if there are many.
pub fn floats_of_bytes(out: &mut [f32], bytes: &[u8]) {
    assert_eq!(out.len(), bytes.len());
    let piece = piece_len(out.len()).max(1);
    let pieces = out.chunks_mut(piece).zip(bytes.chunks(piece));
    spread(pieces, bytes.len() * ELEMENT_COST, |(out, bytes)| {
        vectorize!(Isa::current(), |_simd| {
            out.iter_mut().zip(bytes).for_each(|(out, &byte)| *out = f32::from(byte));
        });
    });
}

/// Writes the sum of `terms`, which are added in their order. There is at least one.
pub fn sum(out: &mut [f32], terms: &[&[f32]]) {
    /// The elements of the sum that stay in the first-level cache.
    const BLOCK: usize = 2048;
    let add_up = |first: usize, out: &mut [f32]| {
        for (start, out) in (first..).step_by(BLOCK).zip(out.chunks_mut(BLOCK)) {
            let range = start..start + out.len();
            let mut terms = terms.iter().map(|term| &term[range.clone()]);
            match (terms.next().expect("a sum has a term"), terms.next()) {
                (a, Some(b)) => map(Function::Add, out, a.len(), &[a, b], &[Spread::Full; 2]),
                (only, None) => out.copy_from_slice(only),
            }
            terms.for_each(|term| add(out, term));
        }
    };
    let (len, piece) = (out.len(), piece_len(out.len()));
    if piece >= len {
        return add_up(0, out);
    }
    let pieces = (0..).step_by(piece).zip(out.chunks_mut(piece));
    spread(pieces, len * ELEMENT_COST, |(first, out)| add_up(first, out));
}

#[inline(always)]
fn apply<S: Simd, const N: usize>(
    simd: S,
    out: &mut [f32],
    cols: usize,
    operands: &[&[f32]],
    spreads: &[Spread],
    f: impl Fn([V<S>; N]) -> V<S>,
) {
    assert!(operands.len() == N && spreads.len() == N && out.len().is_multiple_of(cols));
    // An operand that is constant along a row is read from a register's worth of copies, at offset 0.
    let mut copies = [[0.0; MAX_LANES]; N];
    let copies = copies.each_mut().map(|copies| copies.as_mut_ptr());
    let (mut from, mut strides, mut offset_masks) = ([std::ptr::null(); N], [0; N], [0; N]);
    macro_rules! fill {
        ($i:expr, $value:expr) => {{
            // SAFETY: nothing else refers to these copies now.
            let lanes = unsafe { slice::from_raw_parts_mut(copies[$i], MAX_LANES) };
            V::splat(simd, $value).store(lanes)
        }};
    }
    for i in 0..N {
        (from[i], strides[i], offset_masks[i]) = match spreads[i] {
            Spread::Full => (operands[i][..out.len()].as_ptr(), cols, usize::MAX),
            Spread::Row => (operands[i][..cols].as_ptr(), 0, usize::MAX),
            Spread::Column | Spread::Scalar => (copies[i].cast_const(), 0, 0),
        };
        fill!(i, operands[i][0]);
    }
    let has_columns = spreads.contains(&Spread::Column);
    for (number, row) in out.chunks_exact_mut(cols).enumerate() {
        for i in 0..N {
            if has_columns && spreads[i] == Spread::Column {
                fill!(i, operands[i][number]);
            }
        }
        macro_rules! step {
            ($at:expr, $count:expr) => {{
                let mut values = [V::splat(simd, 0.0); N];
                // SAFETY: the range lies within a row, and is no longer than the copies.
                unsafe {
                    for i in 0..N {
                        let first = from[i].add($at & offset_masks[i]);
                        values[i] = V::load(simd, slice::from_raw_parts(first, $count));
                    }
                    f(values).store(slice::from_raw_parts_mut(row.as_mut_ptr().add($at), $count));
                }
            }};
        }
        let mut at = 0;
        while at + S::F32_LANES <= cols {
            step!(at, S::F32_LANES);
            at += S::F32_LANES;
        }
        if at < cols {
            // The last register overlaps the one before it, since a partial store is slow.
            let count = cols.min(S::F32_LANES);
            step!(cols - count, count);
        }
        for i in 0..N {
            from[i] = from[i].wrapping_add(strides[i]);
        }
    }
}
