//! A Dreamer-like learner: a world model with categorical latents, and an actor and a critic on its states.

use burn::module::Module;
use burn::nn::gru::{Gru, GruConfig};
use burn::nn::{Linear, LinearConfig};
use burn::tensor::activation::{log_softmax, silu, softmax};
use burn::tensor::{Device, Distribution, Int, Tensor};
use stoke_nn::ops::{concat, one_hot, quantile, stop_gradient};

use super::mse;
use super::networks::Layers;

const WIDTH: usize = 64;
/// The classes of each categorical latent.
const CLASSES: usize = 8;
const ACTIONS: usize = 4;

/// Observations, actions and rewards, each `[sequences, steps, ..]`.
type Batch = (Tensor<3>, Tensor<2, Int>, Tensor<2>);

#[derive(Module, Debug)]
pub(super) struct Dreamer {
    encoder: Layers,
    cell: Gru,
    posterior: Linear,
    prior: Linear,
    decoder: Layers,
    actor: Layers,
    critic: Layers,
}

impl Dreamer {
    pub(super) fn new(device: &Device) -> Self {
        let head = |outputs| Layers::new(&[2 * WIDTH, WIDTH, outputs], false, device);
        Self {
            encoder: Layers::new(&[16, WIDTH, WIDTH], false, device),
            cell: GruConfig::new(WIDTH + ACTIONS, WIDTH, true).init(device),
            posterior: LinearConfig::new(2 * WIDTH, WIDTH).init(device),
            prior: LinearConfig::new(WIDTH, WIDTH).init(device),
            decoder: head(16),
            actor: head(ACTIONS),
            critic: head(1),
        }
    }

    pub(super) fn loss(&self, (observations, actions, rewards): Batch) -> Tensor<1> {
        let (observations, taken) = (observations.flatten(0, 1), one_hot(actions, ACTIONS));
        let embeddings = self.encoder.forward(observations.clone(), silu);
        let embeddings = embeddings.reshape([rewards.dims()[0], rewards.dims()[1], WIDTH]);
        let [hidden, latent, logits] = self.observe(embeddings, taken.clone());
        let states = concat(hidden.clone(), latent);
        let [log_q, log_p] = [logits, self.prior.forward(hidden)]
            .map(|logits| log_softmax(logits.reshape([-1, CLASSES as i64]), 1));
        let divergence = (log_q.clone().exp() * (log_q - log_p)).sum_dim(1).mean();
        let world_loss = mse(self.decoder.forward(states.clone(), silu), observations) + divergence;

        let states = stop_gradient(states);
        let values = self.critic.forward(states.clone(), silu).reshape(rewards.dims());
        let returns = lambda_returns(rewards, stop_gradient(values.clone()));
        let (values, returns) = (values.flatten::<1>(0, 1), returns.flatten::<1>(0, 1));
        let ends = quantile(returns.clone(), &[0.05, 0.95], 0);
        let spread = (ends.clone().narrow(0, 1, 1) - ends.narrow(0, 0, 1)).clamp_min(1.0);
        let advantages = (returns.clone() - stop_gradient(values.clone())) / spread;
        let log_pi = log_softmax(self.actor.forward(states, silu), 1) * taken.flatten(0, 1);
        world_loss + mse(values, returns) - (log_pi.sum_dim(1).squeeze_dim(1) * advantages).mean()
    }

    /// The recurrent states, the latents and the logits that those were drawn from, with a row for each step.
    fn observe(&self, embeddings: Tensor<3>, actions: Tensor<3>) -> [Tensor<2>; 3] {
        let zeros = Tensor::<2>::zeros([embeddings.dims()[0], WIDTH], &embeddings.device());
        let (mut hidden, mut latent, mut history) = (zeros.clone(), zeros, Vec::new());
        for (embedding, action) in embeddings.iter_dim(1).zip(actions.iter_dim(1)) {
            let input = concat(latent, action.squeeze_dim(1)).unsqueeze_dim(1);
            hidden = self.cell.forward(input, Some(hidden)).squeeze_dim(1);
            let logits = self.posterior.forward(concat(hidden.clone(), embedding.squeeze_dim(1)));
            latent = draw(logits.clone());
            history.push([hidden.clone(), latent.clone(), logits]);
        }
        [0, 1, 2].map(|at| {
            let steps = history.iter().map(|step| step[at].clone());
            Tensor::stack::<3>(steps.collect(), 1).flatten(0, 1)
        })
    }
}

/// One-hot samples by Gumbel-max, with the gradient of their probabilities.
fn draw(logits: Tensor<2>) -> Tensor<2> {
    let logits = logits.reshape([0, -1, CLASSES as i64]);
    let uniform = Tensor::random(logits.dims(), Distribution::Uniform(0.0, 1.0), &logits.device());
    let choices = (logits.clone() - (-uniform.log()).log()).argmax(2).squeeze_dim::<2>(2);
    let probs = softmax(logits, 2);
    (one_hot(choices, CLASSES) + probs.clone() - stop_gradient(probs)).flatten(1, 2)
}

fn lambda_returns(rewards: Tensor<2>, values: Tensor<2>) -> Tensor<2> {
    let last = rewards.dims()[1] - 1;
    let immediate = rewards.narrow(1, 0, last) + values.clone().narrow(1, 1, last) * (0.99 * 0.05);
    let mut returns = vec![values.narrow(1, last, 1)];
    for step in immediate.iter_dim(1).rev() {
        returns.push(step + returns[returns.len() - 1].clone() * (0.99 * 0.95));
    }
    returns.reverse();
    Tensor::cat(returns, 1)
}
