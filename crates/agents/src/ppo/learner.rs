//! PPO's policy with its optimiser, and one update of it.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use stoke_compile::{Carried, Carrier, Compiled, Grads};
use stoke_optim::{AdamW, AdamWConfig};
use stoke_rollout::{Policy, Selection};

use super::loss::{self, Loss, Objective};
use super::stats::TERMS;
use crate::{PpoConfig, Result};

#[derive(Debug)]
pub(super) struct Learner<P> {
    pub(super) policy: P,
    pub(super) optimizer: AdamW,
    pub(super) loss: Compiled<Loss<P>>,
    /// The sum of the loss's reports in this epoch, on the device.
    reports: Tensor<1>,
}

pub(super) type Step<P> = fn(&mut Learner<P>, (Selection, Objective)) -> Result<()>;

impl<P: Policy + Module> Learner<P> {
    pub(super) fn new(config: &PpoConfig, policy: P, device: &Device) -> Result<Self> {
        let policy = policy.train();
        let optimizer = AdamWConfig::new(config.lr)
            .with_eps(1e-5)
            .with_weight_decay(config.weight_decay)
            .with_max_grad_norm(config.max_grad_norm)
            .init(&policy)?;
        let loss = Compiled::new(loss::loss as Loss<P>)
            .with_compiling(config.compile)
            .assume_pure(policy.is_pure());
        Ok(Self {
            policy,
            optimizer,
            loss,
            reports: Tensor::zeros([TERMS], &device.clone().without_autodiff()),
        })
    }

    pub(super) fn update(&mut self, inputs: (Selection, Objective)) -> Result<()> {
        let (_, grads) = self.gradients(inputs)?;
        Ok(self.optimizer.step(&mut self.policy, grads)?)
    }

    /// The first half of an update, with its report.
    pub(super) fn gradients(
        &mut self,
        (batch, objective): (Selection, Objective),
    ) -> Result<(Tensor<1>, Grads)> {
        let ((_, report), grads) =
            self.loss.try_loss(&mut self.policy, (batch.gather(), objective))?;
        self.reports = self.reports.clone() + report.clone();
        Ok((report, grads))
    }

    /// The sum of the reports since the last call.
    pub(super) fn take_reports(&mut self) -> Tensor<1> {
        let zeros = self.reports.zeros_like();
        std::mem::replace(&mut self.reports, zeros)
    }
}

impl<P: Module> Carried for Learner<P> {
    fn carry(&mut self, carrier: &mut Carrier) {
        carrier.module(&mut self.policy);
        self.optimizer.carry(carrier);
        carrier.tensor(&mut self.reports);
    }
}
