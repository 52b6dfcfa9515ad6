//! AdamW's rule, and its kernel for one parameter on the host.

use stoke_backend::AnyTensor;
use stoke_host::Array;
use stoke_reflect::norm::Scalar;

/// The running mean and mean square of a parameter's gradient.
#[derive(Clone, Debug)]
pub(crate) struct Moments {
    /// PyTorch's `exp_avg`.
    pub(crate) mean: AnyTensor,
    /// PyTorch's `exp_avg_sq`.
    pub(crate) square: AnyTensor,
}

impl Moments {
    /// Zeros like `param`.
    pub(crate) fn zeros(param: &AnyTensor) -> Self {
        let zeros = || AnyTensor::from_flat(param.clone().flat().zeros_like(), param.shape());
        Self { mean: zeros(), square: zeros() }
    }
}

/// `1 - beta^count` for each beta, in the step number `count`, from 1.
pub(crate) fn bias_corrections(betas: (f64, f64), count: u64) -> [f64; 2] {
    [betas.0, betas.1].map(|beta| 1.0 - beta.powf(count as f64))
}

/// One parameter's step. Its gradient and its moments are of its shape, dtype and device.
pub(crate) struct Rule<'a> {
    pub(crate) lr: f64,
    pub(crate) betas: (f64, f64),
    pub(crate) eps: f64,
    pub(crate) weight_decay: f64,
    /// This step's [`bias_corrections`].
    pub(crate) corrections: [f64; 2],
    /// Multiplies the gradient first: the coefficient of global clipping.
    pub(crate) grad_scale: &'a Scalar,
}

impl Rule<'_> {
    pub(crate) fn shrink(&self) -> f64 {
        1.0 - self.lr * self.weight_decay
    }

    pub(crate) fn step_size(&self) -> f64 {
        self.lr / self.corrections[0]
    }

    pub(crate) fn root_correction(&self) -> f64 {
        self.corrections[1].sqrt().recip()
    }

    /// Clips, updates the moments and steps `param` in one pass.
    pub(crate) fn on_host(&self, param: &mut [f32], grad: &AnyTensor, moments: &mut Moments) {
        let step = stoke_kernels::AdamStep {
            grad_scale: self.grad_scale.read() as f32,
            shrink: self.shrink() as f32,
            mean_weight: (1.0 - self.betas.0) as f32,
            square_weight: (1.0 - self.betas.1) as f32,
            step_size: self.step_size() as f32,
            root_correction: self.root_correction() as f32,
            eps: self.eps as f32,
        };
        let in_place = stoke_host::values(grad.dispatch());
        let copy = in_place.is_none().then(|| Array::of(grad.dispatch())).flatten();
        let (Some(grad), Some(mean), Some(square)) = (
            in_place.or(copy.as_ref().map(Array::values)),
            moments.mean.host_values_mut(),
            moments.square.host_values_mut(),
        ) else {
            unreachable!("the gradient and the moments lie where the parameter does");
        };
        stoke_kernels::adamw(param, mean, square, grad, step);
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::{Device, Tensor, TensorData};

    use super::*;
    use crate::flat_group::FlatGroup;

    #[test]
    fn the_kernel_equals_the_plain_rule_on_each_instruction_set() {
        // Transposed, so that nothing lies in row-major order.
        let wave = |pace: f32| {
            let values = (0..77).map(|at| (pace * at as f32).sin()).collect();
            Tensor::<2>::from_data(TensorData::new(values, [7, 11]), &Device::flex()).transpose()
        };
        let read = |tensor: &AnyTensor| tensor.to_data().unwrap().iter::<f32>().collect::<Vec<_>>();
        let (param, grad) = (AnyTensor::from(wave(1.0)), AnyTensor::from(wave(2.0)));
        let moments = Moments { mean: wave(3.0).into(), square: wave(4.0).abs().into() };
        let grad_scale = &Scalar::Host(0.3);
        let rule = Rule {
            lr: 0.1,
            betas: (0.9, 0.99),
            eps: 1e-5,
            weight_decay: 0.2,
            corrections: bias_corrections((0.9, 0.99), 7),
            grad_scale,
        };

        let mut group = FlatGroup::new(vec![0], vec![moments.clone()], 6);
        let stepped = group.step(&rule, param.clone().flat(), grad.clone().flat());
        let (_, plain) = group.moments().next().unwrap();
        let expected = [&stepped[0], &plain.mean, &plain.square].map(read).concat();
        for isa in stoke_kernels::Isa::available() {
            let (mut values, mut own) = (read(&param), moments.clone());
            isa.scope(|| rule.on_host(&mut values, &grad, &mut own));
            let found = [values, read(&own.mean), read(&own.square)].concat();
            assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?}");
        }
        assert_eq!(read(&moments.mean), read(&wave(3.0).into()), "a shared tensor was changed");
    }
}
