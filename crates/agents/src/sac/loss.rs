//! SAC's losses.

use burn::module::Param;
use burn::tensor::Tensor;
use stoke_nn::Target;
use stoke_nn::loss::mse;
use stoke_nn::ops::{minimum, stop_gradient};
use stoke_rollout::{ActionDistribution, Policy, PolicyInput, ReplayBatch};

use crate::error::{Result, shaped};
use crate::{Critics, Error};

/// An actor with the log of the entropy's weight alpha, `[1]`. Adam treats each element apart, so one
/// optimiser steps both as two would.
pub(super) type Tempered<A> = (A, Param<Tensor<1>>);

pub(super) type CriticLoss<A, C> =
    fn(&C, &Tempered<A>, &Target<C>, (ReplayBatch, Tensor<2>)) -> Result<Tensor<1>>;

pub(super) type ActorLoss<A, C> =
    fn(&Tempered<A>, &C, (Tensor<2>, Tensor<2>, Option<f64>)) -> Result<[Tensor<1>; 4]>;

/// The soft Bellman residual, summed over the critics. `noise` is standard normal, for the actions at the
/// next observations.
pub(super) fn critic<A: Policy, C: Critics>(
    critics: &C,
    (actor, log_alpha): &Tempered<A>,
    target: &Target<C>,
    (batch, noise): (ReplayBatch, Tensor<2>),
) -> Result<Tensor<1>> {
    let (actions, log_probs) = act(actor, batch.next_observations.clone(), noise)?;
    let entropy_cost = (log_probs * log_alpha.val().exp()).unsqueeze_dim(1);
    let soft_value = least_value(&**target, batch.next_observations, actions)? - entropy_cost;
    let goal = batch.rewards + batch.discounts * soft_value;

    let values = values(critics, batch.observations, batch.actions)?;
    let errors = values.into_iter().map(|value| mse(value, goal.clone()) * 0.5);
    errors.reduce(Tensor::add).ok_or_else(no_critic)
}

/// The actor's loss, plus that of alpha if there is a target entropy. For the report, it also returns the
/// actor's loss alone, the mean log-density of the actions, and alpha.
pub(super) fn actor<A: Policy, C: Critics>(
    (actor, log_alpha): &Tempered<A>,
    critics: &C,
    (observations, noise, target_entropy): (Tensor<2>, Tensor<2>, Option<f64>),
) -> Result<[Tensor<1>; 4]> {
    let (actions, log_probs) = act(actor, observations.clone(), noise)?;
    let (log_prob, alpha) = (log_probs.mean(), stop_gradient(log_alpha.val()).exp());
    let loss =
        alpha.clone() * log_prob.clone() - least_value(critics, observations, actions)?.mean();

    let total = match target_entropy {
        Some(target) => loss.clone() - log_alpha.val() * (stop_gradient(log_prob.clone()) + target),
        None => loss.clone(),
    };
    Ok([total, loss, log_prob, alpha])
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
