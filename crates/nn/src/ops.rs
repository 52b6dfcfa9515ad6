//! What critics and losses do besides their layers.

use burn::tensor::{Tensor, TensorData};
pub use stoke_backend::recording::stop_gradient;
use stoke_rng::Rng;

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

/// Standard normal noise from `rng`, with the shape, dtype and device of `like`. A compiled function takes it as
/// an input.
pub fn normal_like(like: &Tensor<2>, rng: &mut Rng) -> Tensor<2> {
    noise(like, || rng.normal())
}

/// Constants drawn by `draw`, with the shape, dtype and device of `like`.
pub(crate) fn noise(like: &Tensor<2>, mut draw: impl FnMut() -> f64) -> Tensor<2> {
    let shape @ [rows, cols] = like.dims();
    let values = (0..rows * cols).map(|_| draw() as f32).collect();
    Tensor::from_data(
        TensorData::new(values, shape),
        (&like.device().without_autodiff(), like.dtype()),
    )
}
