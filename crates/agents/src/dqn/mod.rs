//! Deep Q-learning (Mnih et al., 2015), with the semantics of Stable-Baselines3.

mod agent;
mod config;
mod loss;
mod network;
mod state;
#[cfg(test)]
mod tests;

use burn::module::Module;
use burn::tensor::Device;
use stoke_compile::{Compiled, Status};
use stoke_envs::VecEnv;
use stoke_nn::Target;
use stoke_optim::{AdamW, AdamWConfig};
use stoke_rng::Rng;
use stoke_rollout::{ActionChoice, CompiledPolicy, Interval};
use stoke_spaces::Space;

pub use config::DqnConfig;
use loss::Loss;
pub use network::{Greedy, QFunction, QNetwork, QNetworkConfig};

use crate::error::{require, require_finite};
use crate::experience::{Experience, experience_config};
use crate::{Episodes, Result, memory, settings};

/// A DQN agent, for Discrete actions. Your loop calls [`step`](Self::step) until
/// [`is_finished`](Self::is_finished).
///
/// It keeps to an env's action mask when it acts, and in its targets.
#[derive(Debug)]
pub struct Dqn<Q = QNetwork> {
    config: DqnConfig,
    actions: usize,
    policy: Greedy<Q>,
    target: Target<Q>,
    acting: CompiledPolicy<Greedy<Q>>,
    loss: Compiled<Loss<Q>>,
    optimizer: AdamW,
    experience: Experience,
}

/// What one [`Dqn::step`] did. The loss and the value are those of its last update, and unset during the
/// warm-up.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DqnStats {
    /// The episodes that ended.
    pub episodes: Episodes,
    /// The learning rate used.
    pub lr: f64,
    /// The probability of a random action, by its schedule.
    pub epsilon: f64,
    /// The Huber loss of the values.
    pub loss: Option<f64>,
    /// The mean value of the batch's actions.
    pub value: Option<f64>,
}

impl DqnStats {
    /// The numbers, under the names that CleanRL logs them by.
    pub fn metrics(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
        [
            ("charts/learning_rate", Some(self.lr)),
            ("charts/epsilon", Some(self.epsilon)),
            ("losses/td_loss", self.loss),
            ("losses/q_values", self.value),
        ]
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
    }
}

impl Dqn {
    /// An agent with the default network for the spaces of `envs`. `rng` decides all that is random.
    ///
    /// # Errors
    ///
    /// If a setting is impossible, the actions are not Discrete, `envs` are not `config.num_envs` many,
    /// or they fail to reset.
    pub fn new(
        config: DqnConfig,
        envs: Box<dyn VecEnv>,
        device: &Device,
        mut rng: Rng,
    ) -> Result<Self> {
        let network =
            config.policy.init(envs.observation_space(), envs.action_space(), device, &mut rng)?;
        Self::with_network(config, network, envs, device, rng)
    }
}

impl<Q: QFunction + Module> Dqn<Q> {
    /// An agent that trains your own `network`, which lives on `device`.
    ///
    /// # Errors
    ///
    /// As [`Dqn::new`].
    pub fn with_network(
        config: DqnConfig,
        network: Q,
        envs: Box<dyn VecEnv>,
        device: &Device,
        rng: Rng,
    ) -> Result<Self> {
        config.check()?;
        settings::env_count(config.num_envs, envs.num_envs())?;
        memory::check_batch(config.batch_size, envs.observation_space(), &network)?;
        let (network, actions) = (network.train(), action_count(envs.action_space())?);
        let optimizer = AdamWConfig::new(config.lr)
            .with_weight_decay(config.weight_decay)
            .with_max_grad_norm(config.max_grad_norm)
            .init(&network)?;
        let mut experience =
            Experience::new(experience_config!(config), config.steps, envs, device, rng)?;
        if config.prioritized_replay {
            experience = experience.with_priorities(config.priority_alpha)?;
        }
        let (target, acting) = (Target::new(&network), CompiledPolicy::new(config.compile));
        let loss = Compiled::new(loss::loss as Loss<Q>).with_compiling(config.compile);
        Ok(Self {
            config,
            actions,
            policy: Greedy(network),
            target,
            acting,
            loss,
            optimizer,
            experience,
        })
    }

    /// Acts for `train_every` steps, updates the target if that has fallen due, and then makes a round
    /// of updates.
    ///
    /// # Errors
    ///
    /// If an environment fails, the network does not fit it, or the loss or a gradient is not finite.
    pub fn step(&mut self) -> Result<DqnStats> {
        let (config, before) = (&self.config, self.steps());
        if before == 0 {
            self.target.hard_update(&self.policy.0)?;
        }
        let (episodes, updates) =
            self.experience.collect(&self.acting.bind(&self.policy), |steps, rng| {
                ActionChoice::EpsilonGreedy(config.epsilon(steps), rng)
            })?;
        let steps = self.steps();

        let due = Interval::new(config.target_update_every)
            .map_or(0, |every| every.times_due(before..steps));
        if due > 0 {
            // The network stood still meanwhile, so several updates are one larger one.
            self.target.soft_update(&self.policy.0, 1.0 - (1.0 - config.tau).powf(due as f64))?;
        }

        let lr = config.lr * config.lr_decay.factor(steps, config.steps);
        let mut stats =
            DqnStats { episodes, lr, epsilon: config.epsilon(steps), loss: None, value: None };
        self.optimizer.set_lr(lr)?;
        for left in (0..updates).rev() {
            let (batch, drawn) = match config.prioritized_replay {
                true => self
                    .experience
                    .sample_by_priority(config.beta(steps))
                    .map(|(batch, drawn)| (batch, Some(drawn)))?,
                false => (self.experience.sample()?, None),
            };
            let weights = drawn.as_ref().map(|drawn| drawn.weights.clone());
            let (modules, inputs) =
                ((&mut self.policy.0, &self.target), (batch, weights, self.actions, config.double));
            let ((loss, value, errors), grads) = self.loss.try_loss(modules, inputs)?;
            self.optimizer.step(&mut self.policy.0, grads)?;
            if let Some(drawn) = drawn {
                let errors: Vec<f32> = errors.into_data().iter().collect();
                require_finite(&[("loss", errors.iter().map(|&it| f64::from(it)).sum())], steps)?;
                self.experience.buffer().0.set_priorities(&drawn.indices, &errors)?;
            }
            if left == 0 {
                let (loss, grad_norm) = (loss.into_scalar(), self.optimizer.grad_norm());
                require_finite(
                    &[("loss", loss), ("gradient norm", grad_norm.unwrap_or(0.0))],
                    steps,
                )?;
                stats.loss = Some(loss);
                stats.value = Some(value.into_scalar());
            }
        }
        Ok(stats)
    }

    /// The environments.
    pub fn envs(&self) -> &dyn VecEnv {
        self.experience.collector().envs()
    }

    /// Whether the configured steps are taken, or every env has run out of tasks.
    pub fn is_finished(&self) -> bool {
        self.experience.is_finished()
    }

    /// The environment steps taken, over all envs.
    pub fn steps(&self) -> u64 {
        self.experience.collector().steps()
    }

    /// The updates made.
    pub fn updates(&self) -> u64 {
        self.experience.updates()
    }

    /// Whether the last update was compiled, and if not, why.
    pub fn compile_status(&self) -> &Status {
        self.loss.status()
    }

    /// The network, in training mode. Act with `Greedy(network.valid())`.
    pub fn network(&self) -> &Q {
        &self.policy.0
    }

    /// The network, for loading weights into before the first step, which copies them to the target.
    pub fn network_mut(&mut self) -> &mut Q {
        &mut self.policy.0
    }
}

fn action_count(space: &Space) -> Result<usize> {
    let is_discrete = matches!(space, Space::Discrete(_));
    require(is_discrete, "action space", "Discrete for DQN", format_args!("{space}"))?;
    Ok(space.flat_size())
}
