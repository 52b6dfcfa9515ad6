//! Functions of a register. In each, NaN stays NaN.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use pulp::Simd;

use crate::simd::V;

/// Adding 1.5 * 2^23 rounds to an integer, which lands in the low bits of the sum.
const ROUND: f32 = 12_582_912.0;
/// What a float adds to its exponent.
const BIAS: f32 = 127.0;
/// Up to this magnitude, `exp x` and the power of two that is nearest to it are normal numbers.
const MODERATE: f32 = 87.0;

impl<S: Simd> V<S> {
    /// What a NaN lane gives depends on the instruction set.
    #[inline(always)]
    fn clamp(self, low: f32, high: f32) -> Self {
        let floored = self.0.max_f32s(self.1, self.constant(low).1);
        V(self.0, self.0.min_f32s(floored, self.constant(high).1))
    }

    /// The polynomial with these coefficients, the highest power first.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: [f32; N]) -> Self {
        let mut sum = self.constant(coefficients[0]);
        for &coefficient in &coefficients[1..] {
            sum = sum.mul_add(self, self.constant(coefficient));
        }
        sum
    }

    /// Within 1e-6, relatively, before a subnormal result is rounded.
    #[inline(always)]
    pub(crate) fn exp(self) -> Self {
        if self.abs().is_any_above(MODERATE) { self.exp_of_any() } else { self.exp_of_moderate() }
    }

    /// `1 / (1 + exp(-x))`, as exact as `exp`.
    #[inline(always)]
    pub(crate) fn sigmoid(self) -> Self {
        let (one, negated) = (self.constant(1.0), self * -1.0);
        if !self.abs().is_any_above(MODERATE) {
            return one / (negated.exp_of_moderate() + one);
        }
        // Far below zero the sigmoid is `exp x`, while `exp(-x)` overflows.
        let power = self.if_below(-MODERATE, self, negated).exp_of_any();
        self.if_below(-MODERATE, power, one / (power + one))
    }

    #[inline(always)]
    fn exp_of_moderate(self) -> Self {
        let rounded = self.rounded_log2_of_exp();
        let scale = self.power_of_two(self.0.transmute_u32s_f32s(rounded.1));
        self.exp_of_rest(rounded - (ROUND + BIAS)) * scale
    }

    /// `exp` of any number. For a moderate `x` this has the same bits, so that no lane's result depends on another.
    #[inline(always)]
    fn exp_of_any(self) -> Self {
        // 2^n may be no normal number, so it is applied as two factors. Both are zero at the least `x`.
        const LEAST: f32 = -2.0 * BIAS * LN_2;
        let (simd, x) = (self.0, self.if_below(LEAST, self.constant(LEAST), self));
        let rounded = x.rounded_log2_of_exp() + BIAS;
        // Where this cuts `n` short, the rest grows instead, and the result is infinite.
        let rounded = V(simd, simd.min_f32s(rounded.1, self.constant(ROUND + 4.0 * BIAS).1));
        let both = simd.transmute_u32s_f32s(rounded.1);
        let half = simd.wrapping_dyn_shr_u32s(both, simd.splat_u32s(1));
        let rest = x.exp_of_rest(rounded - (ROUND + 2.0 * BIAS));
        rest * self.power_of_two(half) * self.power_of_two(simd.sub_u32s(both, half))
    }

    /// `ROUND + BIAS + n`, where `2^n` is the power of two that is nearest to `exp x`.
    #[inline(always)]
    fn rounded_log2_of_exp(self) -> Self {
        self.mul_add(self.constant(LOG2_E), self.constant(ROUND + BIAS))
    }

    /// `exp(x - n ln 2)`, for the whole number `n` that brings this nearest to 1.
    #[inline(always)]
    fn exp_of_rest(self, n: Self) -> Self {
        // ln 2 in two parts, the first short enough for its product with `n` to be exact.
        const LN_2_HIGH: f32 = 355.0 / 512.0;
        const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
        const TAYLOR: [f32; 7] = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
        let r = n.mul_add(self.constant(-LN_2_LOW), n.mul_add(self.constant(-LN_2_HIGH), self));
        r.polynomial(TAYLOR)
    }

    /// The floats whose biased exponents are the low bits of these integers.
    #[inline(always)]
    fn power_of_two(self, exponents: S::u32s) -> Self {
        let bits = self.0.wrapping_dyn_shl_u32s(exponents, self.0.splat_u32s(23));
        V(self.0, self.0.transmute_f32s_u32s(bits))
    }

    /// Within 1e-6 everywhere, relatively too, and never outside [-1, 1].
    #[inline(always)]
    pub(crate) fn tanh(self) -> Self {
        // A minimax fit of tanh(x) / x, as a ratio of polynomials in x^2, for |x| up to 9. Past
        // that, tanh is 1 to the precision of f32.
        const NUMERATOR: [f32; 5] =
            [1.341_982_5e-8, 2.066_126_4e-5, 0.003_498_996, 0.133_839_8, 1.0];
        const DENOMINATOR: [f32; 5] =
            [7.804_730_4e-7, 3.291_038_4e-4, 0.025_890_207, 0.467_173, 1.0];
        self.saturating(NUMERATOR, DENOMINATOR, [6.0, 9.0])
    }

    /// Within 1e-6, relatively.
    #[inline(always)]
    pub(crate) fn ln(self) -> Self {
        const SHIFT: f32 = (1 << 23) as f32;
        // ln m = 2 atanh s, where s = (m - 1) / (m + 1).
        const SERIES: [f32; 5] = [2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0];

        let (simd, tiny) = (self.0, f32::MIN_POSITIVE);
        let bits = simd.transmute_u32s_f32s(self.if_below(tiny, self * SHIFT, self).1);
        // The offset splits the number into a power of two and a mantissa from sqrt(1/2) to sqrt(2).
        let least = simd.splat_u32s(FRAC_1_SQRT_2.to_bits());
        let bits = simd.sub_u32s(simd.add_u32s(bits, simd.splat_u32s(1f32.to_bits())), least);
        let mantissa = simd.add_u32s(simd.and_u32s(bits, simd.splat_u32s((1 << 23) - 1)), least);
        // An integer in the low bits of 2^23 adds to it exactly.
        let exponent = simd.wrapping_dyn_shr_u32s(bits, simd.splat_u32s(23));
        let exponent = simd.or_u32s(exponent, simd.splat_u32s(SHIFT.to_bits()));
        let bias = self.if_below(tiny, self.constant(SHIFT + 150.0), self.constant(SHIFT + 127.0));
        let exponent = V(simd, simd.transmute_f32s_u32s(exponent)) - bias;
        let mantissa = V(simd, simd.transmute_f32s_u32s(mantissa));

        let s = (mantissa - 1.0) / (mantissa + 1.0);
        let y = exponent.mul_add(self.constant(LN_2), s * (s * s).polynomial(SERIES));
        let [zero, of_zero] = [self.constant(0.0), self.constant(f32::NEG_INFINITY)];
        let outside = self.if_equal(zero, of_zero, self.constant(f32::NAN));
        self.if_above(0.0, self.if_below(f32::INFINITY, y, self), outside)
    }

    /// `ln(1 + x)`, within 1e-6, relatively.
    #[inline(always)]
    pub(crate) fn ln_1p(self) -> Self {
        // The quotient undoes the rounding of the sum.
        let sum = self + 1.0;
        let kept = sum - 1.0;
        let y = sum.ln() * kept.if_equal(self, self.constant(1.0), self / kept);
        kept.if_equal(self.constant(0.0), self, y)
    }

    /// The inverse hyperbolic tangent, within 1e-6, relatively.
    #[inline(always)]
    pub(crate) fn atanh(self) -> Self {
        let size = self.abs();
        let y = ((size + size) / (self.constant(1.0) - size)).ln_1p() * 0.5;
        self.if_below(0.0, y * -1.0, y)
    }

    /// Within 1e-6, and never outside [-1, 1].
    #[inline(always)]
    pub(crate) fn erf(self) -> Self {
        // A minimax fit of erf(x) / x, as a ratio of polynomials in x^2, for |x| up to 3.92.
        const NUMERATOR: [f32; 6] = [
            2.050_083_6e-6,
            2.848_839_2e-4,
            0.003_765_657_8,
            0.052_748_848,
            0.190_407_38,
            std::f32::consts::FRAC_2_SQRT_PI,
        ];
        const DENOMINATOR: [f32; 6] =
            [3.809_174e-5, 0.001_162_545_9, 0.014_969_298, 0.114_109_494, 0.502_076_86, 1.0];
        self.saturating(NUMERATOR, DENOMINATOR, [3.0, 3.92])
    }

    /// An odd function that is `x p(x^2) / q(x^2)` up to `limit`, and 1 from there on. Up to `clear` it is below 1 by more than its error.
    #[inline(always)]
    fn saturating<const N: usize>(
        self,
        p: [f32; N],
        q: [f32; N],
        [clear, limit]: [f32; 2],
    ) -> Self {
        let square = self * self;
        let y = self * square.polynomial(p) / square.polynomial(q);
        if !square.is_any_above(clear * clear) {
            return y;
        }
        // Far out the ratio is meaningless, and `self` clamps to the right sign.
        let y = square.if_below(limit * limit, y, self).clamp(-1.0, 1.0);
        square.if_above(-1.0, y, self)
    }

    #[inline(always)]
    pub(crate) fn relu(self) -> Self {
        self.if_below(0.0, self.constant(0.0), self)
    }

    /// The gradient of a ReLU's input, where this is that of its `output`.
    #[inline(always)]
    pub(crate) fn through_relu(self, output: Self) -> Self {
        output.if_above(0.0, self, self.constant(0.0))
    }

    /// The gradient of a tanh's input, where this is that of its `output`.
    #[inline(always)]
    pub(crate) fn through_tanh(self, output: Self) -> Self {
        self * (self.constant(1.0) - output * output)
    }
}
