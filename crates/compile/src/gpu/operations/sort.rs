//! `argsort` by comparing all pairs. Burn sorts on the host, which a hardware graph cannot do.

use burn::backend::ops::{BoolTensorOps, FloatTensorOps};
use burn::backend::{Dispatch as D, DispatchTensor, TensorMetadata};
use burn::tensor::{BoolDType, DType};

use super::reshape;
use crate::graph::len;
use crate::status::Refusal;

/// The most pairs, which take 256 MB if Burn does not fuse them away.
const MOST_PAIRS: usize = 1 << 26;

/// The indices along the axis of a sort.
pub(super) fn positions(shape: &[usize], axis: usize) -> Result<Vec<i64>, Refusal> {
    if len(shape).saturating_mul(shape[axis]) > MOST_PAIRS {
        return Err(Refusal::Unsupported("a sort of over 2^26 pairs on a GPU".into()));
    }
    Ok((0..shape[axis] as i64).collect())
}

/// The stable order of `x`, as floats. `positions` are those of [`positions`]. NaN counts as the largest finite number.
pub(super) fn argsort(
    x: DispatchTensor,
    axis: usize,
    descending: bool,
    positions: DispatchTensor,
    bools: BoolDType,
) -> DispatchTensor {
    let shape = x.shape();
    let (outer, count, inner) = (len(&shape[..axis]), shape[axis], len(&shape[axis + 1..]));
    // Without a total order, the indices would be no permutation, and might be out of range.
    let x = D::float_mask_fill(x.clone(), D::float_is_nan(x, bools), f32::MAX.into());
    let x = if descending { D::float_neg(x) } else { x };
    let (own, other) =
        (reshape(x.clone(), &[outer, count, 1, inner]), reshape(x, &[outer, 1, count, inner]));
    let (own_at, other_at) =
        (reshape(positions.clone(), &[1, count, 1, 1]), reshape(positions, &[1, 1, count, 1]));
    let truth = |mask| D::bool_into_float(mask, DType::F32.into());

    let is_less = truth(D::float_lower(other.clone(), own.clone(), bools));
    let is_earlier = truth(D::float_lower(other_at.clone(), own_at.clone(), bools));
    let wins_tie = D::float_mul(truth(D::float_equal(other, own, bools)), is_earlier);
    let ranks = D::float_sum_dim(D::float_add(is_less, wins_tie), 2);
    let has_rank = truth(D::float_equal(ranks, other_at, bools));
    reshape(D::float_sum_dim(D::float_mul(has_rank, own_at), 1), &shape)
}
