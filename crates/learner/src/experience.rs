//! What off-policy agents share: acting into a replay buffer, and the beat of their updates.

use std::ops::Range;

use burn::tensor::Device;
use rand::Rng as _;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use stoke_ckpt::{Checkpoint, DType, Writer};
use stoke_dist::{Reduction, World};
use stoke_envs::{Normalize, VecEnv};
use stoke_rng::{Rng, derive_seed};
use stoke_rollout::{
    ActionChoice, Collector, CollectorState, Interval, Policy, Prioritized, ReplayBatch,
    ReplayBuffer,
};

use crate::checks::{Number, fraction, holds, require};
use crate::driver::config::{normalization, own_of};
use crate::memory::require_memory;
use crate::{Episodes, Error, Hyperparameters, Result, Start};

/// The steps after which the size that the buffer is heading for is worked out again.
const MEASURE_EVERY: u64 = 1024;

/// The settings of an [`Experience`]. The defaults are those of Stable-Baselines3's SAC.
#[derive(Clone, Copy, Debug, PartialEq, Hyperparameters)]
#[non_exhaustive]
pub struct ExperienceConfig {
    /// The transitions that are kept, over all envs.
    #[setting(default = 1_000_000)]
    pub buffer_size: usize,
    /// The steps of random actions before the first update.
    #[setting(default = 100)]
    pub learning_starts: u64,
    /// The steps for which each of those actions is held.
    #[setting(default = 1, check = small_count)]
    pub warmup_action_repeat: u64,
    /// The steps between two rounds of updates.
    #[setting(default = 1, check = small_count)]
    pub train_every: u64,
    /// The updates in a round.
    #[setting(default = 1, check = small_count)]
    pub gradient_steps: u64,
    /// The transitions of an update.
    #[setting(default = 256, check = small_count)]
    pub batch_size: usize,
    /// The steps whose rewards a sampled return adds up.
    #[setting(default = 1, check = small_count)]
    pub n_steps: usize,
    /// The discount.
    #[setting(default = 0.99, check = fraction)]
    pub gamma: f64,
    /// Whether observations get a running mean of 0 and deviation of 1. The buffer keeps them raw, and a batch
    /// takes the latest statistics. Evaluation needs those too: see `Normalize::frozen`.
    pub normalize_observations: bool,
}

fn small_count(key: &str, count: &impl Number) -> Result<()> {
    holds(key, count, "from 1 to 2^20", |count| (1.0..=f64::from(1 << 20)).contains(&count))
}

impl ExperienceConfig {
    /// Checks the settings for this many envs, as [`Experience::new`] does.
    ///
    /// # Errors
    ///
    /// Names the first impossible setting.
    pub fn check(&self, num_envs: usize) -> Result<()> {
        let size = self.buffer_size;
        require(size >= num_envs, "buffer_size", "at least num_envs", size)?;
        self.check_settings()
    }

    fn buffer(&self, collector: &Collector, priority_alpha: Option<f64>) -> Result<ReplayBuffer> {
        let buffer = match self.normalize_observations {
            true => ReplayBuffer::unnormalized(collector, self.buffer_size)?,
            false => ReplayBuffer::new(collector, self.buffer_size)?,
        };
        Ok(priority_alpha.into_iter().try_fold(buffer, ReplayBuffer::with_priorities)?)
    }
}

/// The half of an off-policy agent that is not its networks: it acts into a replay buffer, tells when updates are
/// due, and saves all of that. The off-policy driver has one, and so can an [`Agent`](crate::Agent) with a loop of its own.
#[derive(Debug)]
pub struct Experience {
    config: ExperienceConfig,
    planned_steps: u64,
    device: Device,
    world: World,
    collector: Collector,
    buffer: ReplayBuffer,
    priority_alpha: Option<f64>,
    warmup_seed: u64,
    rng: Rng,
    /// The seed of the device and of the updates that follow the last [`collect`](Self::collect).
    round_seed: u64,
    /// The steps of all ranks.
    steps: u64,
    updates: u64,
}

#[derive(Serialize, Deserialize)]
struct Rank {
    rng: Rng,
    warmup_seed: u64,
    collector: CollectorState,
}

/// The value of the part `experience`, version 1, whose arrays are the ranks' buffers.
#[derive(Serialize, Deserialize)]
struct Saved {
    rng: Rng,
    warmup_seed: u64,
    updates: u64,
    collector: CollectorState,
    /// The steps of all ranks, if there are several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    steps: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    other_ranks: Vec<Rank>,
}

impl Experience {
    /// Resets `envs`, for a run of this many `steps`. `rng` decides all that is random.
    ///
    /// # Errors
    ///
    /// If a setting is impossible, the buffer would outgrow the memory, or the envs fail to reset.
    pub fn new(
        config: ExperienceConfig,
        steps: u64,
        envs: Box<dyn VecEnv>,
        device: &Device,
        rng: Rng,
    ) -> Result<Self> {
        Self::on_ranks(config, steps, Start::new(envs, device.clone(), rng))
    }

    /// One rank's share of the envs and of the buffer. Steps count over all ranks.
    pub(crate) fn on_ranks(
        mut config: ExperienceConfig,
        planned_steps: u64,
        start: Start,
    ) -> Result<Self> {
        let Start { mut envs, device, mut rng, world } = start;
        config.buffer_size /= world.size();
        config.check(envs.num_envs())?;
        if config.normalize_observations {
            envs = Box::new(Normalize::new(envs, normalization(true, true))?);
        }
        let collector = Collector::new(envs, &device, rng.next_u64())?;
        let experience = Self {
            buffer: config.buffer(&collector, None)?,
            warmup_seed: rng.next_u64(),
            config,
            planned_steps,
            device,
            world,
            collector,
            priority_alpha: None,
            rng,
            round_seed: 0,
            steps: 0,
            updates: 0,
        };
        experience.check_memory().map(|()| experience)
    }

    /// Gives the buffer [priorities](ReplayBuffer::with_priorities).
    ///
    /// # Errors
    ///
    /// If `alpha` is outside [0, 1].
    pub fn with_priorities(self, alpha: f64) -> Result<Self> {
        Ok(Self {
            buffer: self.buffer.with_priorities(alpha)?,
            priority_alpha: Some(alpha),
            ..self
        })
    }

    fn check_memory(&self) -> Result<()> {
        let bytes = self.buffer.bytes_after(self.planned_steps.div_ceil(self.world.size() as u64));
        require_memory(bytes, "the replay buffer", "`buffer_size`")
    }

    /// Acts until training falls due, and returns the episodes that ended and the updates to make.
    /// After the warm-up, `choice` decides how to act at a step count.
    ///
    /// # Errors
    ///
    /// If an env fails, or the policy does not fit it.
    pub fn collect(
        &mut self,
        policy: &impl Policy,
        choice: impl Fn(u64, &mut Rng) -> ActionChoice<'_>,
    ) -> Result<(Episodes, u64)> {
        // The device's own generator cannot be saved, so it follows the one that can.
        self.round_seed = self.rng.next_u64();
        self.device.seed(self.round_seed);
        let Self { config, collector, buffer, world, .. } = self;
        let (start, training) = (self.steps, Interval::new(config.train_every));
        let (mut episodes, mut due, mut has_tasks) = (Episodes::default(), 0, true);
        while due == 0 && has_tasks {
            let held = config.warmup_action_repeat * collector.envs().num_envs() as u64;
            let mut warmup = Rng::new(derive_seed(self.warmup_seed, collector.steps() / held));
            let choice = match self.steps < config.learning_starts {
                true => ActionChoice::EpsilonGreedy(1.0, &mut warmup),
                false => choice(self.steps, &mut self.rng),
            };
            if !collector.step(policy, choice, &mut [buffer])?.is_empty() {
                episodes.add(collector);
            }
            let mut totals = [collector.steps(), collector.active().len() as u64];
            world.all_reduce(&mut totals, Reduction::Sum)?;
            (self.steps, has_tasks) = (totals[0], totals[1] > 0);
            due = training.map_or(1, |every| every.times_due(start..self.steps));
        }
        buffer.sync_normalization(collector);
        if world.size() > 1 {
            episodes = episodes.gather(world, collector.envs().num_envs())?;
            require(has_tasks, "envs", "able to go on", format_args!("out of tasks"))?;
        }
        let updates =
            if self.steps > config.learning_starts { due * config.gradient_steps } else { 0 };
        if start / MEASURE_EVERY != self.steps / MEASURE_EVERY {
            self.check_memory()?;
        }
        Ok((episodes, updates))
    }

    /// The batch of one update.
    ///
    /// # Errors
    ///
    /// If nothing has been collected.
    pub fn sample(&mut self) -> Result<ReplayBatch> {
        let ExperienceConfig { batch_size, n_steps, gamma, .. } = self.config;
        self.updates += 1;
        Ok(self.buffer.sample(batch_size, n_steps, gamma, &mut self.rng)?)
    }

    /// Counts so many updates as made, and returns their range and the seed of what is random in them.
    pub(crate) fn begin_round(&mut self, updates: u64) -> (Range<u64>, u64) {
        self.updates += updates;
        (self.updates - updates..self.updates, self.round_seed)
    }

    pub(crate) fn collector_and_rng_mut(&mut self) -> (&mut Collector, &mut Rng) {
        (&mut self.collector, &mut self.rng)
    }

    pub(crate) fn parts_mut(&mut self) -> (&mut ReplayBuffer, &mut Collector, &mut Rng) {
        (&mut self.buffer, &mut self.collector, &mut self.rng)
    }

    /// The env steps taken, over all envs and ranks.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// The batch of one update, [drawn by priority](ReplayBuffer::sample_by_priority).
    ///
    /// # Errors
    ///
    /// If nothing has been collected, there are no priorities, or `beta` is outside [0, 1].
    pub fn sample_by_priority(&mut self, beta: f64) -> Result<(ReplayBatch, Prioritized)> {
        let ExperienceConfig { batch_size, n_steps, gamma, .. } = self.config;
        let drawn = self.buffer.sample_by_priority(batch_size, beta, &mut self.rng)?;
        self.updates += 1;
        Ok((self.buffer.transitions(&drawn.indices, n_steps, gamma)?, drawn))
    }

    /// The buffer and the generator, to set priorities, add demonstrations or sample in another way.
    pub fn buffer_and_rng_mut(&mut self) -> (&mut ReplayBuffer, &mut Rng) {
        (&mut self.buffer, &mut self.rng)
    }

    /// Starts from the statistics of `init_from`, in [`Agent::inherit`](crate::Agent::inherit).
    ///
    /// # Errors
    ///
    /// If they do not fit the envs.
    pub fn inherit(&mut self, from: &crate::Inheritance) -> Result<()> {
        from.normalize(&mut self.collector)
    }

    /// What steps the envs.
    pub fn collector(&self) -> &Collector {
        &self.collector
    }

    /// The batches sampled.
    pub fn updates(&self) -> u64 {
        self.updates
    }

    /// The generator, which is saved with the rest.
    pub fn rng_mut(&mut self) -> &mut Rng {
        &mut self.rng
    }

    /// Whether the run's steps are taken, or every env has run out of tasks.
    pub fn is_finished(&self) -> bool {
        self.steps >= self.planned_steps || self.collector.active().is_empty()
    }

    /// Adds the part `experience`.
    ///
    /// # Errors
    ///
    /// If `writer` has one already.
    pub fn save<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        let Self { rng, warmup_seed, updates, buffer, world, .. } = self;
        let own =
            Rank { rng: rng.clone(), warmup_seed: *warmup_seed, collector: self.collector.save() };
        let mut stream = ByteBuf::new();
        if !world.is_root() {
            buffer.write_to(&mut *stream).map_err(|error| Error::Algorithm(error.into()))?;
        }
        let (mut ranks, streams): (Vec<_>, Vec<_>) =
            world.all_gather((own, stream))?.into_iter().unzip();
        let Rank { rng, warmup_seed, collector } = ranks.remove(0);
        let steps = (world.size() > 1).then_some(self.steps);
        let saved =
            Saved { rng, warmup_seed, updates: *updates, collector, steps, other_ranks: ranks };
        let part = writer.part("experience", 1)?.value(&saved)?;
        part.lazy_array("replay", DType::U8, &[buffer.saved_len()], |out| buffer.write_to(out))?;
        for (rank, stream) in streams.into_iter().enumerate().skip(1) {
            part.lazy_array(&replay_of(rank), DType::U8, &[stream.len()], move |out| {
                out.write_all(&stream)
            })?;
        }
        Ok(())
    }

    /// Goes on from what [`save`](Self::save) wrote.
    ///
    /// # Errors
    ///
    /// If the part is missing, or is of other envs.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let part = checkpoint.part("experience", 1)?;
        let Saved { rng, warmup_seed, updates, collector, steps, mut other_ranks } =
            part.value()?;
        other_ranks.insert(0, Rank { rng, warmup_seed, collector });
        let own = own_of(other_ranks, &self.world)?;
        let mut buffer = self.config.buffer(&self.collector, self.priority_alpha)?;
        buffer.read_from(part.array(&replay_of(self.world.rank()))?.reader())?;
        self.collector.restore(&own.collector)?;
        buffer.sync_normalization(&self.collector);
        (self.rng, self.warmup_seed, self.buffer) = (own.rng, own.warmup_seed, buffer);
        (self.steps, self.updates) = (steps.unwrap_or(self.collector.steps()), updates);
        Ok(())
    }
}

/// The array that holds a rank's buffer.
fn replay_of(rank: usize) -> String {
    if rank == 0 { "replay".into() } else { format!("replay_{rank}") }
}
