//! What off-policy agents share: acting into a replay buffer, and the beat of their updates.

use burn::tensor::{Device, Tensor};
use rand::Rng as _;
use serde::{Deserialize, Serialize};
use stoke_ckpt::{Checkpoint, DType, Writer};
use stoke_envs::{Normalize, VecEnv};
use stoke_rng::{Rng, derive_seed};
use stoke_rollout::{
    ActionChoice, Collector, CollectorState, Interval, Policy, Prioritized, ReplayBatch,
    ReplayBuffer, require_memory,
};

use crate::error::{Result, require};
use crate::{Episodes, settings};

/// The steps after which the size that the buffer is heading for is worked out again.
const MEASURE_EVERY: u64 = 1024;

/// The settings of an [`Experience`]. The defaults are those of Stable-Baselines3's SAC.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ExperienceConfig {
    /// The transitions that are kept, over all envs.
    pub buffer_size: usize,
    /// The steps of random actions before the first update.
    pub learning_starts: u64,
    /// The steps for which each of those actions is held.
    pub warmup_action_repeat: u64,
    /// The steps between two rounds of updates.
    pub train_every: u64,
    /// The updates in a round.
    pub gradient_steps: u64,
    /// The transitions of an update.
    pub batch_size: usize,
    /// The steps whose rewards a sampled return adds up.
    pub n_steps: usize,
    /// The discount.
    pub gamma: f64,
    /// Whether observations get a running mean of 0 and deviation of 1. The buffer keeps them raw, and a batch
    /// takes the latest statistics. Evaluation needs those too: see `Normalize::frozen`.
    pub normalize_observations: bool,
}

impl Default for ExperienceConfig {
    fn default() -> Self {
        Self {
            buffer_size: 1_000_000,
            learning_starts: 100,
            warmup_action_repeat: 1,
            train_every: 1,
            gradient_steps: 1,
            batch_size: 256,
            n_steps: 1,
            gamma: 0.99,
            normalize_observations: false,
        }
    }
}

/// The [`ExperienceConfig`] among the settings of SAC or DQN.
macro_rules! experience_config {
    ($config:expr) => {
        $crate::ExperienceConfig {
            buffer_size: $config.buffer_size,
            learning_starts: $config.learning_starts,
            warmup_action_repeat: $config.warmup_action_repeat,
            train_every: $config.train_every,
            gradient_steps: $config.gradient_steps,
            batch_size: $config.batch_size,
            n_steps: $config.n_steps,
            gamma: $config.gamma,
            normalize_observations: $config.normalize_observations,
        }
    };
}
pub(crate) use experience_config;

impl ExperienceConfig {
    /// Checks the settings for this many envs, as [`Experience::new`] does.
    ///
    /// # Errors
    ///
    /// Names the first impossible setting.
    pub fn check(&self, num_envs: usize) -> Result<()> {
        let size = self.buffer_size;
        require(size >= num_envs, "buffer_size", "at least num_envs", size)?;
        for (key, count) in [
            ("warmup_action_repeat", self.warmup_action_repeat),
            ("train_every", self.train_every),
            ("gradient_steps", self.gradient_steps),
            ("batch_size", self.batch_size as u64),
            ("n_steps", self.n_steps as u64),
        ] {
            require((1..=1 << 20).contains(&count), key, "from 1 to 2^20", count)?;
        }
        settings::fraction("gamma", self.gamma)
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
/// due, and saves all of that. SAC and DQN are built on it.
#[derive(Debug)]
pub struct Experience {
    config: ExperienceConfig,
    /// Those of the whole run.
    steps: u64,
    device: Device,
    collector: Collector,
    buffer: ReplayBuffer,
    priority_alpha: Option<f64>,
    warmup_seed: u64,
    rng: Rng,
    updates: u64,
}

/// The value of the part `experience`, version 1. Its array `replay` is the buffer.
#[derive(Serialize, Deserialize)]
struct Saved {
    rng: Rng,
    warmup_seed: u64,
    updates: u64,
    collector: CollectorState,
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
        mut envs: Box<dyn VecEnv>,
        device: &Device,
        mut rng: Rng,
    ) -> Result<Self> {
        config.check(envs.num_envs())?;
        if config.normalize_observations {
            envs = Box::new(Normalize::new(envs, settings::normalization(true, true))?);
        }
        let collector = Collector::new(envs, device, rng.next_u64())?;
        let buffer = config.buffer(&collector, None)?;
        let (device, warmup_seed) = (device.clone(), rng.next_u64());
        let experience = Self {
            config,
            steps,
            device,
            collector,
            buffer,
            priority_alpha: None,
            warmup_seed,
            rng,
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
        Ok(require_memory(
            self.buffer.bytes_after(self.steps),
            "the replay buffer",
            "`buffer_size`",
        )?)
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
        self.device.seed(self.rng.next_u64());
        let Self { config, collector, buffer, .. } = self;
        let (start, training) = (collector.steps(), Interval::new(config.train_every));
        let (mut episodes, mut due) = (Episodes::default(), 0);
        while due == 0 && !collector.active().is_empty() {
            let steps = collector.steps();
            let draw = steps / (config.warmup_action_repeat * collector.envs().num_envs() as u64);
            let mut warmup = Rng::new(derive_seed(self.warmup_seed, draw));
            let choice = match steps < config.learning_starts {
                true => ActionChoice::EpsilonGreedy(1.0, &mut warmup),
                false => choice(steps, &mut self.rng),
            };
            if !collector.step(policy, choice, &mut [buffer])?.is_empty() {
                episodes.add(collector);
            }
            due = training.map_or(1, |every| every.times_due(start..collector.steps()));
        }
        buffer.sync_normalization(collector);
        let is_learning = collector.steps() > config.learning_starts;
        let updates = if is_learning { due * config.gradient_steps } else { 0 };
        if start / MEASURE_EVERY != collector.steps() / MEASURE_EVERY {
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

    /// Calls `update` with each of the batches of a round of `updates`, and with `NOISES` arrays of standard normal noise shaped
    /// as its actions. They go up to a GPU together.
    ///
    /// # Errors
    ///
    /// If nothing has been collected, or those of `update`.
    pub fn round<const NOISES: usize, E: From<crate::Error>>(
        &mut self,
        updates: u64,
        mut update: impl FnMut(ReplayBatch, [Tensor<2>; NOISES]) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let ExperienceConfig { batch_size, n_steps, gamma, .. } = self.config;
        let end = self.updates + updates;
        while self.updates < end {
            let left = (end - self.updates) as usize;
            let batches = self.buffer.sample_round(left, batch_size, n_steps, gamma, &mut self.rng);
            for (batch, noise) in batches.map_err(crate::Error::from)? {
                self.updates += 1;
                update(batch, noise)?;
            }
        }
        Ok(())
    }

    /// Whether reading a number back costs no wait.
    pub(crate) fn is_on_host(&self) -> bool {
        stoke_backend::instruction_set(&self.device).is_some()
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
        self.collector.steps() >= self.steps || self.collector.active().is_empty()
    }

    /// Adds the part `experience`.
    ///
    /// # Errors
    ///
    /// If `writer` has one already.
    pub fn save<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        let Self { rng, warmup_seed, updates, buffer, .. } = self;
        let collector = self.collector.save();
        let saved =
            Saved { rng: rng.clone(), warmup_seed: *warmup_seed, updates: *updates, collector };
        let part = writer.part("experience", 1)?.value(&saved)?;
        part.lazy_array("replay", DType::U8, &[buffer.saved_len()], |out| buffer.write_to(out))?;
        Ok(())
    }

    /// Goes on from what [`save`](Self::save) wrote.
    ///
    /// # Errors
    ///
    /// If the part is missing, or is of other envs.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let part = checkpoint.part("experience", 1)?;
        let saved: Saved = part.value()?;
        let mut buffer = self.config.buffer(&self.collector, self.priority_alpha)?;
        buffer.read_from(part.array("replay")?.reader())?;
        self.collector.restore(&saved.collector)?;
        (self.rng, self.warmup_seed, self.updates) = (saved.rng, saved.warmup_seed, saved.updates);
        buffer.sync_normalization(&self.collector);
        self.buffer = buffer;
        Ok(())
    }
}
