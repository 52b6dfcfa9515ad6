//! Proximal policy optimisation (Schulman et al., 2017), with the semantics of Stable-Baselines3.

mod agent;
mod config;
mod learner;
mod loss;
mod presets;
mod state;
mod stats;
#[cfg(test)]
mod tests;

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use rand::Rng as _;
use rand::seq::SliceRandom;
use stoke_compile::{Status, Update};
use stoke_dist::{Reduction, World};
use stoke_envs::{Normalize, VecEnv};
use stoke_nn::backend::with_generator;
use stoke_rng::{Rng, derive_seed};
use stoke_rollout::{
    ActionChoice, Collector, CompiledPolicy, Policy, RolloutStorage, require_memory,
};
use stoke_spaces::Batch;

pub use config::PpoConfig;
use learner::{Learner, Step};
use loss::Objective;
pub use stats::PpoStats;

use crate::error::{require, require_finite};
use crate::{ActorCritic, Episodes, Result, memory, settings, status};

/// Observations this long are taken for images, whose encoder the actor and the critic usually share.
const IMAGE_LEN: usize = 1024;

/// A PPO agent. Your loop calls [`step`](Self::step) until [`is_finished`](Self::is_finished).
#[derive(Debug)]
pub struct Ppo<P = ActorCritic> {
    config: PpoConfig,
    device: Device,
    /// 1 unless the policy is recurrent.
    sequence_length: usize,
    learner: Learner<P>,
    update: Update<Step<P>>,
    acting: CompiledPolicy<P>,
    collector: Collector,
    storage: RolloutStorage,
    world: World,
    rng: Rng,
    /// Over all ranks.
    steps: u64,
    updates: u64,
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
        let observations = config.normalization().network_space(envs.observation_space())?;
        let policy = config.policy.init(&observations, envs.action_space(), device, &mut rng)?;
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
        envs: Box<dyn VecEnv>,
        device: &Device,
        rng: Rng,
    ) -> Result<Self> {
        Self::distributed(config, policy, envs, device, rng, World::single())
    }

    /// One rank of an agent that is spread over `world`. Each rank passes the same `config` and `rng`, and
    /// its share of `num_envs`. It then takes an equal share of each minibatch, whose advantages it
    /// normalises apart, and keeps its own statistics of observations and returns. The ranks start from
    /// rank 0's policy, and average their gradients before clipping.
    ///
    /// # Errors
    ///
    /// As [`Ppo::new`], or if the number of ranks does not divide `num_envs` and `batch_size`.
    fn distributed(
        config: PpoConfig,
        policy: P,
        mut envs: Box<dyn VecEnv>,
        device: &Device,
        mut rng: Rng,
        world: World,
    ) -> Result<Self> {
        config.check()?;
        let (ranks, num_envs) = (world.size(), config.num_envs);
        for (key, count) in [("num_envs", num_envs), ("batch_size", config.batch_size)] {
            require(count.is_multiple_of(ranks), key, "a multiple of the number of ranks", count)?;
        }
        settings::env_count(num_envs, ranks, &*envs)?;
        if !world.is_root() {
            rng = Rng::new(derive_seed(rng.next_u64(), world.rank() as u64));
        }
        let sequence_length = if policy.memory_size() > 0 { config.sequence_length } else { 1 };
        let divides = config.rollout_steps.is_multiple_of(sequence_length);
        require(divides, "sequence_length", "a divisor of rollout_steps", sequence_length)?;
        let (space, rows) = (envs.observation_space(), config.rollout_steps * envs.num_envs());
        let row: usize = Batch::zeros(space, 1)
            .leaves()
            .filter_map(|leaf| Some(leaf.as_bytes().ok()?.len()))
            .sum();
        let bytes = (rows as u64).saturating_mul((row + 4 * policy.memory_size()) as u64);
        require_memory(bytes, "a rollout", "`rollout_steps` or `num_envs`")?;
        memory::check_batch(rows.min(config.batch_size / ranks), space, &policy)?;
        if config.normalize_observations || config.normalize_returns {
            envs = Box::new(Normalize::new(envs, config.normalization())?);
        }
        let collector = Collector::new(envs, device, rng.next_u64())?;
        let mut storage = RolloutStorage::new(&collector);
        let is_image = collector.envs().observation_space().flat_size() >= IMAGE_LEN;
        // From a GPU, the values come back with the actions at no cost.
        if policy.memory_size() > 0 || is_image || stoke_backend::instruction_set(device).is_none()
        {
            storage = storage.with_values_from_acting();
        }
        let is_pure = policy.is_pure();
        Ok(Self {
            acting: CompiledPolicy::new().with_compiling(config.compile).assume_pure(is_pure),
            learner: Learner::new(&config, policy, device)?,
            update: Update::new(device, Learner::update as Step<P>)
                .with_compiling(config.compile)
                .assume_pure(is_pure),
            config,
            device: device.clone(),
            sequence_length,
            collector,
            storage,
            world,
            rng,
            steps: 0,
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
        if self.steps == 0 {
            self.world.broadcast_state(&mut self.learner.policy)?;
        }

        let episodes = self.collect()?;
        let (config, world, steps) = (&self.config, &self.world, self.steps);
        let (gamma, lambda) = (config.gamma, config.gae_lambda);
        let rollout =
            self.storage.finish(&self.acting.bind(&self.learner.policy), gamma, lambda)?;

        let lr = config.lr * config.lr_decay.factor(steps, config.steps);
        self.learner.optimizer.set_lr(lr)?;
        let clip_range = config.clip_range * config.clip_range_decay.factor(steps, config.steps);
        let objective = Objective {
            clip_range: Tensor::full([1], clip_range, &self.device.clone().without_autodiff()),
            clip_range_vf: config.clip_range_vf,
            vf_coef: config.vf_coef,
            ent_coef: config.ent_coef,
        };

        let length = self.sequence_length;
        let mut order = rollout.sequences(length);
        require(!order.is_empty(), "envs", "able to go on", format_args!("out of tasks"))?;
        let batch_size = (config.batch_size / world.size() / length).max(1);
        // Other ranks and the test of the divergence come between the two halves of an update.
        let is_whole = world.size() == 1 && config.target_kl.is_none();
        let (learner, mut epochs, mut has_diverged) = (&mut self.learner, Vec::new(), false);
        while epochs.len() < config.update_epochs && !has_diverged {
            order.shuffle(&mut self.rng);
            let mut count = 0;
            for batch in
                rollout.minibatches(&order, batch_size, length, config.normalize_advantage)?
            {
                let inputs = (batch?, objective.clone());
                count += 1;
                if is_whole {
                    with_generator(&mut self.rng, || self.update.run(learner, inputs))?;
                } else {
                    let (report, mut grads) =
                        with_generator(&mut self.rng, || learner.gradients(inputs))?;
                    if let Some(target) = config.target_kl {
                        let mut kl = [stats::divergence(report)];
                        world.all_reduce(&mut kl, Reduction::Mean)?;
                        has_diverged = kl[0] > 1.5 * target;
                    }
                    if has_diverged {
                        break;
                    }
                    world.average_gradients(&learner.policy, &mut grads)?;
                    learner.optimizer.step(&mut learner.policy, grads)?;
                }
                self.updates += 1;
            }
            epochs.push((learner.take_reports(), count));
        }

        let [policy_loss, value_loss, entropy, approx_kl, clip_fraction] = stats::means(epochs);
        let mut stats = PpoStats {
            episodes,
            lr,
            policy_loss,
            value_loss,
            entropy,
            approx_kl,
            clip_fraction,
            explained_variance: stoke_metrics::explained_variance(
                rollout.values(),
                rollout.returns(),
            )
            .unwrap_or(f64::NAN),
        };
        stats.average(world)?;
        // A gradient that is not finite spoils the weights and so every later loss: checking the last
        // update checks them all.
        let grad_norm = self.learner.optimizer.grad_norm().unwrap_or(0.0);
        let (policy, value) = (stats.policy_loss, stats.value_loss);
        require_finite(
            &[("policy loss", policy), ("value loss", value), ("gradient norm", grad_norm)],
            steps,
        )?;
        Ok(stats)
    }

    /// Fills the storage, and returns the episodes of all ranks.
    fn collect(&mut self) -> Result<Episodes> {
        let mut episodes = Episodes::default();
        let behaviour = self.acting.bind(&self.learner.policy);
        self.storage.clear();
        for _ in 0..self.config.rollout_steps {
            let choice = ActionChoice::Sample(&mut self.rng);
            if !self.collector.step(&behaviour, choice, &mut [&mut self.storage])?.is_empty() {
                episodes.add(&self.collector);
            }
        }
        let mut steps = [self.collector.steps()];
        self.world.all_reduce(&mut steps, Reduction::Sum)?;
        [self.steps] = steps;
        episodes.gather(&self.world, self.collector.envs().num_envs())
    }

    /// The environments of this rank.
    pub fn envs(&self) -> &dyn VecEnv {
        self.collector.envs()
    }

    /// Whether the configured steps are taken, or every env has run out of tasks.
    pub fn is_finished(&self) -> bool {
        // One rank of several cannot end alone. Its next step is an error.
        self.steps >= self.config.steps
            || self.world.size() == 1 && self.collector.active().is_empty()
    }

    /// The environment steps taken, over all envs.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The minibatch updates made.
    pub fn updates(&self) -> u64 {
        self.updates
    }

    /// Whether the last update was compiled, and if not, why.
    pub fn compile_status(&self) -> &Status {
        status::of_either(self.update.status(), self.learner.loss.status())
    }

    /// The policy, in training mode. Act with its `valid()` form.
    pub fn policy(&self) -> &P {
        &self.learner.policy
    }

    /// The policy, for loading weights into before training.
    pub fn policy_mut(&mut self) -> &mut P {
        &mut self.learner.policy
    }
}
