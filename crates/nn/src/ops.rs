//! What critics do besides their layers. On the CPU each is one quick node of the autodiff graph, where
//! Burn's own `cat` and `min_pair` take as long as a small MLP.

use burn::tensor::Tensor;
use stoke_backend::fused;

/// The columns of `left` and then those of `right`, as of an observation and an action.
///
/// # Panics
///
/// If their numbers of rows differ.
pub fn concat(left: Tensor<2>, right: Tensor<2>) -> Tensor<2> {
    assert_eq!(left.dims()[0], right.dims()[0], "concat: the numbers of rows differ");
    fused::concat(left, right)
}

/// The lesser of each pair of elements, or NaN if one is. `a` gets the gradient of a tie.
///
/// # Panics
///
/// If the shapes differ.
pub fn minimum<const D: usize>(a: Tensor<D>, b: Tensor<D>) -> Tensor<D> {
    assert_eq!(a.dims(), b.dims(), "minimum: the shapes differ");
    fused::minimum(a, b)
}
