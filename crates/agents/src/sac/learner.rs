//! SAC's networks with their optimisers, and one update of them.

use burn::module::{Module, Param};
use burn::tensor::{Device, Tensor};
use stoke_backend::Grads;
use stoke_nn::Target;
use stoke_nn::loss::{mse, weighted_means};
use stoke_nn::ops::minimum;
use stoke_optim::{AdamW, AdamWConfig};
use stoke_rollout::{ActionDistribution, Policy, PolicyInput, ReplayBatch};

use crate::error::{Result, shaped};
use crate::{Critics, Error, SacConfig};

#[derive(Debug)]
pub(super) struct Learner<A, C> {
    /// With the log of the entropy's weight, `[1]`. Adam treats each element apart, so one optimiser
    /// steps both as two would.
    pub(super) actor: (A, Param<Tensor<1>>),
    pub(super) actor_optimizer: AdamW,
    pub(super) critics: C,
    pub(super) critic_optimizer: AdamW,
    pub(super) target: Target<C>,
    /// Unset if the weight is fixed.
    target_entropy: Option<f64>,
    tau: f64,
}

/// Of one update, each `[1]`. They stay on the device until they are read.
pub(super) struct Losses {
    pub(super) critic: Tensor<1>,
    pub(super) actor: Tensor<1>,
    pub(super) log_prob: Tensor<1>,
    pub(super) ent_coef: Tensor<1>,
}

impl<A: Policy + Module, C: Critics + Module> Learner<A, C> {
    pub(super) fn new(
        config: &SacConfig,
        (actor, critics): (A, C),
        action_width: usize,
        device: &Device,
    ) -> Result<Self> {
        let log_ent_coef =
            Param::from_tensor(Tensor::full([1], config.ent_coef.ln(), device).autodiff());
        let (actor, critics) = ((actor.train(), log_ent_coef), critics.train());
        let adam = AdamWConfig::new(config.lr).with_weight_decay(0.0);
        let target_entropy = config.target_entropy.unwrap_or(-(action_width as f64));
        Ok(Self {
            actor_optimizer: adam.init(&actor)?,
            critic_optimizer: adam.init(&critics)?,
            target: Target::new(&critics),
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
        let ent_coef = self.actor.1.val().without_autodiff().exp();

        let critic = self.critic_loss(&batch, next_noise, ent_coef.clone())?;
        let grads = Grads::of(&self.critics, &critic.backward());
        watch(&grads);
        self.critic_optimizer.step(&mut self.critics, grads)?;

        let (actions, log_probs) = act(&self.actor.0, batch.observations.clone(), noise)?;
        // Without autodiff on their weights, the critics pass a gradient to the actions alone.
        let value = least_value(&self.critics.valid(), batch.observations, actions)?;
        let log_prob = log_probs.clone().without_autodiff().mean();
        let cost = (log_probs * ent_coef.clone()).unsqueeze_dim(1);
        let actor = weighted_means(&[(cost, 1.0), (value, -1.0)]);
        let mut grads = Grads::of(&self.actor, &actor.backward());
        if let Some(target) = self.target_entropy {
            // The slope of the weight's loss, `-log_ent_coef * (log_prob + target)`.
            grads.insert("1", (-log_prob.clone() - target).into())?;
        }
        watch(&grads);
        self.actor_optimizer.step(&mut self.actor, grads)?;

        self.target.soft_update(&self.critics, self.tau)?;
        Ok(Losses { critic, actor, log_prob, ent_coef })
    }

    fn critic_loss(
        &self,
        batch: &ReplayBatch,
        noise: Tensor<2>,
        ent_coef: Tensor<1>,
    ) -> Result<Tensor<1>> {
        let next = batch.next_observations.clone();
        let (actions, log_probs) = act(&self.actor.0.valid(), next.clone(), noise)?;
        let soft_value =
            least_value(&*self.target, next, actions)? - (log_probs * ent_coef).unsqueeze_dim(1);
        let returns = batch.rewards.clone() + batch.discounts.clone() * soft_value;

        let values = values(&self.critics, batch.observations.clone(), batch.actions.clone())?;
        let errors = values.into_iter().map(|value| (mse(value, returns.clone()), 0.5));
        Ok(weighted_means(&errors.collect::<Vec<_>>()))
    }
}

/// Actions through which gradients flow, and their log-densities.
fn act(
    actor: &impl Policy,
    observations: Tensor<2>,
    noise: Tensor<2>,
) -> Result<(Tensor<2>, Tensor<1>)> {
    match actor.distribution(&PolicyInput::new(observations))? {
        ActionDistribution::SquashedGaussian(distribution) => Ok(distribution.transform(noise)),
        _ => Err(Error::Setting {
            key: "the actor's distribution",
            expected: "a SquashedGaussian",
            found: "another".to_owned(),
        }),
    }
}

fn values(
    critics: &impl Critics,
    observations: Tensor<2>,
    actions: Tensor<2>,
) -> Result<Vec<Tensor<2>>> {
    let shape = [actions.dims()[0], 1];
    let check = |value| shaped("a critic's value", "of shape [batch, 1]", Some(value), shape);
    critics.values(observations, actions)?.into_iter().map(check).collect()
}

fn least_value(
    critics: &impl Critics,
    observations: Tensor<2>,
    actions: Tensor<2>,
) -> Result<Tensor<2>> {
    values(critics, observations, actions)?.into_iter().reduce(minimum).ok_or_else(no_critic)
}

fn no_critic() -> Error {
    Error::Setting { key: "the critics", expected: "at least one", found: "none".to_owned() }
}
