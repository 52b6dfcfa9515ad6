//! A portable, serialisable random generator, and seeds derived from one seed.
//!
//! Stoke draws nothing from a hidden generator: whatever needs randomness takes yours. Saving an
//! [`Rng`] with the rest of a run is what lets the run resume to the same bits.
//!
//! ```
//! use rand::RngExt;
//! use stoke_rng::Rng;
//!
//! let mut rng = Rng::new(7);
//! let saved = serde_json::to_string(&rng)?;
//! let first: f64 = rng.random();
//!
//! let mut restored: Rng = serde_json::from_str(&saved)?;
//! assert_eq!(restored.random::<f64>(), first);
//! # Ok::<(), serde_json::Error>(())
//! ```

use std::convert::Infallible;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng, TryRng};
use rand_distr::StandardNormal;
use serde::{Deserialize, Deserializer, Serialize, de};

/// The xoshiro256++ generator. One seed gives one stream, on every platform and in every release.
///
/// It implements [`rand::Rng`], so all of `rand` 0.10 works with it. It is not for cryptography.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Rng(Xoshiro256PlusPlus);

impl Rng {
    /// Creates the generator of `seed`, which SplitMix64 expands to the full state.
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    /// Draws from the standard normal distribution.
    pub fn normal(&mut self) -> f64 {
        self.sample(StandardNormal)
    }
}

impl<'de> Deserialize<'de> for Rng {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let inner = Xoshiro256PlusPlus::deserialize(deserializer)?;
        // The all-zero state is the only fixed point. It yields zeros for ever, which would hang
        // rejection samplers.
        let mut advanced = inner.clone();
        rand::Rng::next_u64(&mut advanced);
        if advanced == inner {
            return Err(de::Error::custom("a generator's state cannot be all zeros"));
        }
        Ok(Self(inner))
    }
}

impl TryRng for Rng {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.0.try_next_u32()
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0.try_next_u64()
    }

    fn try_fill_bytes(&mut self, dst: &mut [u8]) -> Result<(), Infallible> {
        self.0.try_fill_bytes(dst)
    }
}

/// A seed from the system's entropy. It has 32 bits, so it is short enough to type and any JSON
/// reader keeps it exact.
pub fn random_seed() -> u64 {
    rand::random::<u32>().into()
}

/// Returns the seed of stream number `index` of `seed`, without touching any generator.
///
/// For one `seed`, different indices always give different seeds. Unlike `seed + index`, runs with
/// neighbouring seeds do not share streams.
///
/// ```
/// use stoke_rng::derive_seed;
///
/// assert_ne!(derive_seed(0, 1), derive_seed(1, 0));
/// ```
pub fn derive_seed(seed: u64, index: u64) -> u64 {
    split_mix(split_mix(seed, 0), index)
}

/// Output number `index` of SplitMix64 started at `state`: a bijection of `index`.
fn split_mix(state: u64, index: u64) -> u64 {
    let z = state.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
