//! A vector of `f32` with operators, so that kernels read like their formulas.

use std::ops::{Add, Div, Mul, Sub};
use std::slice;

use pulp::Simd;

/// The lanes of the widest register.
pub(crate) const MAX_LANES: usize = 16;

/// One register of `f32` lanes.
#[derive(Clone, Copy)]
pub(crate) struct V<S: Simd>(pub(crate) S, pub(crate) S::f32s);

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

    /// Reads `N` whole registers from the start of `from`.
    #[inline(always)]
    pub(crate) fn load_several<const N: usize>(simd: S, from: &[f32]) -> [Self; N] {
        let (from, mut vectors) = (&from[..N * S::F32_LANES], [Self::splat(simd, 0.0); N]);
        for (at, vector) in vectors.iter_mut().enumerate() {
            *vector = Self::load(simd, &from[at * S::F32_LANES..]);
        }
        vectors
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
        self.if_less(self.constant(limit), then, otherwise)
    }

    /// `then` in the lanes above `limit`, and `otherwise` in the rest, NaN lanes included.
    #[inline(always)]
    pub(crate) fn if_above(self, limit: f32, then: Self, otherwise: Self) -> Self {
        self.constant(limit).if_less(self, then, otherwise)
    }

    /// `then` in the lanes equal to those of `other`, and `otherwise` in the rest.
    #[inline(always)]
    pub(crate) fn if_equal(self, other: Self, then: Self, otherwise: Self) -> Self {
        V(self.0, self.0.select_f32s(self.0.equal_f32s(self.1, other.1), then.1, otherwise.1))
    }

    /// `then` in the lanes less than those of `other`, and `otherwise` in the rest.
    #[inline(always)]
    pub(crate) fn if_less(self, other: Self, then: Self, otherwise: Self) -> Self {
        V(self.0, self.0.select_f32s(self.0.less_than_f32s(self.1, other.1), then.1, otherwise.1))
    }

    #[inline(always)]
    pub(crate) fn is_any_above(self, limit: f32) -> bool {
        let is_above = self.0.less_than_f32s(self.constant(limit).1, self.1);
        self.0.first_true_m32s(is_above) < S::F32_LANES
    }

    /// A bit for each lane that is zero, with AVX2 or AVX-512. Other instruction sets give none.
    #[inline(always)]
    pub(crate) fn zeros(self) -> u16 {
        let is_zero = self.0.equal_f32s(self.1, self.0.splat_f32s(0.0));
        match S::F32_LANES {
            16 => pulp::bytemuck::cast(is_zero),
            // SAFETY: of the kinds of `Isa`, only AVX2 has eight lanes.
            #[cfg(target_arch = "x86_64")]
            8 => unsafe {
                std::arch::x86_64::_mm256_movemask_ps(pulp::bytemuck::cast(is_zero)) as u16
            },
            _ => 0,
        }
    }

    /// The largest lane. None may be NaN.
    #[inline(always)]
    pub(crate) fn largest(self) -> f32 {
        self.0.reduce_max_f32s(self.1)
    }

    /// `f` of each lane and that of `other`, for functions that are too rare to have a vector form.
    #[inline(always)]
    pub(crate) fn each(self, other: Self, f: impl Fn(f32, f32) -> f32) -> Self {
        let [mut lanes, mut others] = [[0.0; MAX_LANES]; 2];
        self.store(&mut lanes);
        other.store(&mut others);
        for lane in 0..S::F32_LANES {
            lanes[lane] = f(lanes[lane], others[lane]);
        }
        Self::load(self.0, &lanes)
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
    map_with(simd, writes, reads, f, |_| {});
}

/// [`map`] whose first slice holds weights, which other threads have just read.
///
/// Its stores would win the cache lines back from those threads a few at a time, so it asks for them ahead.
#[inline(always)]
pub(crate) fn map_weights<S: Simd, const W: usize, const R: usize>(
    simd: S,
    writes: [&mut [f32]; W],
    reads: [&[f32]; R],
    f: impl Fn([V<S>; W], [V<S>; R]) -> [V<S>; W],
) {
    const AHEAD: usize = 512;
    let (first, last) = (writes[0].as_ptr(), writes[0].len().saturating_sub(1));
    let claim = |at: usize| prefetch_for_writing(first.wrapping_add(at.min(last)));
    (0..AHEAD.min(last)).step_by(MAX_LANES).for_each(claim);
    map_with(simd, writes, reads, f, |at| claim(at + AHEAD));
}

#[inline(always)]
fn prefetch_for_writing(_place: *const f32) {
    // The intrinsic gives a prefetch for reading, unless the whole program is built for a newer processor.
    // SAFETY: a prefetch changes nothing and never faults.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _place, options(nostack, preserves_flags, readonly));
    }
}

/// [`map`], which calls `before` with the place of each whole register.
#[inline(always)]
fn map_with<S: Simd, const W: usize, const R: usize>(
    simd: S,
    writes: [&mut [f32]; W],
    reads: [&[f32]; R],
    f: impl Fn([V<S>; W], [V<S>; R]) -> [V<S>; W],
    before: impl Fn(usize),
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
        before(at);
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
    ($writes:expr, $reads:expr, |$old:pat_param, $read:pat_param| $body:expr) => {
        $crate::simd::elementwise!(map, $writes, $reads, |$old, $read| $body)
    };
    ($map:ident, $writes:expr, $reads:expr, |$old:pat_param, $read:pat_param| $body:expr) => {{
        let isa = $crate::Isa::current();
        $crate::parallel::zip_pieces($writes, $reads, |writes, reads| {
            $crate::isa::vectorize!(isa, |simd| {
                $crate::simd::$map(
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
