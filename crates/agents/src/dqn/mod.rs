//! Deep Q-learning (Mnih et al., 2015), with the semantics of Stable-Baselines3.

mod agent;
mod config;
mod learner;
mod loss;
mod network;
mod presets;
mod state;
#[cfg(test)]
mod tests;

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use stoke_compile::{Status, Update};
use stoke_envs::VecEnv;
use stoke_rng::Rng;
use stoke_rollout::{ActionChoice, CompiledPolicy, Interval};
use stoke_spaces::Space;

pub use config::DqnConfig;
use learner::{Learner, Step};
pub use network::{Greedy, QFunction, QNetwork, QNetworkConfig};

use crate::error::{require, require_finite};
use crate::experience::{Experience, experience_config};
use crate::{Episodes, Result, memory, settings, status};

/// A DQN agent, for Discrete actions. Your loop calls [`step`](Self::step) until
/// [`is_finished`](Self::is_finished).
///
/// It keeps to an env's action mask when it acts, and in its targets.
#[derive(Debug)]
pub struct Dqn<Q = QNetwork> {
    config: DqnConfig,
    actions: usize,
    learner: Learner<Q>,
    update: Update<Step<Q>>,
    acting: CompiledPolicy<Greedy<Q>>,
    experience: Experience,
    /// The loss and the value of the last update, until they are read.
    unread: Option<[Tensor<1>; 2]>,
}

/// What one [`Dqn::step`] did. The loss and the value are those of its last update, and unset during the
/// warm-up.
#[derive(Clone, Debug, Default, PartialEq)]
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
        [("charts/learning_rate", self.lr), ("charts/epsilon", self.epsilon)]
            .into_iter()
            .chain(self.losses())
    }

    fn losses(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
        [("losses/td_loss", self.loss), ("losses/q_values", self.value)]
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
        let network = config.policy.init(
            &config.network_space(envs.observation_space())?,
            envs.action_space(),
            device,
            &mut rng,
        )?;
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
        settings::env_count(config.num_envs, 1, &*envs)?;
        memory::check_batch(config.batch_size, envs.observation_space(), &network)?;
        let is_pure = network.is_pure();
        let (actions, learner) =
            (action_count(envs.action_space())?, Learner::new(&config, network)?);
        let mut experience =
            Experience::new(experience_config!(config), config.steps, envs, device, rng)?;
        if config.prioritized_replay {
            experience = experience.with_priorities(config.priority_alpha)?;
        }
        let update = Update::new(device, Learner::update as Step<Q>)
            .with_compiling(config.compile)
            .assume_pure(is_pure);
        let acting = CompiledPolicy::new().with_compiling(config.compile).assume_pure(is_pure);
        Ok(Self { config, actions, learner, update, acting, experience, unread: None })
    }

    /// Acts for `train_every` steps, updates the target if that has fallen due, and then makes a round
    /// of updates.
    ///
    /// # Errors
    ///
    /// If an environment fails, the network does not fit it, or the loss or a gradient is not finite.
    pub fn step(&mut self) -> Result<DqnStats> {
        let stats = self.act_and_learn()?;
        self.with_losses(stats)
    }

    /// [`step`](Self::step), which leaves the losses on the device.
    fn act_and_learn(&mut self) -> Result<DqnStats> {
        let Self { config, actions, learner, update, acting, experience, unread } = self;
        let before = experience.collector().steps();
        let (episodes, updates) = experience
            .collect(&acting.bind(&learner.policy), |steps, rng| {
                ActionChoice::EpsilonGreedy(config.epsilon(steps), rng)
            })?;
        let steps = experience.collector().steps();

        let due = Interval::new(config.target_update_every)
            .map_or(0, |every| every.times_due(before..steps));
        if due > 0 {
            // The network stood still meanwhile, so several updates are one larger one.
            learner
                .target
                .soft_update(&learner.policy.0, 1.0 - (1.0 - config.tau).powf(due as f64))?;
        }

        let lr = config.lr * config.lr_decay.factor(steps, config.steps);
        learner.optimizer.set_lr(lr)?;
        let mut learn = |batch, weights| -> Result<_> {
            let (loss, value, errors) =
                update.run(learner, (batch, weights, *actions, config.double))?;
            *unread = Some([loss, value]);
            Ok(errors)
        };
        if config.prioritized_replay {
            for _ in 0..updates {
                let (batch, drawn) = experience.sample_by_priority(config.beta(steps))?;
                let errors: Vec<f32> =
                    learn(batch, Some(drawn.weights))?.into_data().iter().collect();
                require_finite(&[("loss", errors.iter().map(|&it| f64::from(it)).sum())], steps)?;
                experience.buffer_and_rng_mut().0.set_priorities(&drawn.indices, &errors)?;
            }
        } else {
            experience.round(updates, |batch, []| learn(batch, None).map(drop))?;
        }
        Ok(DqnStats { episodes, lr, epsilon: config.epsilon(steps), loss: None, value: None })
    }

    /// Adds the loss and the value that have not been read.
    fn with_losses(&mut self, stats: DqnStats) -> Result<DqnStats> {
        let Some([loss, value]) = self.unread.take().map(status::read) else { return Ok(stats) };
        let grad_norm = self.learner.optimizer.grad_norm().unwrap_or(0.0);
        require_finite(&[("loss", loss), ("gradient norm", grad_norm)], self.steps())?;
        Ok(DqnStats { loss: Some(loss), value: Some(value), ..stats })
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
        status::of_either(self.update.status(), self.learner.loss.status())
    }

    /// The network, in training mode. Act with `Greedy(network.valid())`.
    pub fn network(&self) -> &Q {
        &self.learner.policy.0
    }
}

fn action_count(space: &Space) -> Result<usize> {
    let is_discrete = matches!(space, Space::Discrete(_));
    require(is_discrete, "action space", "Discrete for DQN", format_args!("{space}"))?;
    Ok(space.flat_size())
}
