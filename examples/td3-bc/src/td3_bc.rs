//! TD3+BC (Fujimoto and Gu, 2021): TD3, whose actor also stays near the actions of the data.

use stoke::prelude::*;

#[derive(Clone, Hyperparameters)]
pub(crate) struct Config {
    #[setting(flatten)]
    driver: OfflineConfig,
    /// The widths of the hidden layers.
    #[setting(default = vec![256, 256], check = widths)]
    hidden: Vec<usize>,
    /// The weight of the value against the cloning: the paper's alpha.
    #[setting(default = 2.5, check = non_negative)]
    alpha: f64,
    /// The deviation of the noise that smooths the target's actions: the paper's sigma tilde.
    #[setting(default = 0.2, check = non_negative)]
    policy_noise: f64,
    /// The limit of that noise: the paper's c.
    #[setting(default = 0.5, check = non_negative)]
    noise_clip: f64,
    /// The critics' updates for each of the actor's: the paper's d.
    #[setting(default = 2, check = count)]
    policy_delay: u64,
    /// How far each of the actor's updates moves the targets.
    #[setting(default = 0.005, check = fraction)]
    tau: f64,
}

#[derive(State)]
pub(crate) struct Td3Bc {
    #[state(policy)]
    actor: Trained<TanhActor>,
    critics: Trained<[Mlp; 2]>,
    actor_target: Target<TanhActor>,
    critic_targets: Target<[Mlp; 2]>,
}

impl Algorithm for Td3Bc {
    const NAME: &str = "td3-bc";
    const DESCRIPTION: &str = "TD3 with behaviour cloning, from a data set";
    type Config = Config;

    fn preset(env: &str) -> Config {
        let mut config = Config::default();
        if env == "Pendulum-v1" {
            (config.steps, config.lr, config.hidden) = (30_000, 1e-3, vec![64, 64]);
        }
        config.normalize_observations = true;
        config
    }

    fn new(config: &Config, task: &mut Task) -> AgentResult<Self> {
        let actor = TanhActor::new(&config.hidden, task)?;
        let inputs = task.observations.flat_size() + task.action_width()?;
        let critic = MlpConfig::new(inputs, 1).with_hidden(config.hidden.clone());
        let critics = [critic.init(task.device, task.rng)?, critic.init(task.device, task.rng)?];
        Ok(Self {
            actor_target: Target::new(&actor),
            critic_targets: Target::new(&critics),
            actor: task.trained(actor)?,
            critics: task.trained(critics)?,
        })
    }
}

/// Q(s, a).
fn q(critic: &Mlp, states: &Tensor<2>, actions: &Tensor<2>) -> Tensor<2> {
    critic.forward(concat(states.clone(), actions.clone()))
}

impl Offline for Td3Bc {
    type Batch = ReplayBatch;

    fn update(
        &mut self,
        config: &Config,
        batch: ReplayBatch,
        context: &Context,
    ) -> AgentResult<()> {
        let ReplayBatch {
            observations: states,
            actions,
            rewards,
            discounts,
            next_observations: next_states,
            ..
        } = batch;

        // Target policy smoothing, and clipped double Q-learning.
        let noise = context.normal_like(&actions) * config.policy_noise;
        let noise = noise.clamp(-config.noise_clip, config.noise_clip);
        let next_actions = (self.actor_target.act(next_states.clone())? + noise).clamp(-1.0, 1.0);
        let [q1, q2] =
            self.critic_targets.each_ref().map(|critic| q(critic, &next_states, &next_actions));
        let y = rewards + discounts * minimum(q1, q2);

        let critic_loss = self.critics.minimize(|critics| {
            let [q1, q2] = critics.each_ref().map(|critic| q(critic, &states, &actions));
            Ok(mse(q1, y.clone()) + mse(q2, y))
        })?;
        context.log("losses/qf_loss", critic_loss);

        // Delayed policy updates.
        if context.every(config.policy_delay) {
            let actor_loss = self.actor.minimize(|actor| {
                let chosen = actor.act(states.clone())?;
                let values = q(&self.critics[0], &states, &chosen);
                let lambda = config.alpha / stop_gradient(values.clone().abs().mean());
                Ok(mse(chosen, actions) - lambda * values.mean())
            })?;
            context.log("losses/actor_loss", actor_loss);
            self.actor_target.soft_update(&self.actor, config.tau)?;
            self.critic_targets.soft_update(&self.critics, config.tau)?;
        }
        Ok(())
    }
}
