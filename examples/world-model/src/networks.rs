//! The world model, the actor and the critic. A latent state is several one-hot vectors, side by side.

use activation::{log_softmax, softmax};
use stoke::nn::ops::{symexp, symlog, two_hot};
use stoke::prelude::*;

const GROUPS: usize = 8;
const CLASSES: usize = 8;
/// Rewards and values are classified, in so many bins that are evenly spaced after a `symlog`.
const BINS: usize = 41;
const LAST_BIN: f64 = 8.0;

#[derive(Module, Debug)]
pub(crate) struct Networks {
    /// From an observation to the logits of its latent state.
    pub(crate) encoder: Mlp,
    pub(crate) decoder: Mlp,
    /// From a state and an action to the logits of the next state.
    pub(crate) dynamics: Mlp,
    /// From those to the reward.
    pub(crate) reward: Mlp,
    /// From a state to the logits of whether the episode ends there, or goes on.
    pub(crate) goes_on: Mlp,
    pub(crate) actor: Mlp,
    pub(crate) critic: Mlp,
}

impl Networks {
    pub(crate) fn new(hidden: &[usize], task: &mut Task) -> AgentResult<Self> {
        let (seen, actions, state) =
            (task.observations.flat_size(), task.action_count()?, GROUPS * CLASSES);
        let mut mlp = |inputs, outputs, output_init| {
            MlpConfig::new(inputs, outputs)
                .with_hidden(hidden.iter().copied())
                .with_activation(Activation::Silu)
                .with_layer_norm(true)
                .with_output_init(Init::Orthogonal(output_init))
                .init(task.device, task.rng)
        };
        Ok(Self {
            encoder: mlp(seen, state, 1.0)?,
            decoder: mlp(state, seen, 1.0)?,
            dynamics: mlp(state + actions, state, 1.0)?,
            reward: mlp(state + actions, BINS, 0.01)?,
            goes_on: mlp(state, 2, 1.0)?,
            actor: mlp(state, actions, 0.01)?,
            critic: mlp(state, BINS, 0.01)?,
        })
    }

    pub(crate) fn posterior(&self, observations: Tensor<2>) -> Tensor<2> {
        self.encoder.forward(symlog(observations))
    }
}

impl Policy for Networks {
    /// It acts on the mean of the latent state.
    fn forward(&self, input: &PolicyInput) -> stoke::rollout::Result<PolicyOutput> {
        let state = by_state(softmax(by_group(self.posterior(input.observations())), 1));
        let actions = ActionDistribution::from(Categorical::new(self.actor.forward(state))?);
        Ok(PolicyOutput::new(actions.with_mask(input.action_mask())?))
    }
}

fn by_group(states: Tensor<2>) -> Tensor<2> {
    states.reshape([-1, CLASSES as i64])
}

fn by_state(groups: Tensor<2>) -> Tensor<2> {
    groups.reshape([-1, (GROUPS * CLASSES) as i64])
}

/// Draws latent states, through which gradients pass straight to their `logits`.
pub(crate) fn draw(logits: Tensor<2>, context: &Context) -> AgentResult<Tensor<2>> {
    let groups = Categorical::new(by_group(logits))?;
    Ok(by_state(groups.straight_through(context.normal_like(groups.logits()))))
}

/// The KL divergence between the latent states of two logits, `[batch, 1]`.
pub(crate) fn divergence(from: Tensor<2>, to: Tensor<2>) -> AgentResult<Tensor<2>> {
    let each = Categorical::new(by_group(from))?.kl(&Categorical::new(by_group(to))?)?;
    Ok(each.reshape([-1, GROUPS as i64]).sum_dim(1))
}

fn bins(device: &Device) -> Tensor<1> {
    Tensor::<1, Int>::arange(0..BINS as i64, device).float() * (2.0 * LAST_BIN / (BINS - 1) as f64)
        - LAST_BIN
}

/// The number that the `logits` of the bins stand for, `[batch, 1]`.
pub(crate) fn expected(logits: Tensor<2>) -> Tensor<2> {
    let bins = bins(&logits.device()).unsqueeze();
    symexp((softmax(logits, 1) * bins).sum_dim(1))
}

/// The cross-entropy of those logits with the `targets`, `[batch, 1]`.
pub(crate) fn two_hot_losses(logits: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
    let bins = bins(&targets.device());
    -(log_softmax(logits, 1) * two_hot(symlog(targets), bins)).sum_dim(1)
}
