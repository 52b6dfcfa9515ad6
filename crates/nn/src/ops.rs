//! What critics and losses do besides their layers.

use burn::tensor::Tensor;
pub use stoke_backend::recording::stop_gradient;

/// The columns of `left` and then those of `right`, as of an observation and an action.
///
/// # Panics
///
/// If their numbers of rows differ.
pub fn concat(left: Tensor<2>, right: Tensor<2>) -> Tensor<2> {
    assert_eq!(left.dims()[0], right.dims()[0], "concat: the numbers of rows differ");
    Tensor::cat(vec![left, right], 1)
}

/// The lesser of each pair of elements, or NaN if one is. `a` gets the gradient of a tie.
///
/// # Panics
///
/// If the shapes differ.
pub fn minimum<const D: usize>(a: Tensor<D>, b: Tensor<D>) -> Tensor<D> {
    assert_eq!(a.dims(), b.dims(), "minimum: the shapes differ");
    a.clone().mask_where(b.clone().lower(a).bool_or(b.clone().is_nan()), b)
}

/// The values without autodiff, in a recording too.
pub(crate) fn constant<const D: usize>(tensor: Tensor<D>) -> Tensor<D> {
    stop_gradient(tensor.without_autodiff())
}
