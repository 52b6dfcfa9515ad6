//! AdamW in Burn's own operations, on flat buffers. So its launches do not grow with the number of tensors.

use burn::tensor::{DType, Shape, Tensor};
use stoke_backend::AnyTensor;
use stoke_reflect::carry::Piece;
use stoke_reflect::norm::Scalar;

use crate::rule::{Moments, Rule};

/// Parameters that step together, since they agree in their device, dtype, rate, decay and number of steps.
#[derive(Clone, Debug)]
pub(crate) struct FlatGroup {
    /// The members' places among the optimiser's parameters.
    pub(crate) members: Vec<usize>,
    /// Where each starts in the flat buffers.
    parts: Vec<(usize, Shape)>,
    mean: Tensor<1>,
    square: Tensor<1>,
    counters: Option<DeviceCounters>,
}

/// The numbers that change from step to step, each `[1]`. A hardware graph would keep those of the host fixed.
#[derive(Clone, Debug)]
struct DeviceCounters {
    steps: Tensor<1>,
    lr: Tensor<1>,
    /// What `lr` holds.
    known_lr: f64,
}

impl FlatGroup {
    /// The members have taken this many `steps`, and have some element.
    pub(crate) fn new(members: Vec<usize>, moments: Vec<Moments>, steps: u64) -> Self {
        let mut len = 0;
        let part = |Moments { mean, .. }: &Moments| {
            len += mean.shape().num_elements();
            (len - mean.shape().num_elements(), mean.shape())
        };
        let parts = moments.iter().map(part).collect();
        let mean = AnyTensor::join_rows(moments.iter().map(|it| it.mean.clone()));
        let square = AnyTensor::join_rows(moments.into_iter().map(|it| it.square));
        let number = |value: f64| Tensor::full([1], value, (&mean.device(), DType::F32));
        let counters =
            (stoke_graphs::has_graphs(&mean.device()) && mean.dtype() != DType::F64).then(|| {
                DeviceCounters { steps: number(steps as f64), lr: number(0.0), known_lr: 0.0 }
            });
        Self { members, parts, mean, square, counters }
    }

    /// The moments of each member.
    pub(crate) fn moments(&self) -> impl Iterator<Item = (usize, Moments)> {
        let moments = self.split(&self.mean).zip(self.split(&self.square));
        self.members.iter().copied().zip(moments.map(|(mean, square)| Moments { mean, square }))
    }

    /// Updates the moments, and returns each member's new value. `old` and `grad` are joined. Nothing is read back.
    pub(crate) fn step(&mut self, rule: &Rule, old: Tensor<1>, grad: Tensor<1>) -> Vec<AnyTensor> {
        self.set_lr(rule.lr);
        let [shrink, step_size, root_correction] = match &mut self.counters {
            Some(counters) => counters.advance(rule).map(|factor| Scalar::Device(factor.into())),
            None => [rule.shrink(), rule.step_size(), rule.root_correction()].map(Scalar::Host),
        };
        let (grad, (beta1, beta2)) = (rule.grad_scale.times(grad), rule.betas);
        self.mean = self.mean.clone() * beta1 + grad.clone() * (1.0 - beta1);
        self.square = self.square.clone() * beta2 + grad.square() * (1.0 - beta2);
        let denominator = root_correction.times(self.square.clone().sqrt()) + rule.eps;
        self.split(&(shrink.times(old) - step_size.times(self.mean.clone()) / denominator))
            .collect()
    }

    pub(crate) fn set_lr(&mut self, lr: f64) {
        if let Some(counters) = self.counters.as_mut().filter(|counters| counters.known_lr != lr) {
            (counters.lr, counters.known_lr) = (counters.lr.full_like(lr), lr);
        }
    }

    /// Shows `each` all that a graph depends on. The members have taken `steps` steps.
    pub(crate) fn show(&mut self, each: &mut dyn FnMut(Piece), steps: u64) {
        self.members.iter().for_each(|&member| each(Piece::Setting(member as u64)));
        each(Piece::Tensor(&mut self.mean));
        each(Piece::Tensor(&mut self.square));
        match &mut self.counters {
            Some(DeviceCounters { steps, lr, .. }) => {
                [steps, lr].map(Piece::Tensor).into_iter().for_each(each)
            }
            // The count is a constant of the step then, so no graph serves for two steps.
            None => each(Piece::Setting(steps)),
        }
    }

    fn split(&self, flat: &Tensor<1>) -> impl Iterator<Item = AnyTensor> {
        self.parts.iter().map(|(start, shape)| AnyTensor::part(flat, *start, shape.clone()))
    }
}

impl DeviceCounters {
    /// Counts a step, and gives its shrink, step size and root correction. The count stops at 2^24, where it no longer
    /// matters.
    fn advance(&mut self, rule: &Rule) -> [Tensor<1>; 3] {
        self.steps = self.steps.clone() + 1.0;
        // 1 - beta^steps. Near zero the difference would lose most of its digits, so a series stands in.
        let correction = |beta: f64| {
            let x = self.steps.clone() * (-beta.ln()).min(100.0);
            let series = [4.0, 3.0, 2.0]
                .into_iter()
                .fold(x.ones_like(), |inner, n| 1.0 - x.clone() / n * inner);
            (-(-x.clone()).exp() + 1.0).mask_where(x.clone().lower_elem(0.1), x * series)
        };
        [
            1.0 - self.lr.clone() * rule.weight_decay,
            self.lr.clone() / correction(rule.betas.0),
            correction(rule.betas.1).sqrt().recip(),
        ]
    }
}

#[cfg(test)]
mod tests {
    use burn::tensor::Device;

    use super::*;

    #[test]
    fn counters_on_the_device_give_the_factors_of_the_formula() {
        let number = |value: f64| Tensor::full([1], value, &Device::flex());
        for (betas, count) in [(0.9, 0.999), (0.0, 0.99999)]
            .into_iter()
            .flat_map(|betas| [1, 2, 99, 101, 5000, 1 << 25].map(|count: u64| (betas, count)))
        {
            let grad_scale = &Scalar::Host(1.0);
            let corrections = [betas.0, betas.1].map(|beta: f64| 1.0 - beta.powf(count as f64));
            let rule =
                Rule { lr: 0.1, betas, eps: 0.0, weight_decay: 0.2, corrections, grad_scale };
            let mut counters = DeviceCounters {
                steps: number((count - 1) as f64),
                lr: number(0.1),
                known_lr: 0.1,
            };
            let expected = [0.98, 0.1 / corrections[0], corrections[1].powf(-0.5)];
            for (found, expected) in
                counters.advance(&rule).map(Tensor::into_scalar::<f64>).into_iter().zip(expected)
            {
                assert!(
                    (found / expected - 1.0).abs() < 2e-6,
                    "{found} against {expected} in step {count}"
                );
            }
        }
    }
}
