//! The random numbers that layers draw in a forward pass.

use std::cell::RefCell;

use burn::tensor::{DType, Distribution, Shape, Tensor};
use rand::Rng as _;
use stoke_host::{Array, Buffer};
use stoke_rng::Rng;

use crate::recording::is_recorded;

thread_local!(static GENERATOR: RefCell<Option<Rng>> = const { RefCell::new(None) });

/// Runs `f`, in which Stoke's `Dropout` layers draw from `rng` on this thread, compiled or not.
///
/// A loop that saves `rng` therefore resumes exactly. Elsewhere they draw from the device's generator, which the
/// process shares and which cannot be saved.
pub fn with_generator<T>(rng: &mut Rng, f: impl FnOnce() -> T) -> T {
    struct Scope<'a> {
        lender: &'a mut Rng,
        outer: Option<Rng>,
    }
    impl Drop for Scope<'_> {
        fn drop(&mut self) {
            if let Some(advanced) = GENERATOR.replace(self.outer.take()) {
                *self.lender = advanced;
            }
        }
    }
    let _scope = Scope { outer: GENERATOR.replace(Some(rng.clone())), lender: rng };
    f()
}

/// What dropout multiplies by: each element is `1 / p` with the probability `p` of being kept, and else 0.
#[derive(Debug, Hash)]
pub struct Mask {
    shape: Shape,
    /// The bits of that probability.
    keep: u64,
}

impl Mask {
    /// A mask for `x`, on its device.
    pub fn draw<const D: usize>(x: &Tensor<D>, keep: f64) -> Tensor<D> {
        let (device, mask) = (x.device(), Self { shape: x.shape(), keep: keep.to_bits() });
        if is_recorded(x) {
            // A range of one point is the mark: it is recorded, and has no other use.
            return x.random_like(Distribution::Uniform(keep, keep));
        }
        if stoke_host::is_host(&device) {
            return Tensor::<D>::from_dispatch(mask.on_host().into_dispatch()).cast(x.dtype());
        }
        // Drawing there saves an upload.
        GENERATOR.with_borrow_mut(|rng| rng.iter_mut().for_each(|rng| device.seed(rng.next_u64())));
        x.random_like(Distribution::Bernoulli(keep)) * keep.recip()
    }

    /// The mask that a recorded draw stands for.
    pub fn from_mark(shape: &Shape, distribution: Distribution) -> Option<Self> {
        let Distribution::Uniform(keep, same) = distribution else { return None };
        (keep == same).then(|| Self { shape: shape.clone(), keep: keep.to_bits() })
    }

    /// Draws it for the `cpu` device.
    pub fn on_host(&self) -> Array {
        let keep = f64::from_bits(self.keep);
        let (limit, scale) = ((keep * 2f64.powi(32)) as u64, keep.recip() as f32);
        let fill = |values: &mut [f32], rng: &mut Rng| {
            for pair in values.chunks_mut(2) {
                let bits = rng.next_u64();
                for (value, half) in pair.iter_mut().zip([bits >> 32, bits & u64::from(u32::MAX)]) {
                    *value = f32::from(half < limit) * scale;
                }
            }
        };
        Buffer::fill(self.shape.clone(), |values| {
            GENERATOR.with_borrow_mut(|rng| match rng {
                Some(rng) => fill(values, rng),
                None => fill(values, &mut Rng::new(seed_from_host())),
            });
        })
    }
}

/// Four draws of the `cpu` device's generator, which has no way to give its bits.
fn seed_from_host() -> u64 {
    let device = crate::device("cpu").expect("a tensor lies there");
    let draws = Tensor::<1>::random([4], Distribution::Default, (&device, DType::F32)).into_data();
    draws.iter::<f32>().fold(0, |seed, draw| seed << 16 | u64::from((draw * 65536.0) as u16))
}
