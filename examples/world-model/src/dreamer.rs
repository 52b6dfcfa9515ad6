//! The losses of DreamerV3 (Hafner et al., 2023) for Discrete actions. Its model has no memory, so an observation must tell the state.

use activation::softmax;
use stoke::nn::ops::{one_hot, quantile, symlog};
use stoke::prelude::*;
use stoke::rollout::returns::tensor::soft_lambda_returns;

use crate::networks::{Networks, divergence, draw, expected, two_hot_losses};

#[derive(Clone, Hyperparameters)]
pub(crate) struct Config {
    #[setting(flatten)]
    driver: OffPolicyConfig,
    #[setting(default = vec![64], check = widths)]
    hidden: Vec<usize>,
    /// The steps that are imagined from each state of a batch.
    #[setting(default = 10, check = count)]
    horizon: usize,
    #[setting(default = 0.95, check = fraction)]
    lambda: f64,
    #[setting(default = 3e-3, check = non_negative)]
    ent_coef: f64,
    /// The weight of the observation's reconstruction.
    #[setting(default = 20.0, check = non_negative)]
    decoder_coef: f64,
    /// The divergence of the dynamics from the encoder that costs nothing.
    #[setting(default = 1.0, check = non_negative)]
    free_nats: f64,
}

#[derive(State)]
pub(crate) struct Dreamer {
    #[state(policy)]
    networks: Trained<Networks>,
    #[state(skip)]
    action_count: usize,
}

impl Algorithm for Dreamer {
    const NAME: &str = "dreamer";
    const DESCRIPTION: &str = "An actor and a critic that learn in a world model";
    type Config = Config;

    fn preset(_env: &str) -> Config {
        let mut config = Config::default();
        (config.steps, config.learning_starts, config.train_every) = (20_000, 1000, 4);
        (config.batch_size, config.lr, config.normalize_observations) = (64, 2e-3, true);
        config
    }

    fn new(config: &Config, task: &mut Task) -> AgentResult<Self> {
        let networks = Networks::new(&config.hidden, task)?;
        Ok(Self { networks: task.trained(networks)?, action_count: task.action_count()? })
    }
}

/// Imagined steps. Each tensor has a row for each step of each trajectory.
struct Dream {
    states: Tensor<2>,
    /// One-hot.
    actions: Tensor<2>,
    returns: Tensor<2>,
    advantages: Tensor<2>,
    /// The probability that a trajectory gets as far as the step.
    weights: Tensor<2>,
}

fn imagine(
    networks: &Networks,
    first: Tensor<2>,
    config: &Config,
    context: &Context,
) -> AgentResult<Dream> {
    let (mut states, mut actions) = (vec![first], Vec::new());
    for time in 0..config.horizon {
        let choices = Categorical::new(networks.actor.forward(states[time].clone()))?;
        actions.push(choices.straight_through(context.normal_like(choices.logits())));
        let prior = networks.dynamics.forward(concat(states[time].clone(), actions[time].clone()));
        states.push(draw(prior, context)?);
    }
    let (states, actions) = (Tensor::cat(states, 0), Tensor::cat(actions, 0));
    let (rows, by_time) = (actions.dims()[0], [config.horizon as i64, -1]);
    let [before, after] = [0, rows / config.horizon]
        .map(|first| move |all: &Tensor<2>| all.clone().narrow(0, first, rows));

    let values = expected(networks.critic.forward(states.clone()));
    let rewards = expected(networks.reward.forward(concat(before(&states), actions.clone())));
    let continues =
        softmax(networks.goes_on.forward(after(&states)), 1).narrow(1, 1, 1).reshape(by_time);
    let (rewards, next_values) = (rewards.reshape(by_time), after(&values).reshape(by_time));
    let returns =
        soft_lambda_returns(rewards, next_values, continues.clone(), config.gamma, config.lambda)?;
    let returns = returns.reshape([rows, 1]);

    let mut weights = vec![continues.clone().narrow(0, 0, 1).ones_like()];
    for time in 1..config.horizon {
        weights.push(weights[time - 1].clone() * continues.clone().narrow(0, time - 1, 1));
    }
    let [low, high] = [0.05, 0.95].map(|share| quantile(returns.clone(), &[share], 0));
    let advantages = (returns.clone() - before(&values)) / (high - low).clamp_min(1.0);
    let weights = Tensor::cat(weights, 0).reshape([rows, 1]);
    Ok(Dream { states: before(&states), actions, returns, advantages, weights })
}

impl OffPolicy for Dreamer {
    type Batch = ReplayBatch;

    fn update(
        &mut self,
        config: &Config,
        batch: ReplayBatch,
        context: &Context,
    ) -> AgentResult<()> {
        let ReplayBatch { observations, actions, rewards, discounts, next_observations, .. } =
            batch;
        let first = draw(self.networks.posterior(observations.clone()), context)?;
        let dream = imagine(&self.networks, first, config, context)?;
        let actions = one_hot(actions.int().squeeze_dim::<1>(1), self.action_count);

        self.networks.minimize(|networks| {
            // The world model learns from the real steps.
            let moves = concat(draw(networks.posterior(observations), context)?, actions);
            let (prior, posterior) = (
                networks.dynamics.forward(moves.clone()),
                networks.posterior(next_observations.clone()),
            );
            let next = draw(posterior.clone(), context)?;
            let dynamics = divergence(stop_gradient(posterior.clone()), prior.clone())?
                .clamp_min(config.free_nats);
            let representation =
                divergence(posterior, stop_gradient(prior))?.clamp_min(config.free_nats);
            let goes_on = discounts.greater_elem(0.0).int().squeeze_dim(1);
            let model_loss = mse(networks.decoder.forward(next.clone()), symlog(next_observations))
                * config.decoder_coef
                + (two_hot_losses(networks.reward.forward(moves), rewards)
                    + dynamics * 0.5
                    + representation * 0.1)
                    .mean()
                - Categorical::new(networks.goes_on.forward(next))?.log_prob(goes_on).mean();

            // The critic and the actor learn from the imagined ones.
            let Dream { states, actions, returns, advantages, weights } = dream;
            let value_loss = (two_hot_losses(networks.critic.forward(states.clone()), returns)
                * weights.clone())
            .mean();
            let choices = Categorical::new(networks.actor.forward(states))?;
            let gains =
                choices.log_prob(actions.argmax(1).squeeze_dim(1)) * advantages.squeeze_dim(1);
            let actor_loss =
                -((gains + choices.entropy() * config.ent_coef) * weights.squeeze_dim(1)).mean();

            context.log("losses/model_loss", model_loss.clone());
            context.log("losses/value_loss", value_loss.clone());
            context.log("losses/entropy", choices.entropy());
            Ok(model_loss + value_loss + actor_loss)
        })?;
        Ok(())
    }
}
