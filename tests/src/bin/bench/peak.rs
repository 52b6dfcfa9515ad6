//! The processor's peak: fused multiply-adds on registers alone.

use std::hint::black_box;

use anyhow::Result;
use clap::Args;
use pulp::{Arch, Simd, WithSimd};

use crate::timing::median_seconds;

/// The multiply-adds in each chain of one call: some milliseconds.
const LENGTH: usize = 1 << 20;

#[derive(Debug, Args)]
pub(crate) struct Peak {
    /// The multiply-adds to give the time of.
    work: u64,
}

impl Peak {
    /// All threads of the pool work at once, since cores may share their units or their clock.
    pub(crate) fn time(&self) -> Result<f64> {
        let rate = |_: rayon::BroadcastContext| -> Result<f64> {
            let mut done = 0;
            let seconds = median_seconds(|| {
                done = Arch::new().dispatch(Chains);
                Ok(())
            })?;
            Ok(done as f64 / seconds)
        };
        Ok(self.work as f64 / rayon::broadcast(rate).into_iter().sum::<Result<f64>>()?)
    }
}

/// Independent chains, enough to keep every unit busy. It returns the count of its multiply-adds.
struct Chains;

impl WithSimd for Chains {
    type Output = usize;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> usize {
        if S::REGISTER_COUNT < 32 { run::<S, 12>(simd) } else { run::<S, 24>(simd) }
    }
}

#[inline(always)]
fn run<S: Simd, const CHAINS: usize>(simd: S) -> usize {
    let [factor, term] = black_box([simd.splat_f32s(0.5), simd.splat_f32s(1.0)]);
    let mut sums = black_box([term; CHAINS]);
    for _ in 0..LENGTH {
        for sum in &mut sums {
            *sum = simd.mul_add_e_f32s(*sum, factor, term);
        }
    }
    black_box(sums);
    LENGTH * CHAINS * S::F32_LANES
}
