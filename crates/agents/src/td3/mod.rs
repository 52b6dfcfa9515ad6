//! TD3 (Fujimoto et al., 2018), Algorithm 1.

mod presets;

use burn::tensor::Tensor;
use stoke_learner::checks::{count, fraction, non_negative};
use stoke_learner::{
    AgentResult, Algorithm, Context, Hyperparameters, OffPolicy, OffPolicyAgent, OffPolicyConfig,
    State, TanhActor, Task,
};
use stoke_nn::Target;
use stoke_nn::ops::minimum;
use stoke_optim::Trained;
use stoke_rng::Rng;
use stoke_rollout::{ActionChoice, ReplayBatch};

use crate::shared::bellman_error;
use crate::{SacCritics, SacNetworksConfig};

/// A TD3 agent, for actions in a bounded Box.
pub type Td3 = OffPolicyAgent<Td3Algorithm>;

/// The settings of [`Td3`]. The defaults are those of the authors' code.
#[derive(Clone, Debug, PartialEq, Hyperparameters)]
#[non_exhaustive]
pub struct Td3Config {
    /// The driver's settings, to which this dereferences.
    #[setting(flatten, default = presets::driver_defaults())]
    pub driver: OffPolicyConfig,
    /// The deviation of the noise on the actions that are taken: the paper's sigma.
    #[setting(default = 0.1, check = non_negative)]
    pub exploration_noise: f64,
    /// The deviation of the noise that smooths the target's actions: the paper's sigma tilde.
    #[setting(default = 0.2, check = non_negative)]
    pub policy_noise: f64,
    /// The limit of that noise: the paper's c.
    #[setting(default = 0.5, check = non_negative)]
    pub noise_clip: f64,
    /// The critics' updates for each of the actor's: the paper's d.
    #[setting(default = 2, check = count)]
    pub policy_delay: u64,
    /// How far each of the actor's updates moves the targets.
    #[setting(default = 0.005, check = fraction)]
    pub tau: f64,
    /// The networks' settings.
    #[setting(nested)]
    pub policy: SacNetworksConfig,
}

/// TD3's state and update.
#[derive(Debug, State)]
pub struct Td3Algorithm {
    /// The policy.
    #[state(policy)]
    pub actor: Trained<TanhActor>,
    /// The two Q-functions.
    pub critics: Trained<SacCritics>,
    /// The actor's slow copy.
    pub actor_target: Target<TanhActor>,
    /// The critics' slow copies.
    pub critic_targets: Target<SacCritics>,
}

impl Algorithm for Td3Algorithm {
    const NAME: &'static str = "td3";
    const DESCRIPTION: &'static str = "Twin delayed DDPG, for continuous actions";
    type Config = Td3Config;

    fn preset(env: &str) -> Td3Config {
        Td3Config::preset(env)
    }

    fn new(config: &Td3Config, task: &mut Task) -> AgentResult<Self> {
        let (actor, critics) =
            (config.policy.tanh_actor(task)?, config.policy.critics(2, 1, task)?);
        Ok(Self {
            actor_target: Target::new(&actor),
            critic_targets: Target::new(&critics),
            actor: task.trained(actor)?,
            critics: task.trained(critics)?,
        })
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// The target y, with target policy smoothing and clipped double Q-learning.
pub(crate) fn smoothed_target(
    actor: &TanhActor,
    critics: &SacCritics,
    batch: &ReplayBatch,
    noise: Tensor<2>,
    noise_clip: f64,
) -> AgentResult<Tensor<2>> {
    let actions =
        actor.act(batch.next_observations.clone())? + noise.clamp(-noise_clip, noise_clip);
    let [q1, q2] = critics.twins(&batch.next_observations, actions.clamp(-1.0, 1.0))?;
    Ok(batch.rewards.clone() + batch.discounts.clone() * minimum(q1, q2))
}

impl OffPolicy for Td3Algorithm {
    type Batch = ReplayBatch;

    fn explore<'a>(&self, config: &Td3Config, _steps: u64, rng: &'a mut Rng) -> ActionChoice<'a> {
        ActionChoice::Perturbed(config.exploration_noise, rng)
    }

    fn update(
        &mut self,
        config: &Td3Config,
        batch: ReplayBatch,
        context: &Context,
    ) -> AgentResult<()> {
        let noise = context.normal_like(&batch.actions) * config.policy_noise;
        let y = smoothed_target(
            &self.actor_target,
            &self.critic_targets,
            &batch,
            noise,
            config.noise_clip,
        )?;
        let ReplayBatch { observations: states, actions, .. } = batch;
        let qf_loss = self
            .critics
            .minimize(|critics| Ok(bellman_error(critics.twins(&states, actions)?, y, context)))?;
        context.log("losses/qf_loss", qf_loss);

        // Delayed policy updates.
        if context.every(config.policy_delay) {
            let actor_loss = self.actor.minimize(|actor| {
                let [q1, _] = self.critics.twins(&states, actor.act(states.clone())?)?;
                Ok(-q1.mean())
            })?;
            context.log("losses/actor_loss", actor_loss);
            self.actor_target.soft_update(&self.actor, config.tau)?;
            self.critic_targets.soft_update(&self.critics, config.tau)?;
        }
        Ok(())
    }
}
