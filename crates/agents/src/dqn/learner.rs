//! DQN's network with its target and its optimiser, and one update of them.

use burn::module::Module;
use stoke_compile::{Carried, Carrier, Compiled};
use stoke_nn::Target;
use stoke_optim::{AdamW, AdamWConfig};

use super::loss::{self, Inputs, Loss, Outputs};
use crate::{DqnConfig, Greedy, QFunction, Result};

#[derive(Debug)]
pub(super) struct Learner<Q> {
    pub(super) policy: Greedy<Q>,
    pub(super) target: Target<Q>,
    pub(super) optimizer: AdamW,
    pub(super) loss: Compiled<Loss<Q>>,
}

pub(super) type Step<Q> = fn(&mut Learner<Q>, Inputs) -> Result<Outputs>;

impl<Q: QFunction + Module> Learner<Q> {
    pub(super) fn new(config: &DqnConfig, network: Q) -> Result<Self> {
        let (is_pure, network) = (network.is_pure(), network.train());
        let adam = AdamWConfig::new(config.lr).with_weight_decay(config.weight_decay);
        Ok(Self {
            optimizer: adam.with_max_grad_norm(config.max_grad_norm).init(&network)?,
            target: Target::new(&network),
            policy: Greedy(network),
            loss: Compiled::new(loss::loss as Loss<Q>)
                .with_compiling(config.compile)
                .assume_pure(is_pure),
        })
    }

    pub(super) fn update(&mut self, inputs: Inputs) -> Result<Outputs> {
        let (outputs, grads) = self.loss.try_loss((&mut self.policy.0, &self.target), inputs)?;
        self.optimizer.step(&mut self.policy.0, grads)?;
        Ok(outputs)
    }
}

impl<Q: Module> Carried for Learner<Q> {
    fn carry(&mut self, carrier: &mut Carrier) {
        carrier.module(&mut self.policy.0);
        carrier.module(&mut self.target);
        self.optimizer.carry(carrier);
    }
}
