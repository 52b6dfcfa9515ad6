//! DQN's loss.

use burn::module::Module;
use burn::tensor::Tensor;
use stoke_nn::Target;
use stoke_nn::loss::huber_errors;
use stoke_rollout::ReplayBatch;

use crate::QFunction;
use crate::error::{Result, shaped};

/// A batch, its importance weights if it has any, the number of actions, and whether the target is double.
pub(super) type Inputs = (ReplayBatch, Option<Tensor<2>>, usize, bool);

/// The loss, the mean value of the batch's actions, and each temporal-difference error, `[batch, 1]`.
pub(super) type Outputs = (Tensor<1>, Tensor<1>, Tensor<2>);

pub(super) type Loss<Q> = fn(&Q, &Target<Q>, Inputs) -> Result<Outputs>;

/// The mean Huber loss of the temporal differences.
pub(super) fn loss<Q: QFunction + Module>(
    network: &Q,
    target: &Target<Q>,
    (batch, weights, actions, is_double): Inputs,
) -> Result<Outputs> {
    let shape = [batch.rewards.dims()[0], actions];
    let values = |network: &Q, observations| {
        let values = Some(network.values(observations)?);
        shaped("the network's values", "of shape [batch, actions]", values, shape)
    };
    // The best action is chosen by masked values and valued by plain ones, which stay finite where none is allowed.
    let allowed = |values: Tensor<2>| match &batch.next_action_masks {
        Some(masks) => values.mask_fill(masks.clone().bool_not(), f32::MIN),
        None => values,
    };
    let next = values(target, batch.next_observations.clone())?;
    let next = match (is_double, &batch.next_action_masks) {
        (true, _) => {
            next.gather(1, allowed(values(&network.valid(), batch.next_observations)?).argmax(1))
        }
        (false, Some(_)) => next.clone().gather(1, allowed(next).argmax(1)),
        (false, None) => next.max_dim(1),
    };
    let goal = batch.rewards + batch.discounts * next;
    let taken = values(network, batch.observations)?.gather(1, batch.actions.int());
    let losses = weights.into_iter().fold(huber_errors(taken.clone(), goal.clone()), Tensor::mul);
    Ok((losses.mean(), taken.clone().mean(), taken - goal))
}
