//! SAC's networks with their optimisers, and one update of them.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use stoke_backend::Grads;
use stoke_compile::{Carried, Carrier, Compiled, Status};
use stoke_nn::Target;
use stoke_optim::{AdamW, AdamWConfig};
use stoke_rollout::{Policy, ReplayBatch};

use super::loss::{self, ActorLoss, CriticLoss, Tempered};
use crate::{Critics, Result, SacConfig};

#[derive(Debug)]
pub(super) struct Learner<A, C> {
    pub(super) actor: Tempered<A>,
    pub(super) actor_optimizer: AdamW,
    pub(super) critics: C,
    pub(super) critic_optimizer: AdamW,
    pub(super) target: Target<C>,
    critic_loss: Compiled<CriticLoss<A, C>>,
    actor_loss: Compiled<ActorLoss<A, C>>,
    /// Unset if the weight of the entropy is fixed.
    target_entropy: Option<f64>,
    tau: f64,
}

/// The critics' loss, the actor's, the mean log-density and the weight of the entropy, each `[1]`. They stay on the device until
/// they are read.
pub(super) type Losses = [Tensor<1>; 4];

pub(super) type Step<A, C> =
    fn(&mut Learner<A, C>, (ReplayBatch, [Tensor<2>; 2])) -> Result<Losses>;

impl<A: Module, C: Module> Carried for Learner<A, C> {
    fn carry(&mut self, carrier: &mut Carrier) {
        carrier.module(&mut self.actor);
        carrier.module(&mut self.critics);
        carrier.module(&mut self.target);
        self.actor_optimizer.carry(carrier);
        self.critic_optimizer.carry(carrier);
    }
}

impl<A: Policy + Module, C: Critics + Module> Learner<A, C> {
    pub(super) fn new(
        config: &SacConfig,
        (actor, critics): (A, C),
        action_width: usize,
        device: &Device,
    ) -> Result<Self> {
        let is_pure = actor.is_pure() && critics.is_pure();
        let log_ent_coef =
            Param::from_tensor(Tensor::full([1], config.ent_coef.ln(), device).autodiff());
        let (actor, critics) = ((actor.train(), log_ent_coef), critics.train());
        let adam = AdamWConfig::new(config.lr).with_weight_decay(config.weight_decay);
        let target_entropy = config.target_entropy.unwrap_or(-(action_width as f64));
        Ok(Self {
            actor_optimizer: adam.init(&actor)?,
            critic_optimizer: adam.init(&critics)?,
            target: Target::new(&critics),
            critic_loss: Compiled::new(loss::critic as CriticLoss<A, C>)
                .with_compiling(config.compile)
                .assume_pure(is_pure),
            actor_loss: Compiled::new(loss::actor as ActorLoss<A, C>)
                .with_compiling(config.compile)
                .assume_pure(is_pure),
            actor,
            critics,
            target_entropy: config.learn_ent_coef.then_some(target_entropy),
            tau: config.tau,
        })
    }

    pub(super) fn set_lr(&mut self, lr: f64) -> Result<()> {
        self.actor_optimizer.set_lr(lr)?;
        Ok(self.critic_optimizer.set_lr(lr)?)
    }

    /// `noise` is standard normal, for the actions at the batch's observations and at its next ones.
    /// `watch` sees the critics' gradients, and then the actor's.
    pub(super) fn update(
        &mut self,
        batch: ReplayBatch,
        [noise, next_noise]: [Tensor<2>; 2],
        mut watch: impl FnMut(&Grads),
    ) -> Result<Losses> {
        let observations = batch.observations.clone();
        let modules = (&mut self.critics, &self.actor, &self.target);
        let (critic, grads) = self.critic_loss.try_loss(modules, (batch, next_noise))?;
        watch(&grads);
        self.critic_optimizer.step(&mut self.critics, grads)?;

        let modules = (&mut self.actor, &self.critics);
        let inputs = (observations, noise, self.target_entropy);
        let ([_, actor, log_prob, ent_coef], grads) = self.actor_loss.try_loss(modules, inputs)?;
        watch(&grads);
        self.actor_optimizer.step(&mut self.actor, grads)?;

        self.target.soft_update(&self.critics, self.tau)?;
        Ok([critic, actor, log_prob, ent_coef])
    }

    pub(super) fn compile_status(&self) -> &Status {
        match self.critic_loss.status() {
            Status::Compiled => self.actor_loss.status(),
            other => other,
        }
    }
}
