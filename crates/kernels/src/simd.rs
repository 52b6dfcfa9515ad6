//! A vector of `f32` with operators, so that kernels read like their formulas.

use std::ops::{Add, Div, Mul, Sub};
use std::slice;

use pulp::Simd;

/// One register of `f32` lanes.
#[derive(Clone, Copy)]
pub(crate) struct V<S: Simd>(S, S::f32s);

macro_rules! operator {
    ($trait:ident, $method:ident, $op:ident) => {
        impl<S: Simd> $trait for V<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, rhs: Self) -> Self {
                V(self.0, self.0.$op(self.1, rhs.1))
            }
        }
        impl<S: Simd> $trait<f32> for V<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, rhs: f32) -> Self {
                self.$method(self.constant(rhs))
            }
        }
    };
}
operator!(Add, add, add_f32s);
operator!(Sub, sub, sub_f32s);
operator!(Mul, mul, mul_f32s);
operator!(Div, div, div_f32s);

impl<S: Simd> V<S> {
    #[inline(always)]
    pub(crate) fn splat(simd: S, value: f32) -> Self {
        V(simd, simd.splat_f32s(value))
    }

    /// `value` in every lane of a register like this one.
    #[inline(always)]
    pub(crate) fn constant(self, value: f32) -> Self {
        Self::splat(self.0, value)
    }

    /// Reads the start of `from`. Lanes past its end are zero.
    #[inline(always)]
    pub(crate) fn load(simd: S, from: &[f32]) -> Self {
        match S::as_simd_f32s(from).0.first() {
            Some(full) => V(simd, *full),
            None => V(simd, simd.partial_load_f32s(from)),
        }
    }

    /// Writes as many lanes as fit to the start of `to`.
    #[inline(always)]
    pub(crate) fn store(self, to: &mut [f32]) {
        match S::as_mut_simd_f32s(to) {
            ([full, ..], _) => *full = self.1,
            (_, partial) => self.0.partial_store_f32s(partial, self.1),
        }
    }

    /// `self * a + b`, rounded once where the processor can.
    #[inline(always)]
    pub(crate) fn mul_add(self, a: Self, b: Self) -> Self {
        V(self.0, self.0.mul_add_e_f32s(self.1, a.1, b.1))
    }

    #[inline(always)]
    pub(crate) fn sqrt(self) -> Self {
        V(self.0, self.0.sqrt_f32s(self.1))
    }

    #[inline(always)]
    pub(crate) fn abs(self) -> Self {
        V(self.0, self.0.abs_f32s(self.1))
    }

    #[inline(always)]
    pub(crate) fn sum(self) -> f32 {
        self.0.reduce_sum_f32s(self.1)
    }

    /// `then` in the lanes below `limit`, and `otherwise` in the rest, NaN lanes included.
    #[inline(always)]
    pub(crate) fn if_below(self, limit: f32, then: Self, otherwise: Self) -> Self {
        let mask = self.0.less_than_f32s(self.1, self.constant(limit).1);
        V(self.0, self.0.select_f32s(mask, then.1, otherwise.1))
    }

    /// `then` in the lanes above `limit`, and `otherwise` in the rest, NaN lanes included.
    #[inline(always)]
    pub(crate) fn if_above(self, limit: f32, then: Self, otherwise: Self) -> Self {
        let mask = self.0.greater_than_f32s(self.1, self.constant(limit).1);
        V(self.0, self.0.select_f32s(mask, then.1, otherwise.1))
    }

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

    /// Within 1e-6, relatively, from -87.3 to 88.3; zero below that, and infinite above.
    #[inline(always)]
    pub(crate) fn exp(self) -> Self {
        // Adding 1.5 * 2^23 rounds to an integer, which lands in the low bits of the sum. With the
        // exponent's bias added too, a shift turns those bits into a power of two.
        const ROUND: f32 = 12_582_912.0 + 127.0;
        // ln 2 in two parts, the first short enough for its product with `n` to be exact.
        const LN_2_HIGH: f32 = 355.0 / 512.0;
        const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;
        const TAYLOR: [f32; 7] = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];

        let simd = self.0;
        let rounded = self.mul_add(self.constant(std::f32::consts::LOG2_E), self.constant(ROUND));
        let n = rounded - ROUND;
        let r = n.mul_add(self.constant(-LN_2_LOW), n.mul_add(self.constant(-LN_2_HIGH), self));
        let bits =
            simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(rounded.1), simd.splat_u32s(23));
        let y = r.polynomial(TAYLOR) * V(simd, simd.transmute_f32s_u32s(bits));
        let y = self.if_below(-87.3, self.constant(0.0), y);
        self.if_above(88.3, self.constant(f32::INFINITY), y)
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

        let square = self * self;
        let y = self * square.polynomial(NUMERATOR) / square.polynomial(DENOMINATOR);
        // Far out the ratio is meaningless, and `self` clamps to the right sign.
        let y = square.if_below(81.0, y, self).clamp(-1.0, 1.0);
        square.if_above(-1.0, y, self)
    }
}

/// Replaces each register's worth of `writes` by `f` of it and of the same part of `reads`.
#[inline(always)]
pub(crate) fn map<S: Simd, const W: usize, const R: usize>(
    simd: S,
    writes: [&mut [f32]; W],
    reads: [&[f32]; R],
    f: impl Fn([V<S>; W], [V<S>; R]) -> [V<S>; W],
) {
    let len = writes[0].len();
    assert!(writes.iter().all(|s| s.len() == len) && reads.iter().all(|s| s.len() == len));
    let targets = writes.map(<[f32]>::as_mut_ptr);
    // If the compiler sees that a lane may be stored where it was loaded, it uses a masked store,
    // which is six times slower on AMD's processors.
    let old = std::hint::black_box(targets.map(<*mut f32>::cast_const));
    let reads = reads.map(<[f32]>::as_ptr);

    let full = len - len % S::F32_LANES;
    let mut at = 0;
    while at < full {
        // SAFETY: `at + LANES <= full <= len`, the length of every slice.
        unsafe { map_range(simd, targets, old, reads, at, S::F32_LANES, &f) };
        at += S::F32_LANES;
    }
    if full < len {
        // SAFETY: the range ends at `len`, the length of every slice.
        unsafe { map_range(simd, targets, old, reads, full, len - full, &f) };
    }
}

/// One step of [`map`].
///
/// # Safety
///
/// Every pointer must be valid for `at + count` values, and `targets` for writing them.
#[inline(always)]
unsafe fn map_range<S: Simd, const W: usize, const R: usize>(
    simd: S,
    targets: [*mut f32; W],
    old: [*const f32; W],
    reads: [*const f32; R],
    at: usize,
    count: usize,
    f: &impl Fn([V<S>; W], [V<S>; R]) -> [V<S>; W],
) {
    let zero = V::splat(simd, 0.0);
    let (mut before, mut read) = ([zero; W], [zero; R]);
    // SAFETY: the caller guarantees the range, and no two of these slices are alive together.
    unsafe {
        for i in 0..W {
            before[i] = V::load(simd, slice::from_raw_parts(old[i].add(at), count));
        }
        for i in 0..R {
            read[i] = V::load(simd, slice::from_raw_parts(reads[i].add(at), count));
        }
        let after = (*f)(before, read);
        for i in 0..W {
            after[i].store(slice::from_raw_parts_mut(targets[i].add(at), count));
        }
    }
}

/// [`map`] with the current instruction set, from several threads if the slices are long.
macro_rules! elementwise {
    ($writes:expr, $reads:expr, |$old:pat_param, $read:pat_param| $body:expr) => {{
        let isa = $crate::Isa::current();
        $crate::parallel::zip_pieces($writes, $reads, |writes, reads| {
            $crate::isa::vectorize!(isa, |simd| {
                $crate::simd::map(
                    simd,
                    writes,
                    reads,
                    #[inline(always)]
                    move |$old, $read| $body,
                )
            })
        })
    }};
}
pub(crate) use elementwise;
