//! The fused operations. For Stoke's own crates only.
//!
//! Each function here runs a SIMD kernel if all its tensors are `f32` on flex and their shapes
//! agree, and otherwise its twin in [`plain`], which is also what reports a wrong shape. Only this
//! module looks at the `flex` feature, so no mix of features can lose the fast path.

#[cfg(feature = "flex")]
mod flex;
pub mod plain;
mod scalar;

use std::ops::Range;

use burn::tensor::{Device, Int, Tensor, TensorData};
use serde::{Deserialize, Serialize};

pub use scalar::Scalar;
pub use stoke_kernels::orthonormalise_rows;

use crate::{AnyTensor, Error, Grads};

/// Returns the fused result from the calling function, if there is one.
macro_rules! try_flex {
    ($function:ident($($argument:expr),*)) => {
        #[cfg(feature = "flex")]
        if let Some(result) = flex::$function($($argument),*) {
            return result;
        }
    };
}

/// From this length on, a parameter is worth [taking](crate::walk::take) out of its model, so that
/// [`adamw`] changes it in place.
pub const IN_PLACE_LEN: usize = 1 << 17;

/// An element-wise activation function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activation {
    /// No change.
    Identity,
    /// `max(x, 0)`.
    Relu,
    /// `x` above zero, else `0.01 x`.
    LeakyRelu,
    /// `tanh x`.
    Tanh,
    /// `x` above zero, else `exp x - 1`.
    Elu,
    /// `x sigmoid(x)`.
    Silu,
    /// `x Φ(x)`, with the exact normal distribution function.
    Gelu,
}

/// One layer of [`mlp`]: `activation(x weight + bias)`.
#[derive(Clone, Debug)]
pub struct Layer {
    /// `[inputs, outputs]`.
    pub weight: Tensor<2>,
    /// `[outputs]`.
    pub bias: Option<Tensor<1>>,
    /// Applied last.
    pub activation: Activation,
}

/// One layer of [`convolutions`], with no padding.
#[derive(Clone, Debug)]
pub struct Convolution {
    /// `[outputs, inputs, height, width]`.
    pub weight: Tensor<4>,
    /// `[outputs]`.
    pub bias: Option<Tensor<1>>,
    /// Down, and across.
    pub stride: [usize; 2],
    /// Applied last.
    pub activation: Activation,
}

/// The settings of one parameter's AdamW step.
#[derive(Clone, Copy, Debug)]
pub struct AdamStep {
    /// The learning rate.
    pub lr: f64,
    /// The decay rates of the two moments.
    pub betas: (f64, f64),
    /// Added to the denominator.
    pub eps: f64,
    /// Decoupled weight decay.
    pub weight_decay: f64,
    /// The number of this step, from 1.
    pub count: u64,
}

impl AdamStep {
    fn shrink(&self) -> f64 {
        1.0 - self.lr * self.weight_decay
    }

    fn step_size(&self) -> f64 {
        self.lr / (1.0 - self.betas.0.powf(self.count as f64))
    }

    fn root_correction(&self) -> f64 {
        (1.0 - self.betas.1.powf(self.count as f64)).sqrt().recip()
    }
}

/// The running mean and mean square of a parameter's gradient.
#[derive(Clone, Debug)]
pub struct Moments {
    /// PyTorch's `exp_avg`.
    pub mean: AnyTensor,
    /// PyTorch's `exp_avg_sq`.
    pub square: AnyTensor,
}

impl Moments {
    /// Zeros like `param`.
    pub fn zeros(param: &AnyTensor) -> Self {
        let zeros = || AnyTensor::from_flat(param.clone().flat().zeros_like(), param.shape());
        Self { mean: zeros(), square: zeros() }
    }
}

#[cfg_attr(not(feature = "flex"), expect(unused_variables))]
pub(crate) fn instruction_set(device: &Device) -> Option<&'static str> {
    #[cfg(feature = "flex")]
    if device.clone().without_autodiff() == Device::flex() {
        return Some(stoke_kernels::Isa::current().name());
    }
    None
}

#[cfg_attr(not(feature = "flex"), expect(unused_variables))]
pub(crate) fn host_bytes(tensor: &AnyTensor) -> Option<&[u8]> {
    #[cfg(feature = "flex")]
    if let Some(bytes) = flex::host_bytes(tensor) {
        return Some(bytes);
    }
    None
}

/// A tensor of these values, in the device's precision.
#[cfg_attr(not(feature = "flex"), expect(unused_mut))]
pub fn from_host<const D: usize>(
    mut values: Vec<f32>,
    shape: [usize; D],
    device: &Device,
) -> Tensor<D> {
    try_flex!(from_host(&mut values, shape, device));
    Tensor::from_data(TensorData::new(values, shape), device)
}

/// The tensor's values. This waits for the device.
pub fn to_host<const D: usize>(tensor: &Tensor<D>) -> crate::Result<Vec<f32>> {
    #[cfg(feature = "flex")]
    if let Some(values) = flex::to_host(tensor) {
        return Ok(values);
    }
    tensor.try_to_vec_as().map_err(|error| Error::Tensor(format!("cannot read a tensor: {error}")))
}

/// Applies the layers in turn to the last dimension of `input`.
pub fn mlp<const D: usize>(input: Tensor<D>, layers: &[Layer]) -> Tensor<D> {
    try_flex!(mlp(&input, layers));
    plain::mlp(input, layers)
}

/// Applies the convolutions in turn to `[batch, channels, height, width]`.
pub fn convolutions(images: Tensor<4>, layers: &[Convolution]) -> Tensor<4> {
    try_flex!(convolutions(&images, layers));
    plain::convolutions(images, layers)
}

/// Applies an activation.
pub fn activate<const D: usize>(x: Tensor<D>, activation: Activation) -> Tensor<D> {
    try_flex!(activate(&x, activation));
    plain::activate(x, activation)
}

/// These columns, clamped to `bounds` if there are any.
pub fn columns(x: Tensor<2>, range: Range<usize>, bounds: Option<(f32, f32)>) -> Tensor<2> {
    try_flex!(columns(&x, &range, bounds));
    plain::columns(x, range, bounds)
}

/// The columns of `left`, and then those of `right`.
pub fn concat(left: Tensor<2>, right: Tensor<2>) -> Tensor<2> {
    try_flex!(concat(&left, &right));
    plain::concat(left, right)
}

/// The lesser of each pair of elements, or NaN if one is. `a` gets the gradient of a tie.
pub fn minimum<const D: usize>(a: Tensor<D>, b: Tensor<D>) -> Tensor<D> {
    try_flex!(minimum(&a, &b));
    plain::minimum(a, b)
}

/// `mean + exp(log_std) noise`, all `[batch, dims]`; `log_std` may also be `[1, dims]`. The noise gets
/// no gradient.
pub fn gaussian_sample(mean: Tensor<2>, log_std: Tensor<2>, noise: Tensor<2>) -> Tensor<2> {
    try_flex!(gaussian_sample(&mean, &log_std, &noise));
    plain::gaussian_sample(mean, log_std, noise)
}

/// The log-density, `[batch]`, of the tanh of `raw`, which [`gaussian_sample`] made from the others.
pub fn squashed_log_prob(raw: Tensor<2>, log_std: Tensor<2>, noise: Tensor<2>) -> Tensor<1> {
    try_flex!(squashed_log_prob(&raw, &log_std, &noise));
    plain::squashed_log_prob(raw, log_std, noise)
}

/// `[batch, classes]`, `[batch]` to `[batch]`. An action out of range gives NaN.
pub fn categorical_log_prob(logits: Tensor<2>, actions: Tensor<1, Int>) -> Tensor<1> {
    try_flex!(categorical_log_prob(&logits, &actions));
    plain::categorical_log_prob(logits, actions)
}

/// `[batch, classes]` to `[batch]`.
pub fn categorical_entropy(logits: Tensor<2>) -> Tensor<1> {
    try_flex!(categorical_entropy(&logits));
    plain::categorical_entropy(logits)
}

/// `[batch, dims]` to `[batch]`; `log_std` may also be `[1, dims]`.
pub fn gaussian_log_prob(mean: Tensor<2>, log_std: Tensor<2>, value: Tensor<2>) -> Tensor<1> {
    try_flex!(gaussian_log_prob(&mean, &log_std, &value));
    plain::gaussian_log_prob(mean, log_std, value)
}

/// The mean squared error, as `[1]`.
pub fn mse<const D: usize>(prediction: Tensor<D>, target: Tensor<D>) -> Tensor<1> {
    try_flex!(mse(&prediction, &target));
    plain::mse(prediction, target)
}

/// The mean Huber loss with a threshold of 1, as `[1]`.
pub fn huber<const D: usize>(prediction: Tensor<D>, target: Tensor<D>) -> Tensor<1> {
    try_flex!(huber(&prediction, &target));
    plain::huber(prediction, target)
}

/// PPO's policy loss, as `[1]`. Only `log_prob` gets a gradient.
pub fn clipped_surrogate(
    log_prob: Tensor<1>,
    old_log_prob: Tensor<1>,
    advantage: Tensor<1>,
    clip: f64,
) -> Tensor<1> {
    try_flex!(clipped_surrogate(&log_prob, &old_log_prob, &advantage, clip));
    plain::clipped_surrogate(log_prob, old_log_prob, advantage, clip)
}

/// The sum of the tensors' means, each times its weight, as `[1]`. There is at least one.
pub fn weighted_means<const D: usize>(terms: &[(Tensor<D>, f64)]) -> Tensor<1> {
    try_flex!(weighted_means(terms));
    plain::weighted_means(terms)
}

/// The L2 norm of all gradients.
pub fn norm(grads: &Grads) -> Scalar {
    try_flex!(norm(grads));
    plain::norm(grads)
}

/// Steps `param` along `grad` times `scale`, and updates its moments. All the tensors are of one
/// shape, dtype and device.
#[cfg_attr(not(feature = "flex"), expect(unused_mut))]
pub fn adamw(
    mut param: AnyTensor,
    grad: &AnyTensor,
    moments: &mut Moments,
    scale: &Scalar,
    step: &AdamStep,
) -> AnyTensor {
    #[cfg(feature = "flex")]
    if flex::adamw(&mut param, grad, moments, scale, step).is_some() {
        return param;
    }
    plain::adamw(&param, grad, moments, scale, step)
}

/// Moves `target` the fraction `weight` of the way to `source`, which is of the same shape.
#[cfg_attr(not(feature = "flex"), expect(unused_mut))]
pub fn lerp(mut target: AnyTensor, source: &AnyTensor, weight: f64) -> AnyTensor {
    if weight == 1.0 {
        return source.clone().like(&target);
    }
    #[cfg(feature = "flex")]
    if flex::lerp(&mut target, source, weight).is_some() {
        return target;
    }
    let source = source.clone().like(&target);
    plain::lerp(target, source, weight)
}
