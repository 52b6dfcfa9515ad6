//! Combining the ranks' numbers.
//!
//! `MPI_Allreduce` may add in any order, which depends on the library, its tuning and the ranks'
//! placement. So MPI only moves the numbers, and they are combined here, in rank order.

use std::any::type_name;

use bytemuck::{cast_slice, cast_slice_mut};

use crate::link::Link;
use crate::transport::MAX_BUFFER;
use crate::{Result, World};

/// Up to this many bytes from all ranks together, one exchange of everything beats two of a share.
const GATHER_BYTES: usize = 1 << 17;

/// How [`World::all_reduce`] combines the ranks' numbers. A NaN on any rank makes the result NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reduction {
    /// The sum. For integers it saturates.
    Sum,
    /// The sum divided by the number of ranks. For integers it is rounded towards zero.
    Mean,
    /// The least.
    Min,
    /// The greatest.
    Max,
}

impl World {
    /// Replaces each of `values` by its reduction over all ranks. Collective.
    ///
    /// Floats are added in rank order, so every rank and every launch gets the same bits.
    ///
    /// # Errors
    ///
    /// If the ranks differ in the length, the type or the reduction. Nothing is changed then.
    pub fn all_reduce<T: Number>(&self, values: &mut [T], reduction: Reduction) -> Result<()> {
        self.collective((), |link, ()| {
            let (name, len) = (type_name::<T>(), values.len());
            link.agree(&format!("all_reduce ({reduction:?}) of [{name}; {len}]"), Ok(()))?;
            link.reduce(values, reduction);
            Ok(())
        })
    }
}

impl Link<'_> {
    /// The ranks must have agreed on the length, the type and the reduction.
    pub(crate) fn reduce<T: Number>(&mut self, values: &mut [T], reduction: Reduction) {
        for piece in values.chunks_mut(MAX_BUFFER / size_of::<T>()) {
            let is_long = size_of_val(piece) * self.size > GATHER_BYTES;
            let shared_len = if is_long { piece.len() - piece.len() % self.size } else { 0 };
            let (shared, rest) = piece.split_at_mut(shared_len);
            if !shared.is_empty() {
                self.reduce_in_shares(shared, reduction);
            }
            if !rest.is_empty() {
                self.reduce_whole(rest, reduction);
            }
        }
    }

    /// Every rank receives everything, and combines it.
    fn reduce_whole<T: Number>(&mut self, values: &mut [T], reduction: Reduction) {
        let rows = room(self.scratch, values.len() * self.size);
        self.transport.all_gather(cast_slice(values), cast_slice_mut(rows));
        T::combine(rows, reduction, values);
    }

    /// Each rank combines an equal share, and passes it round. A rank's traffic stays below twice
    /// the values, however many ranks there are.
    fn reduce_in_shares<T: Number>(&mut self, values: &mut [T], reduction: Reduction) {
        let len = values.len();
        let (rows, share) = room(self.scratch, len + len / self.size).split_at_mut(len);
        self.transport.all_to_all(cast_slice(values), cast_slice_mut(rows));
        T::combine(rows, reduction, share);
        self.transport.all_gather(cast_slice(share), cast_slice_mut(values));
    }
}

/// `len` numbers of `scratch`, which grows as needed.
fn room<T: Number>(scratch: &mut Vec<u64>, len: usize) -> &mut [T] {
    let words = (len * size_of::<T>()).div_ceil(size_of::<u64>());
    scratch.resize(words.max(scratch.len()), 0);
    &mut cast_slice_mut(scratch)[..len]
}

/// A number that [`World::all_reduce`] takes: `f32`, `f64`, `i32`, `i64`, `u32`, `u64` or `usize`.
#[expect(private_bounds, reason = "sealed")]
pub trait Number: Combine {}

pub(crate) trait Combine: bytemuck::Pod {
    /// Reduces each column of `rows`, which are as long as `out`: one for each rank, end to end.
    fn combine(rows: &[Self], reduction: Reduction, out: &mut [Self]);
}

/// Folds the rows into `out`, from the first to the last.
fn fold<T: Copy>(rows: &[T], out: &mut [T], f: impl Fn(T, T) -> T) {
    let (first, rest) = rows.split_at(out.len());
    out.copy_from_slice(first);
    for row in rest.chunks_exact(out.len()) {
        out.iter_mut().zip(row).for_each(|(out, &x)| *out = f(*out, x));
    }
}

macro_rules! floats {
    ($($T:ty),*) => {$(
        impl Number for $T {}

        impl Combine for $T {
            fn combine(rows: &[Self], reduction: Reduction, out: &mut [Self]) {
                match reduction {
                    Reduction::Sum | Reduction::Mean => fold(rows, out, |a, b| a + b),
                    Reduction::Min => fold(rows, out, |a, b| if b < a || b.is_nan() { b } else { a }),
                    Reduction::Max => fold(rows, out, |a, b| if b > a || b.is_nan() { b } else { a }),
                }
                if reduction == Reduction::Mean {
                    let ranks = (rows.len() / out.len()) as Self;
                    out.iter_mut().for_each(|sum| *sum /= ranks);
                }
            }
        }
    )*};
}

macro_rules! integers {
    ($($T:ty),*) => {$(
        impl Number for $T {}

        impl Combine for $T {
            fn combine(rows: &[Self], reduction: Reduction, out: &mut [Self]) {
                let divisor = match reduction {
                    Reduction::Sum => 1,
                    Reduction::Mean => (rows.len() / out.len()) as i128,
                    Reduction::Min => return fold(rows, out, Self::min),
                    Reduction::Max => return fold(rows, out, Self::max),
                };
                let width = out.len();
                for (column, out) in out.iter_mut().enumerate() {
                    let sum: i128 = rows[column..].iter().step_by(width).map(|&x| x as i128).sum();
                    *out = (sum / divisor).clamp(Self::MIN as i128, Self::MAX as i128) as Self;
                }
            }
        }
    )*};
}

floats!(f32, f64);
integers!(i32, i64, u32, u64, usize);
