//! DDPG (Lillicrap et al., 2016), as the tutorial writes it.

use stoke::prelude::*;

// 1. The settings. Each field is a key for `--set`, config files and sweeps.
#[derive(Clone, Hyperparameters)]
pub(crate) struct Config {
    /// The driver's keys, such as `steps`, `lr`, `batch_size` and `gamma`.
    #[setting(flatten)]
    driver: OffPolicyConfig,
    #[setting(default = vec![64, 64], check = widths)]
    hidden: Vec<usize>,
    #[setting(default = 0.1, check = non_negative)]
    exploration_noise: f64,
    #[setting(default = 0.005, check = fraction)]
    tau: f64,
}

// 2. The state. Each field is saved, restored and shared between ranks.
#[derive(State)]
pub(crate) struct Ddpg {
    #[state(policy)]
    actor: Trained<TanhActor>,
    critic: Trained<Mlp>,
    actor_target: Target<TanhActor>,
    critic_target: Target<Mlp>,
}

impl Algorithm for Ddpg {
    const NAME: &str = "ddpg";
    type Config = Config;

    fn new(config: &Config, task: &mut Task) -> AgentResult<Self> {
        let actor = TanhActor::new(&config.hidden, task)?;
        let inputs = task.observations.flat_size() + task.action_width()?;
        let critic = MlpConfig::new(inputs, 1)
            .with_hidden(config.hidden.clone())
            .init(task.device, task.rng)?;
        Ok(Self {
            actor_target: Target::new(&actor),
            critic_target: Target::new(&critic),
            actor: task.trained(actor)?,
            critic: task.trained(critic)?,
        })
    }
}

// 3. The update.
impl OffPolicy for Ddpg {
    type Batch = ReplayBatch;

    fn explore<'a>(&self, config: &Config, _steps: u64, rng: &'a mut Rng) -> ActionChoice<'a> {
        ActionChoice::Perturbed(config.exploration_noise, rng)
    }

    fn update(
        &mut self,
        config: &Config,
        batch: ReplayBatch,
        context: &Context,
    ) -> AgentResult<()> {
        let ReplayBatch { observations, actions, rewards, discounts, next_observations, .. } =
            batch;

        let next_actions = self.actor_target.act(next_observations.clone())?;
        let y = rewards
            + discounts * self.critic_target.forward(concat(next_observations, next_actions));
        let critic_loss = self
            .critic
            .minimize(|critic| Ok(mse(critic.forward(concat(observations.clone(), actions)), y)))?;
        context.log("losses/qf_loss", critic_loss);

        self.actor.minimize(|actor| {
            let actions = actor.act(observations.clone())?;
            Ok(-self.critic.forward(concat(observations, actions)).mean())
        })?;
        self.actor_target.soft_update(&self.actor, config.tau)?;
        self.critic_target.soft_update(&self.critic, config.tau)?;
        Ok(())
    }
}
