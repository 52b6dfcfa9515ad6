//! CrossQ (Bhatt et al., 2024): SAC with batch renormalisation in the place of target networks.

pub(crate) mod networks;
mod presets;

use burn::module::Param;
use burn::tensor::Tensor;
use stoke_learner::checks::{count, finite, fraction, positive};
use stoke_learner::{
    AgentResult, Algorithm, Context, Hyperparameters, OffPolicy, OffPolicyAgent, OffPolicyConfig,
    State, Task,
};
use stoke_nn::ops::{minimum, stop_gradient};
use stoke_optim::Trained;
use stoke_rollout::ReplayBatch;

use crate::sac::networks::sample;
use crate::shared::{bellman_error, log_alpha, temperature_loss};
use crate::{CrossQActor, CrossQCritics, CrossQNetworksConfig};

/// A CrossQ agent, for actions in a bounded Box.
pub type CrossQ = OffPolicyAgent<CrossQAlgorithm>;

/// The settings of [`CrossQ`]. The defaults are sb3-contrib's.
#[derive(Clone, Debug, PartialEq, Hyperparameters)]
#[non_exhaustive]
pub struct CrossQConfig {
    /// The driver's settings, to which this dereferences.
    #[setting(flatten, default = presets::driver_defaults())]
    pub driver: OffPolicyConfig,
    /// The critics' updates for each of the actor's.
    #[setting(default = 3, check = count)]
    pub policy_delay: u64,
    /// Adam's first beta, for the actor and the critics.
    #[setting(default = 0.5, check = fraction)]
    pub beta1: f64,
    /// The weight of the entropy at the start.
    #[setting(default = 1.0, check = positive)]
    pub ent_coef: f64,
    /// The entropy to aim for. If unset, it is minus the number of elements in an action.
    #[setting(check = finite)]
    pub target_entropy: Option<f64>,
    /// The networks' settings.
    #[setting(nested)]
    pub policy: CrossQNetworksConfig,
}

/// CrossQ's state and update.
#[derive(Debug, State)]
pub struct CrossQAlgorithm {
    /// The policy.
    #[state(policy)]
    pub actor: Trained<CrossQActor>,
    /// The two soft Q-functions.
    pub critics: Trained<CrossQCritics>,
    /// The log of the entropy's weight, `[1]`.
    #[state(fresh)]
    pub log_alpha: Trained<Param<Tensor<1>>>,
}

impl Algorithm for CrossQAlgorithm {
    const NAME: &'static str = "crossq";
    const DESCRIPTION: &'static str = "SAC with batch renormalisation and no target network";
    type Config = CrossQConfig;

    fn preset(env: &str) -> CrossQConfig {
        CrossQConfig::preset(env)
    }

    fn new(config: &CrossQConfig, task: &mut Task) -> AgentResult<Self> {
        let (actor, critics) = config.policy.build(task)?;
        let adam = task.adam.clone().with_betas(config.beta1, 0.999);
        Ok(Self {
            actor: Trained::new(actor, &adam)?,
            critics: Trained::new(critics, &adam)?,
            log_alpha: log_alpha(config.ent_coef, task)?,
        })
    }

    fn is_pure(&self) -> bool {
        true
    }
}

impl OffPolicy for CrossQAlgorithm {
    type Batch = ReplayBatch;

    fn update(
        &mut self,
        config: &CrossQConfig,
        batch: ReplayBatch,
        context: &Context,
    ) -> AgentResult<()> {
        let ReplayBatch {
            observations: states,
            actions,
            rewards,
            discounts,
            next_observations,
            ..
        } = batch;
        let (alpha, [rows, width]) = (self.log_alpha.val().exp(), actions.dims());

        // Both halves pass through the critics as one batch, so that the norms see their mixture.
        let (next_actions, next_log_probs) = sample(&*self.actor, &next_observations, context)?;
        let all_states = Tensor::cat(vec![states.clone(), next_observations], 0);
        let all_actions = Tensor::cat(vec![actions, next_actions], 0);
        let qf_loss = self.critics.minimize(|critics| {
            let all_q = critics.forward(all_states, all_actions)?;
            let [next_q1, next_q2] = all_q.clone().map(|q| stop_gradient(q.narrow(0, rows, rows)));
            let next_value =
                minimum(next_q1, next_q2) - (next_log_probs * alpha.clone()).unsqueeze_dim(1);
            let q = all_q.map(|q| q.narrow(0, 0, rows));
            Ok(bellman_error(q, rewards + discounts * next_value, context) * 0.5)
        })?;
        context.log("losses/qf_loss", qf_loss);
        context.log("losses/alpha", alpha.clone());

        if context.every(config.policy_delay) {
            let (actor_loss, log_prob) = self.actor.minimize(|actor| {
                let (new_actions, log_probs) = sample(actor, &states, context)?;
                let (log_prob, [q1, q2]) =
                    (log_probs.mean(), self.critics.forward(states, new_actions)?);
                Ok((alpha * log_prob.clone() - minimum(q1, q2).mean(), log_prob))
            })?;
            self.log_alpha
                .minimize(|it| Ok(temperature_loss(it, &log_prob, config.target_entropy, width)))?;
            context.log("losses/actor_loss", actor_loss);
            context.log("losses/entropy", -log_prob);
        }
        Ok(())
    }
}
