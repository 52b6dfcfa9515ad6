//! The on-policy driver: a rollout, its advantages, and epochs of minibatches.

use std::ops::Deref;

use burn::tensor::Device;
use rand::Rng as _;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use stoke_ckpt::{Checkpoint, Writer};
use stoke_dist::{Reduction, World};
use stoke_envs::{Normalize, NormalizeConfig};
use stoke_rng::{Rng, derive_seed};
use stoke_rollout::{
    ActionChoice, Collector, CollectorState, Minibatch, Policy, RolloutStorage, Selection,
};
use stoke_spaces::Batch;

use super::config::{env_count, normalization, require_share_of_envs, share};
use super::learner::{Function, Learner};
use super::{Driven, Driver, DriverConfig, Stats, schedule};
use crate::checks::{count, fraction, positive, require};
use crate::context::{Inputs, Moment};
use crate::{
    AgentResult, Algorithm, Context, Episodes, Error, Hyperparameters, Result, Start, memory,
};

/// Observations this long are taken for images, whose encoder the actor and the critic usually share.
const IMAGE_LEN: usize = 1024;

/// An algorithm that learns from its latest rollout. Its policy gives a value too, for the advantages.
pub trait OnPolicy: Algorithm<Config: Deref<Target = OnPolicyConfig>> {
    /// How actions are taken from the policy in the rollout that begins after so many `steps`. The default draws them. A
    /// minibatch's `log_probs` are the policy's own in any case.
    fn explore<'a>(
        &self,
        _config: &Self::Config,
        _steps: u64,
        rng: &'a mut Rng,
    ) -> ActionChoice<'a> {
        ActionChoice::Sample(rng)
    }

    /// Learns from one minibatch. All of it is [recorded](stoke_compile::Update).
    ///
    /// # Errors
    ///
    /// Any error ends the run.
    fn update(
        &mut self,
        config: &Self::Config,
        batch: Minibatch,
        context: &Context,
    ) -> AgentResult<()>;
}

/// An [`OnPolicy`] algorithm with its envs.
///
/// On several ranks, each takes an equal share of the envs and of each minibatch, whose advantages it normalises apart. It keeps its
/// own statistics of observations and returns.
pub type OnPolicyAgent<A, S = Stats> = Driven<A, Rollouts, S>;

/// The settings of an [`OnPolicyAgent`]. The defaults are those of Stable-Baselines3's PPO.
pub type OnPolicyConfig = DriverConfig<RolloutConfig>;

/// The settings that only an [`OnPolicyAgent`] has.
#[derive(Clone, Debug, PartialEq, Hyperparameters)]
#[setting(check = Self::check_size)]
#[non_exhaustive]
pub struct RolloutConfig {
    /// The envs that run side by side: at most 65,536.
    #[setting(default = 1, check = env_count)]
    pub num_envs: usize,
    /// The steps that each env takes in a rollout. A rollout holds at most 2^26 transitions.
    #[setting(default = 2048)]
    pub rollout_steps: usize,
    /// The transitions in a minibatch. The last of an epoch may be smaller.
    #[setting(default = 64, check = count)]
    pub batch_size: usize,
    /// The steps that a recurrent policy's gradients flow back through. It must divide `rollout_steps`,
    /// and a minibatch holds whole sequences, at least one.
    #[setting(default = 16, check = count)]
    pub sequence_length: usize,
    /// The passes over each rollout.
    #[setting(default = 10, check = count)]
    pub update_epochs: usize,
    /// The discount.
    #[setting(default = 0.99, check = fraction)]
    pub gamma: f64,
    /// GAE's trade of bias (0) against variance (1).
    #[setting(default = 0.95, check = fraction)]
    pub gae_lambda: f64,
    /// Whether each minibatch's advantages get mean 0 and deviation 1.
    #[setting(default = true)]
    pub normalize_advantage: bool,
    /// Ends a rollout's updates, and takes the last back, once its [KL estimate](Context::kl) passes 1.5 times this. Checking
    /// it waits for the device in each update.
    #[setting(check = positive)]
    pub target_kl: Option<f64>,
    /// Whether observations get a running mean of 0 and deviation of 1. Evaluation then needs the
    /// statistics: pass `agent.envs().normalization()` to `Normalize::frozen`.
    pub normalize_observations: bool,
    /// Whether that includes bytes that are no image, such as Atari's RAM.
    #[setting(default = true)]
    pub normalize_bytes: bool,
    /// Whether rewards are divided by the running deviation of the discounted return.
    pub normalize_returns: bool,
}

impl RolloutConfig {
    fn check_size(&self) -> Result<()> {
        let fits = (1..=1 << 26).contains(&self.rollout_steps.saturating_mul(self.num_envs));
        require(fits, "rollout_steps", "from 1 to 2^26 / num_envs", self.rollout_steps)
    }
}

#[derive(Debug)]
pub struct Rollouts {
    collector: Collector,
    storage: RolloutStorage,
    /// 1 unless the policy is recurrent.
    sequence_length: usize,
    device: Device,
    world: World,
    rng: Rng,
    /// The steps of all ranks.
    steps: u64,
    updates: u64,
}

/// The part `on_policy`, version 1. Releases in which only PPO had it called it `ppo`.
#[derive(Serialize, Deserialize)]
struct Saved {
    steps: u64,
    updates: u64,
    ranks: Vec<Rank>,
}

#[derive(Serialize, Deserialize)]
struct Rank {
    rng: Rng,
    collector: CollectorState,
}

impl Rollouts {
    /// Fills the storage, and returns the episodes of all ranks.
    fn collect<A: OnPolicy>(&mut self, learner: &mut Learner<A, Selection>) -> Result<Episodes> {
        let ((algorithm, config, policy), mut episodes) = (learner.acting(), Episodes::default());
        self.storage.clear();
        for _ in 0..config.rollout_steps {
            let choice = algorithm.explore(config, self.steps, &mut self.rng);
            if !self.collector.step(&policy, choice, &mut [&mut self.storage])?.is_empty() {
                episodes.add(&self.collector);
            }
        }
        let mut steps = [self.collector.steps()];
        self.world.all_reduce(&mut steps, Reduction::Sum)?;
        [self.steps] = steps;
        episodes.gather(&self.world, self.collector.envs().num_envs())
    }
}

/// Makes an update, and takes it back if the policy had moved too far before it. It tells whether the update stands.
fn update_within<A: OnPolicy>(
    learner: &mut Learner<A, Selection>,
    batch: Selection,
    moment: Moment,
    world: &World,
) -> Result<bool> {
    let Some(target) = learner.config().target_kl else {
        return learner.update(batch, moment, Inputs::default()).map(|_| true);
    };
    let is_too_high = |kl| kl > 1.5 * target;
    let (estimate, backup) =
        learner.update_with_kl(batch, moment, |kl| world.size() > 1 || is_too_high(kl))?;
    let missing = || {
        Error::Invalid(format!("`target_kl` is set, and {} does not call `Context::kl`", A::NAME))
    };
    let mut kl = [estimate.ok_or_else(missing)?];
    world.all_reduce(&mut kl, Reduction::Mean)?;
    let Some(backup) = backup.filter(|_| is_too_high(kl[0])) else { return Ok(true) };
    learner.undo(backup);
    Ok(false)
}

impl<A: OnPolicy> Driver<A> for Rollouts {
    type Settings = RolloutConfig;
    type Batch = Selection;
    const UPDATE: Function<A, Selection> =
        |algorithm, config, batch, context| algorithm.update(config, batch.gather(), context);
    const LOGS_MEANS: bool = true;
    const IS_ON_POLICY: bool = true;

    fn config(config: &A::Config) -> &OnPolicyConfig {
        config
    }

    fn normalization(config: &A::Config) -> NormalizeConfig {
        let mut wanted = normalization(config.normalize_observations, config.normalize_bytes);
        (wanted.returns, wanted.gamma) = (config.normalize_returns, config.gamma);
        wanted
    }

    fn batch_rows(config: &A::Config) -> usize {
        config.batch_size.min(config.num_envs.saturating_mul(config.rollout_steps))
    }

    fn new(config: &A::Config, algorithm: &mut A, start: Start) -> Result<Self> {
        let Start { mut envs, device, mut rng, world } = start;
        require_share_of_envs(config.num_envs, &*envs, &world)?;
        let (batch_size, memory_size) =
            (share("batch_size", config.batch_size, &world)?, algorithm.policy().memory_size());
        let sequence_length = if memory_size > 0 { config.sequence_length } else { 1 };
        let divides = config.rollout_steps.is_multiple_of(sequence_length);
        require(divides, "sequence_length", "a divisor of rollout_steps", sequence_length)?;

        let (space, rows) = (envs.observation_space(), config.rollout_steps * envs.num_envs());
        let row: usize = Batch::zeros(space, 1)
            .leaves()
            .filter_map(|leaf| Some(leaf.as_bytes().ok()?.len()))
            .sum();
        let memory_every = if stoke_backend::is_cpu(&device) { sequence_length } else { 1 };
        let bytes = (rows as u64).saturating_mul((row + 4 * memory_size / memory_every) as u64);
        memory::require_memory(bytes, "a rollout", "`rollout_steps` or `num_envs`")?;
        memory::check_batch(rows.min(batch_size), space, algorithm)?;

        if config.normalize_observations || config.normalize_returns {
            envs = Box::new(Normalize::new(envs, <Self as Driver<A>>::normalization(config))?);
        }
        let collector = Collector::new(envs, &device, rng.next_u64())?;
        let mut storage = RolloutStorage::new(&collector);
        let is_image = collector.envs().observation_space().flat_size() >= IMAGE_LEN;
        if memory_size > 0 {
            storage = storage.with_sequence_length(sequence_length);
        } else if is_image || !stoke_backend::is_cpu(&device) {
            // From a GPU, the values come back with the actions at no cost.
            storage = storage.with_values_from_acting();
        }
        Ok(Self { collector, storage, sequence_length, device, world, rng, steps: 0, updates: 0 })
    }

    fn advance(&mut self, learner: &mut Learner<A, Selection>) -> Result<Stats> {
        // The device's own generator cannot be saved, so it follows the one that can.
        let (seed, config) = (self.rng.next_u64(), OnPolicyConfig::clone(learner.config()));
        self.device.seed(seed);
        let mut stats = Stats::default();
        stats.add_epsilon(&learner.algorithm().explore(
            learner.config(),
            self.steps,
            &mut Rng::new(0),
        ));
        stats.episodes = self.collect(learner)?;
        let rollout = self.storage.finish(&learner.acting().2, config.gamma, config.gae_lambda)?;
        schedule::<A, Self>(learner, self.steps, &mut stats)?;

        let (length, remaining) = (self.sequence_length, config.remaining(self.steps));
        let mut order = rollout.sequences(length);
        require(!order.is_empty(), "envs", "able to go on", format_args!("out of tasks"))?;
        let size = (config.batch_size / self.world.size() / length).max(1);
        // Where envs have paused, the last minibatch is filled up from the first. So its shape stays, and the ranks keep in step.
        let full = config.rollout_steps / length * self.collector.envs().num_envs();
        let mut count = [order.len().next_multiple_of(size).min(full) as u64];
        self.world.all_reduce(&mut count, Reduction::Max)?;
        let filling = count[0] as usize - order.len();
        // A minibatch of the whole rollout is the same in any order, so one serves all epochs.
        let is_whole = filling == 0 && order.len() <= size;
        let (mut epochs, mut filled, mut whole) = (Vec::new(), Vec::new(), None::<Selection>);
        for _ in 0..config.update_epochs {
            order.shuffle(&mut self.rng);
            filled.clear();
            if whole.is_none() {
                filled.extend(order.iter().cycle().take(order.len() + filling));
            }
            let fresh = rollout.minibatches(&filled, size, length, config.normalize_advantage)?;
            let mut goes_on = true;
            for batch in whole.take().map(Ok).into_iter().chain(fresh) {
                let (batch, update) = (batch?, self.updates + 1);
                whole = is_whole.then(|| batch.clone());
                let moment = Moment { update, remaining, seed: derive_seed(seed, update) };
                goes_on = update_within(learner, batch, moment, &self.world)?;
                if !goes_on {
                    break;
                }
                self.updates = update;
            }
            epochs.extend(learner.take_tally());
            if !goes_on {
                break;
            }
        }

        let shared = stats.numbers.len();
        stats.add_means(epochs);
        let explained = stoke_metrics::explained_variance(rollout.values(), rollout.returns());
        stats.numbers.push(("losses/explained_variance", explained.unwrap_or(f64::NAN)));
        let mut means: Vec<_> = stats.metrics().skip(shared).map(|(_, value)| value).collect();
        self.world.all_reduce(&mut means, Reduction::Mean)?;
        stats.numbers[shared..].iter_mut().zip(means).for_each(|((_, own), mean)| *own = mean);
        stats.require_finite_losses(self.steps).map(|()| stats)
    }

    fn save<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        let ranks = self
            .world
            .all_gather(Rank { rng: self.rng.clone(), collector: self.collector.save() })?;
        writer.part("on_policy", 1)?.value(&Saved {
            steps: self.steps,
            updates: self.updates,
            ranks,
        })?;
        Ok(())
    }

    fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let is_older = !checkpoint.has_part("on_policy") && checkpoint.has_part("ppo");
        let Saved { steps, updates, ranks } =
            checkpoint.part(if is_older { "ppo" } else { "on_policy" }, 1)?.value()?;
        let own = super::config::own_of(ranks, &self.world)?;
        self.collector.restore(&own.collector)?;
        (self.rng, self.steps, self.updates) = (own.rng, steps, updates);
        Ok(())
    }

    fn collector(&self) -> &Collector {
        &self.collector
    }

    fn collector_and_rng_mut(&mut self) -> (&mut Collector, &mut Rng) {
        (&mut self.collector, &mut self.rng)
    }

    fn progress(&self) -> (u64, u64) {
        (self.steps, self.updates)
    }
}
