//! What critics and losses do besides their layers.

use burn::tensor::{IndexingUpdateOp, Int, Tensor, TensorData};
pub use stoke_reflect::recording::stop_gradient;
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

/// One-hot vectors of floats, along a new last axis of length `classes`.
///
/// Unlike Burn's `one_hot`, which reads its indices back, this one compiles.
///
/// ```
/// # use burn::tensor::{Int, Tensor};
/// # let device = stoke_backend::device("cpu")?;
/// let actions = Tensor::<1, Int>::from_data([2, 0], &device);
/// let vectors: Tensor<2> = stoke_nn::ops::one_hot(actions, 3);
/// assert_eq!(vectors.try_into_vec_as::<f32>()?, [0.0, 0.0, 1.0, 1.0, 0.0, 0.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
///
/// If `E` is not `D + 1`. On the `cpu` device, also if an index is negative or not below `classes`, whether the call
/// is compiled or not. A GPU does not check the indices.
pub fn one_hot<const D: usize, const E: usize>(
    indices: Tensor<D, Int>,
    classes: usize,
) -> Tensor<E> {
    assert_eq!(E, D + 1, "one_hot: the result has one axis more than the indices");
    let (device, indices) = (indices.device(), indices.unsqueeze_dim::<E>(D));
    let (ones, mut shape) = (Tensor::ones(indices.dims(), &device), indices.dims());
    shape[D] = classes;
    Tensor::zeros(shape, &device).scatter(D, indices, ones, IndexingUpdateOp::Add)
}

/// The quantiles of `x` along `dim`, interpolated linearly as in `torch.quantile`.
///
/// Along `dim`, the result has one element for each of `fractions`. They are all NaN where `x` has a NaN.
///
/// ```
/// # use burn::tensor::Tensor;
/// # let device = stoke_backend::device("cpu")?;
/// let returns = Tensor::<1>::from_floats([30.0, 0.0, 20.0], &device);
/// let quartiles = stoke_nn::ops::quantile(returns, &[0.25, 0.75], 0);
/// assert_eq!(quartiles.try_into_vec_as::<f32>()?, [10.0, 25.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
///
/// If `x` has no axis `dim` or that is empty, if there is no fraction, or if one lies outside 0 to 1.
pub fn quantile<const D: usize>(x: Tensor<D>, fractions: &[f64], dim: usize) -> Tensor<D> {
    assert!(
        dim < D && x.dims()[dim] > 0,
        "quantile: {:?} has no elements along axis {dim}",
        x.dims()
    );
    assert!(
        !fractions.is_empty() && fractions.iter().all(|fraction| (0.0..=1.0).contains(fraction)),
        "quantile: expected one or more fractions from 0 to 1, and got {fractions:?}"
    );
    let (last, sorted) = (x.dims()[dim] - 1, x.clone().sort(dim));
    let interpolate = |fraction: &f64| {
        let rank = fraction * last as f64;
        let [below, above] =
            [rank.floor(), rank.ceil()].map(|at| sorted.clone().narrow(dim, at as usize, 1));
        if rank.fract() == 0.0 { below } else { below.clone() + (above - below) * rank.fract() }
    };
    let quantiles = Tensor::cat(fractions.iter().map(interpolate).collect(), dim);
    let has_nan = x.is_nan().any_dim(dim).expand(quantiles.dims());
    quantiles.mask_fill(has_nan, f32::NAN)
}

/// The symmetric logarithm of DreamerV3 (Hafner et al., 2023): `sign(x) ln(1 + |x|)`. Its slope at 0 is 1.
pub fn symlog<const D: usize>(x: Tensor<D>) -> Tensor<D> {
    let side = side(&x);
    (x * side.clone()).log1p() * side
}

/// The inverse of [`symlog`].
pub fn symexp<const D: usize>(x: Tensor<D>) -> Tensor<D> {
    let side = side(&x);
    ((x * side.clone()).exp() - 1.0) * side
}

/// The sign, but 1 at zero.
fn side<const D: usize>(x: &Tensor<D>) -> Tensor<D> {
    1.0 - x.clone().lower_elem(0.0).float() * 2.0
}

/// Two-hot vectors, `[batch, bins]`: each of `values`, `[batch, 1]`, is shared between the two nearest of the rising `bins`,
/// so that their weighted mean is that value. One beyond the bins goes to the outermost.
///
/// ```
/// # use burn::tensor::Tensor;
/// # let device = stoke_backend::device("cpu")?;
/// let bins = Tensor::<1>::from_floats([-1.0, 0.0, 4.0], &device);
/// let weights = stoke_nn::ops::two_hot(Tensor::from_floats([[1.0], [-7.0]], &device), bins);
/// assert_eq!(weights.try_into_vec_as::<f32>()?, [0.0, 0.75, 0.25, 1.0, 0.0, 0.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Panics
///
/// If `values` has another width, or there are fewer than two bins.
pub fn two_hot(values: Tensor<2>, bins: Tensor<1>) -> Tensor<2> {
    let (shape, [count]) = (values.dims(), bins.dims());
    assert!(
        shape[1] == 1 && count > 1,
        "two_hot: expected [batch, 1] and at least 2 bins, and got {shape:?} and {count}"
    );
    let [lower, upper] =
        [0, 1].map(|first| bins.clone().narrow(0, first, count - 1).unsqueeze::<2>());
    // How much of each gap between two bins lies below the value.
    let passed = ((values.clone() - lower.clone()) / (upper - lower)).clamp(0.0, 1.0);
    concat(values.ones_like(), passed.clone()) - concat(passed, values.zeros_like())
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
