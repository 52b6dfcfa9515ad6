//! The choice of instruction set.

use std::cell::Cell;

/// An instruction set that this machine can run.
#[derive(Clone, Copy, Debug)]
pub struct Isa(pub(crate) Kind);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Kind {
    Portable(pulp::Scalar128b),
    #[cfg(target_arch = "x86_64")]
    Avx2(pulp::x86::V3),
    #[cfg(target_arch = "x86_64")]
    Avx512(pulp::x86::V4),
    #[cfg(target_arch = "aarch64")]
    Neon(pulp::aarch64::Neon),
}

thread_local! {
    static CURRENT: Cell<Isa> = Cell::new(Isa::available()[0]);
}

impl Isa {
    /// Every instruction set that this machine can run, the fastest first.
    pub fn available() -> Vec<Self> {
        let kinds = [
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V4::try_new().map(Kind::Avx512),
            #[cfg(target_arch = "x86_64")]
            pulp::x86::V3::try_new().map(Kind::Avx2),
            #[cfg(target_arch = "aarch64")]
            pulp::aarch64::Neon::try_new().map(Kind::Neon),
            Some(Kind::Portable(pulp::Scalar128b)),
        ];
        kinds.into_iter().flatten().map(Self).collect()
    }

    /// The one that kernels called from this thread use: the fastest, outside [`Isa::scope`].
    #[inline]
    pub fn current() -> Self {
        CURRENT.get()
    }

    /// Runs `f` with the kernels called from this thread using this instruction set.
    pub fn scope<R>(self, f: impl FnOnce() -> R) -> R {
        struct Restore(Isa);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(self));
        f()
    }

    /// `avx512`, `avx2`, `neon` or `portable`.
    pub fn name(self) -> &'static str {
        match self.0 {
            Kind::Portable(_) => "portable",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2(_) => "avx2",
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512(_) => "avx512",
            #[cfg(target_arch = "aarch64")]
            Kind::Neon(_) => "neon",
        }
    }
}

/// Runs `body` inside a function that has the instructions of `simd`.
///
/// The bound makes the closure a true `FnOnce`. One inferred to be `Fn` is called through a shim that
/// is not inlined, which turns every intrinsic into a function call.
#[inline(always)]
pub(crate) fn enter<S: pulp::Simd, R>(simd: S, body: impl FnOnce() -> R) -> R {
    simd.vectorize(body)
}

/// Compiles `$body` once for each instruction set, and runs the copy for `$isa`.
///
/// Only code inlined into the body gets the instructions, so whatever it calls, closures included,
/// must be `#[inline(always)]`.
macro_rules! vectorize {
    ($isa:expr, |$simd:ident| $body:expr) => {
        match $isa.0 {
            $crate::isa::Kind::Portable($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Kind::Avx2($simd) => $crate::isa::enter(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "x86_64")]
            $crate::isa::Kind::Avx512($simd) => $crate::isa::enter(
                $simd,
                #[inline(always)]
                || $body,
            ),
            #[cfg(target_arch = "aarch64")]
            $crate::isa::Kind::Neon($simd) => $crate::isa::enter(
                $simd,
                #[inline(always)]
                || $body,
            ),
        }
    };
}
pub(crate) use vectorize;

impl Isa {
    /// The `f32`s in a register.
    pub(crate) fn lanes(self) -> usize {
        fn of<S: pulp::Simd>(_: S) -> usize {
            S::F32_LANES
        }
        vectorize!(self, |simd| of(simd))
    }
}
