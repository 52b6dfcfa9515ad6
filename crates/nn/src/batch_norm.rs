//! Batch normalisation (Ioffe and Szegedy, 2015).

use burn::module::{Flag, Module, Param};
use burn::tensor::Tensor;
use burn::tensor::module::batch_norm;
use stoke_reflect::recording::is_recorded;

use crate::estimate::Estimate;
use crate::ops::constant;

/// Burn's `BatchNorm`, in a form that compiles in training too.
///
/// Its state has the same names: `gamma`, `beta`, `running_mean` and `running_var`. As in PyTorch and unlike in
/// Burn, the running variance is the unbiased one, and a clone has statistics of its own.
///
/// ```
/// use burn::nn::BatchNormConfig;
/// use burn::tensor::Tensor;
/// use stoke_nn::{BatchNorm, backend};
///
/// let device = backend::device("cpu")?.autodiff();
/// let norm = BatchNorm::from(BatchNormConfig::new(3).with_momentum(0.01).init(&device));
/// assert_eq!(norm.forward(Tensor::<4>::ones([8, 3, 5, 5], &device)).dims(), [8, 3, 5, 5]);
/// # Ok::<(), backend::Error>(())
/// ```
#[derive(Module, Debug)]
pub struct BatchNorm {
    gamma: Param<Tensor<1>>,
    beta: Param<Tensor<1>>,
    training: Param<Flag>,
    running_mean: Estimate,
    running_var: Estimate,
    momentum: f64,
    epsilon: f64,
}

impl From<burn::nn::BatchNorm> for BatchNorm {
    fn from(layer: burn::nn::BatchNorm) -> Self {
        let burn::nn::BatchNorm { gamma, beta, training, momentum, epsilon, .. } = layer;
        let [running_mean, running_var] = [layer.running_mean, layer.running_var]
            .map(|state| Estimate::new(state.value_sync().without_autodiff()));
        Self { gamma, beta, training, running_mean, running_var, momentum, epsilon }
    }
}

impl BatchNorm {
    /// `[batch, channels, ..]` to the same shape. Training uses the batch's statistics, and moves the running
    /// ones towards them. After `valid()` or `freeze()`, or outside autodiff, it uses the running ones.
    ///
    /// # Panics
    ///
    /// If the input has other channels, as Burn's layer does.
    pub fn forward<const D: usize>(&self, input: Tensor<D>) -> Tensor<D> {
        let (gamma, beta) = (self.gamma.val(), self.beta.val());
        if !self.training.is_enabled() || !(gamma.is_autodiff() || is_recorded(&gamma)) {
            let (mean, variance) = (self.running_mean.get(), self.running_var.get());
            return batch_norm(input, gamma, beta, mean, variance, self.epsilon);
        }
        let (shape, [channels]) = (input.dims(), gamma.dims());
        assert_eq!(
            shape.get(1),
            Some(&channels),
            "BatchNorm takes [batch, {channels}, ..], not {shape:?}"
        );
        let places = shape[2..].iter().product();
        let count = (shape[0] * places) as f64;
        let mean_of = |x: Tensor<3>| x.sum_dim(2).sum_dim(0) / count;

        let x = input.reshape([shape[0], channels, places]);
        let mean = mean_of(x.clone());
        let centered = x - mean.clone();
        let variance = mean_of(centered.clone().square());
        self.track(&self.running_mean, mean);
        self.track(&self.running_var, variance.clone() * (count / (count - 1.0).max(1.0)));
        let [gamma, beta] = [gamma, beta].map(|vector| vector.reshape([1, channels, 1]));
        (centered * (gamma / (variance + self.epsilon).sqrt()) + beta).reshape(shape)
    }

    fn track(&self, running: &Estimate, batch: Tensor<3>) {
        let (mut running, batch) = (running.lock(), constant(batch).flatten(0, 2));
        *running = running.clone() * (1.0 - self.momentum) + batch * self.momentum;
    }
}
