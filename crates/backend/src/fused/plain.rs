//! The twins of the fused operations, in ordinary Burn operations. They serve every other backend
//! and dtype, read nothing back from the device, and are the kernels' test oracle.

use std::f64::consts::{LN_2, TAU};
use std::ops::Range;

use burn::tensor::ops::ConvOptions;
use burn::tensor::{FloatDType, Int, Tensor, activation, module};

use super::{Activation, AdamStep, Convolution, Layer, Moments, Scalar};
use crate::{AnyTensor, Grads};

/// The twin of [`super::activate`].
pub fn activate<const D: usize>(x: Tensor<D>, activation: Activation) -> Tensor<D> {
    match activation {
        Activation::Identity => x,
        Activation::Relu => activation::relu(x),
        // Burn's own has slope 1 at zero, where PyTorch's has the leak.
        Activation::LeakyRelu => x.clone().mask_where(x.clone().lower_equal_elem(0.0), x * 0.01),
        Activation::Tanh => x.tanh(),
        // Clamped, or the branch not taken would overflow and turn the gradient into NaN.
        Activation::Elu => {
            x.clone().mask_where(x.clone().lower_elem(0.0), x.clamp_max(0.0).exp() - 1.0)
        }
        Activation::Silu => activation::silu(x),
        // On GPUs, Burn's own has the gradient of the tanh approximation.
        Activation::Gelu => x.clone() * ((x * std::f64::consts::FRAC_1_SQRT_2).erf() + 1.0) * 0.5,
    }
}

/// The twin of [`super::mlp`].
pub fn mlp<const D: usize>(input: Tensor<D>, layers: &[Layer]) -> Tensor<D> {
    layers.iter().fold(input, |x, layer| {
        activate(module::linear(x, layer.weight.clone(), layer.bias.clone()), layer.activation)
    })
}

/// The twin of [`super::convolutions`].
pub fn convolutions(images: Tensor<4>, layers: &[Convolution]) -> Tensor<4> {
    layers.iter().fold(images, |x, layer| {
        let options = ConvOptions::new(layer.stride, [0; 2], [1; 2], 1);
        let maps = module::conv2d(x, layer.weight.clone(), layer.bias.clone(), options);
        activate(maps, layer.activation)
    })
}

/// The twin of [`super::columns`].
pub fn columns(x: Tensor<2>, range: Range<usize>, bounds: Option<(f32, f32)>) -> Tensor<2> {
    let part = x.narrow(1, range.start, range.len());
    bounds.into_iter().fold(part, |part, (low, high)| part.clamp(low, high))
}

/// The twin of [`super::concat`].
pub fn concat(left: Tensor<2>, right: Tensor<2>) -> Tensor<2> {
    Tensor::cat(vec![left, right], 1)
}

/// The twin of [`super::minimum`].
pub fn minimum<const D: usize>(a: Tensor<D>, b: Tensor<D>) -> Tensor<D> {
    a.clone().mask_where(b.clone().lower(a).bool_or(b.clone().is_nan()), b)
}

/// The twin of [`super::gaussian_sample`].
pub fn gaussian_sample(mean: Tensor<2>, log_std: Tensor<2>, noise: Tensor<2>) -> Tensor<2> {
    noise.without_autodiff() * log_std.exp() + mean
}

/// `ln(1 - tanh(x)^2)`, in a form that neither overflows nor reaches `ln 0`.
pub fn log_tanh_slope(x: Tensor<2>) -> Tensor<2> {
    (activation::log_sigmoid(x.clone() * 2.0) - x + LN_2) * 2.0
}

/// The twin of [`super::squashed_log_prob`].
pub fn squashed_log_prob(raw: Tensor<2>, log_std: Tensor<2>, noise: Tensor<2>) -> Tensor<1> {
    let gaussian = noise.without_autodiff().square() * -0.5 - log_std - TAU.ln() / 2.0;
    (gaussian - log_tanh_slope(raw)).sum_dim(1).squeeze_dim(1)
}

/// The twin of [`super::categorical_log_prob`].
pub fn categorical_log_prob(logits: Tensor<2>, actions: Tensor<1, Int>) -> Tensor<1> {
    let [batch, classes] = logits.dims();
    let valid = actions.clone().clamp(0, classes as i64 - 1);
    let picked = activation::log_softmax(logits, 1).gather(1, valid.clone().reshape([batch, 1]));
    picked.reshape([batch]).mask_fill(valid.not_equal(actions), f32::NAN)
}

/// The twin of [`super::categorical_entropy`].
pub fn categorical_entropy(logits: Tensor<2>) -> Tensor<1> {
    // Far below where `exp` reaches 0; it keeps an impossible class from giving 0 times infinity.
    let log_probs = activation::log_softmax(logits, 1);
    let log_probs = log_probs.clone().mask_fill(log_probs.lower_elem(-1e4), -1e4);
    -(log_probs.clone().exp() * log_probs).sum_dim(1).squeeze_dim(1)
}

/// The twin of [`super::gaussian_log_prob`].
pub fn gaussian_log_prob(mean: Tensor<2>, log_std: Tensor<2>, value: Tensor<2>) -> Tensor<1> {
    let score = (value - mean) * log_std.clone().neg().exp();
    (score.square() * -0.5 - log_std - TAU.ln() / 2.0).sum_dim(1).squeeze_dim(1)
}

/// The twin of [`super::mse`].
pub fn mse<const D: usize>(prediction: Tensor<D>, target: Tensor<D>) -> Tensor<1> {
    (prediction - target).square().mean()
}

/// The twin of [`super::huber`].
pub fn huber<const D: usize>(prediction: Tensor<D>, target: Tensor<D>) -> Tensor<1> {
    let error = prediction - target;
    let slope = error.clone().clamp(-1.0, 1.0);
    (slope.clone() * (error - slope * 0.5)).mean()
}

/// The twin of [`super::clipped_surrogate`].
pub fn clipped_surrogate(
    log_prob: Tensor<1>,
    old_log_prob: Tensor<1>,
    advantage: Tensor<1>,
    clip: f64,
) -> Tensor<1> {
    let advantage = advantage.without_autodiff();
    let ratio = (log_prob - old_log_prob.without_autodiff()).exp();
    let free = ratio.clone() * advantage.clone();
    let clipped = ratio.clamp(1.0 - clip, 1.0 + clip) * advantage;
    -free.clone().mask_where(clipped.clone().lower(free), clipped).mean()
}

/// The twin of [`super::weighted_means`].
pub fn weighted_means<const D: usize>(terms: &[(Tensor<D>, f64)]) -> Tensor<1> {
    let means = terms.iter().map(|(values, weight)| values.clone().mean() * *weight);
    means.reduce(Tensor::add).expect("there is a term")
}

/// The twin of [`super::norm`].
pub fn norm(grads: &Grads) -> Scalar {
    let filled =
        || grads.iter().map(|(_, grad)| grad).filter(|grad| grad.shape().num_elements() > 0);
    let Some(first) = filled().next() else {
        return Scalar::Host(0.0);
    };
    let device = first.device();
    let dtype = if FloatDType::from(first.dtype()) == FloatDType::F64 {
        FloatDType::F64
    } else {
        FloatDType::F32
    };
    let all = Tensor::cat(
        filled().map(|grad| grad.clone().flat().cast(dtype).to_device(&device)).collect(),
        0,
    );
    // Divided by the largest first, so that the squares neither overflow nor underflow.
    let largest = all.clone().max_abs().clamp(f32::MIN_POSITIVE, 1e37);
    Scalar::Device(((all / largest.clone()).square().sum_dim(0).sqrt() * largest).into())
}

/// The twin of [`super::adamw`].
pub fn adamw(
    param: &AnyTensor,
    grad: &AnyTensor,
    moments: &mut Moments,
    scale: &Scalar,
    step: &AdamStep,
) -> AnyTensor {
    // Flattened first and shaped last, so that all that lies between can fuse into one kernel.
    let [old, grad, mean, square] =
        [param, grad, &moments.mean, &moments.square].map(|tensor| tensor.clone().flat());
    let grad = scale.times(grad);
    let (beta1, beta2) = step.betas;
    let mean = mean * beta1 + grad.clone() * (1.0 - beta1);
    let square = square * beta2 + grad.square() * (1.0 - beta2);
    let denominator = square.clone().sqrt() * step.root_correction() + step.eps;
    let new = old * step.shrink() - mean.clone() * step.step_size() / denominator;
    let [new, mean, square] =
        [new, mean, square].map(|flat| AnyTensor::from_flat(flat, param.shape()));
    *moments = Moments { mean, square };
    new
}

/// The twin of [`super::lerp`].
pub fn lerp(target: AnyTensor, source: AnyTensor, weight: f64) -> AnyTensor {
    let shape = target.shape();
    let target = target.flat();
    AnyTensor::from_flat((source.flat() - target.clone()) * weight + target, shape)
}
