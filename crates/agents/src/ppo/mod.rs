//! Proximal policy optimisation (Schulman et al., 2017), with the semantics of Stable-Baselines3.

mod config;
mod loss;
mod presets;
mod state;
#[cfg(test)]
mod tests;

use burn::module::Module;
use burn::tensor::Device;
use rand::Rng as _;
use rand::seq::SliceRandom;
use stoke_backend::Grads;
use stoke_envs::{Normalize, NormalizeConfig, VecEnv};
use stoke_optim::{AdamW, AdamWConfig};
use stoke_rng::Rng;
use stoke_rollout::{ActionChoice, Collector, Policy, RolloutStorage};

pub use config::PpoConfig;
use loss::Loss;

use crate::error::{require, require_finite};
use crate::{ActorCritic, Episodes, Result};

/// A PPO agent. Your loop calls [`step`](Self::step) until [`is_finished`](Self::is_finished).
#[derive(Debug)]
pub struct Ppo<P = ActorCritic> {
    config: PpoConfig,
    device: Device,
    /// 1 unless the policy is recurrent.
    sequence_length: usize,
    policy: P,
    optimizer: AdamW,
    collector: Collector,
    storage: RolloutStorage,
    rng: Rng,
    updates: u64,
}

/// What one [`Ppo::step`] did. The losses are those of its last minibatch.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PpoStats {
    /// The episodes that ended.
    pub episodes: Episodes,
    /// The learning rate used.
    pub lr: f64,
    /// The clipped surrogate loss.
    pub policy_loss: f64,
    /// The mean squared error of the values.
    pub value_loss: f64,
    /// The mean entropy.
    pub entropy: f64,
    /// An estimate of the KL divergence from the policy that collected the rollout.
    pub approx_kl: f64,
    /// The share of probability ratios outside the clip range.
    pub clip_fraction: f64,
    /// How much of the returns' variance the values explained, before the update.
    pub explained_variance: f64,
}

impl PpoStats {
    /// The numbers, under the names that CleanRL logs them by.
    pub fn metrics(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
        [
            ("charts/learning_rate", self.lr),
            ("losses/policy_loss", self.policy_loss),
            ("losses/value_loss", self.value_loss),
            ("losses/entropy", self.entropy),
            ("losses/approx_kl", self.approx_kl),
            ("losses/clipfrac", self.clip_fraction),
            ("losses/explained_variance", self.explained_variance),
        ]
        .into_iter()
    }
}

impl Ppo {
    /// An agent with the default policy for the spaces of `envs`. `rng` decides all that is random.
    ///
    /// # Errors
    ///
    /// If a setting is impossible, `envs` are not `config.num_envs` many, or they fail to reset.
    pub fn new(
        config: PpoConfig,
        envs: Box<dyn VecEnv>,
        device: &Device,
        mut rng: Rng,
    ) -> Result<Self> {
        let policy =
            config.policy.init(envs.observation_space(), envs.action_space(), device, &mut rng)?;
        Self::with_policy(config, policy, envs, device, rng)
    }
}

impl<P: Policy + Module> Ppo<P> {
    /// An agent that trains your own `policy`, which lives on `device`.
    ///
    /// # Errors
    ///
    /// As [`Ppo::new`].
    pub fn with_policy(
        config: PpoConfig,
        policy: P,
        mut envs: Box<dyn VecEnv>,
        device: &Device,
        mut rng: Rng,
    ) -> Result<Self> {
        config.check()?;
        require(
            config.num_envs == envs.num_envs(),
            "num_envs",
            "the number of envs given",
            config.num_envs,
        )?;
        let sequence_length = if policy.memory_size() > 0 { config.sequence_length } else { 1 };
        let divides = config.rollout_steps.is_multiple_of(sequence_length);
        require(divides, "sequence_length", "a divisor of rollout_steps", sequence_length)?;
        let policy = policy.train();
        let optimizer = AdamWConfig::new(config.lr)
            .with_eps(1e-5)
            .with_weight_decay(0.0)
            .with_max_grad_norm(config.max_grad_norm)
            .init(&policy)?;
        if config.normalize_observations || config.normalize_returns {
            let mut normalize = NormalizeConfig::default();
            (normalize.observations, normalize.returns, normalize.gamma) =
                (config.normalize_observations, config.normalize_returns, config.gamma);
            envs = Box::new(Normalize::new(envs, normalize)?);
        }
        let collector = Collector::new(envs, device, rng.next_u64())?;
        let storage = RolloutStorage::new(&collector);
        Ok(Self {
            config,
            device: device.clone(),
            sequence_length,
            policy,
            optimizer,
            collector,
            storage,
            rng,
            updates: 0,
        })
    }

    /// Collects one rollout, and trains on it.
    ///
    /// # Errors
    ///
    /// If an environment fails, the policy does not fit it, or a loss or a gradient is not finite.
    pub fn step(&mut self) -> Result<PpoStats> {
        // The device's own generator cannot be saved, so it follows the one that can.
        self.device.seed(self.rng.next_u64());

        let behaviour = self.policy.valid();
        let episodes = self.collect(&behaviour)?;
        let config = &self.config;
        let rollout = self.storage.finish(&behaviour, config.gamma, config.gae_lambda)?;
        // It shares the parameters, which could then not be stepped in place.
        drop(behaviour);

        let steps = self.collector.steps();
        let lr = config.lr * config.lr_decay.factor(steps, config.steps);
        let clip = config.clip_range * config.clip_range_decay.factor(steps, config.steps);
        self.optimizer.set_lr(lr)?;

        let mut order = rollout.sequences(self.sequence_length);
        require(!order.is_empty(), "envs", "able to go on", format_args!("out of tasks"))?;
        let batch_size = (config.batch_size / self.sequence_length).max(1);
        let batches = order.len().div_ceil(batch_size);
        let mut index = 0;
        let last = loop {
            if index % batches == 0 {
                order.shuffle(&mut self.rng);
            }
            let first = index % batches * batch_size;
            let rows = &order[first..order.len().min(first.saturating_add(batch_size))];
            index += 1;
            let is_last = index / batches == config.update_epochs;

            let batch = rollout.sequence_minibatch(
                rows,
                self.sequence_length,
                config.normalize_advantage,
            )?;
            let loss = Loss::new(
                &self.policy,
                batch,
                config,
                clip,
                is_last || config.target_kl.is_some(),
            )?;
            if config.target_kl.is_some_and(|target| loss.approx_kl() > 1.5 * target) {
                break loss;
            }
            let grads = Grads::of(&self.policy, &loss.total.backward());
            self.optimizer.step(&mut self.policy, grads)?;
            self.updates += 1;
            if is_last {
                break loss;
            }
        };

        let stats = PpoStats {
            episodes,
            lr,
            policy_loss: last.policy(),
            value_loss: last.value(),
            entropy: last.entropy(),
            approx_kl: last.approx_kl(),
            clip_fraction: last.clip_fraction(clip),
            explained_variance: stoke_metrics::explained_variance(
                rollout.values(),
                rollout.returns(),
            )
            .unwrap_or(f64::NAN),
        };
        // A gradient that is not finite spoils the weights and so every later loss: checking the last
        // update checks them all.
        let grad_norm = self.optimizer.grad_norm().unwrap_or(0.0);
        let (policy, value) = (stats.policy_loss, stats.value_loss);
        require_finite(
            &[("policy loss", policy), ("value loss", value), ("gradient norm", grad_norm)],
            steps,
        )?;
        Ok(stats)
    }

    /// Fills the storage.
    fn collect(&mut self, behaviour: &P) -> Result<Episodes> {
        let mut episodes = Episodes::default();
        self.storage.clear();
        for _ in 0..self.config.rollout_steps {
            let choice = ActionChoice::Sample(&mut self.rng);
            if !self.collector.step(behaviour, choice, &mut [&mut self.storage])?.is_empty() {
                episodes.add(&self.collector);
            }
        }
        Ok(episodes)
    }

    /// The environments.
    pub fn envs(&self) -> &dyn VecEnv {
        self.collector.envs()
    }

    /// Whether the configured steps are taken, or every env has run out of tasks.
    pub fn is_finished(&self) -> bool {
        self.steps() >= self.config.steps || self.collector.active().is_empty()
    }

    /// The environment steps taken, over all envs.
    pub fn steps(&self) -> u64 {
        self.collector.steps()
    }

    /// The minibatch updates made.
    pub fn updates(&self) -> u64 {
        self.updates
    }

    /// The policy, in training mode. Act with its `valid()` form.
    pub fn policy(&self) -> &P {
        &self.policy
    }

    /// The policy, for loading weights into before training.
    pub fn policy_mut(&mut self) -> &mut P {
        &mut self.policy
    }
}
