//! What SAC and DQN share: acting into a replay buffer, and the beat of their updates.

use burn::tensor::Device;
use rand::Rng as _;
use serde::{Deserialize, Serialize};
use stoke_ckpt::{Checkpoint, DType, Writer};
use stoke_envs::VecEnv;
use stoke_rng::{Rng, derive_seed};
use stoke_rollout::{
    ActionChoice, Collector, CollectorState, Interval, Policy, ReplayBatch, ReplayBuffer,
};

use crate::error::{Result, require};
use crate::{Episodes, settings};

/// The settings of these names in [`SacConfig`](crate::SacConfig) and [`DqnConfig`](crate::DqnConfig).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Plan {
    pub(crate) steps: u64,
    pub(crate) num_envs: usize,
    pub(crate) buffer_size: usize,
    pub(crate) learning_starts: u64,
    pub(crate) warmup_action_repeat: u64,
    pub(crate) train_every: u64,
    pub(crate) gradient_steps: u64,
    pub(crate) batch_size: usize,
    pub(crate) n_steps: usize,
    pub(crate) gamma: f64,
}

/// The [`Plan`] within a config.
macro_rules! plan_of {
    ($config:expr) => {
        $crate::experience::Plan {
            steps: $config.steps,
            num_envs: $config.num_envs,
            buffer_size: $config.buffer_size,
            learning_starts: $config.learning_starts,
            warmup_action_repeat: $config.warmup_action_repeat,
            train_every: $config.train_every,
            gradient_steps: $config.gradient_steps,
            batch_size: $config.batch_size,
            n_steps: $config.n_steps,
            gamma: $config.gamma,
        }
    };
}
pub(crate) use plan_of;

impl Plan {
    pub(crate) fn check(&self) -> Result<()> {
        settings::run_size(self.steps, self.num_envs)?;
        let size = self.buffer_size;
        require(size >= self.num_envs, "buffer_size", "at least num_envs", size)?;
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
}

#[derive(Debug)]
pub(crate) struct Experience {
    plan: Plan,
    device: Device,
    pub(crate) collector: Collector,
    buffer: ReplayBuffer,
    warmup_seed: u64,
    pub(crate) rng: Rng,
    /// The batches sampled.
    pub(crate) updates: u64,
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
    pub(crate) fn new(
        plan: Plan,
        envs: Box<dyn VecEnv>,
        device: &Device,
        mut rng: Rng,
    ) -> Result<Self> {
        let count = plan.num_envs;
        require(count == envs.num_envs(), "num_envs", "the number of envs given", count)?;
        let collector = Collector::new(envs, device, rng.next_u64())?;
        let buffer = ReplayBuffer::new(&collector, plan.buffer_size)?;
        let (device, warmup_seed) = (device.clone(), rng.next_u64());
        Ok(Self { plan, device, collector, buffer, warmup_seed, rng, updates: 0 })
    }

    /// Acts until training falls due, and returns the episodes that ended and the updates to make.
    /// After the warm-up, `choice` decides how to act at a step count.
    pub(crate) fn collect(
        &mut self,
        policy: &impl Policy,
        choice: impl Fn(u64, &mut Rng) -> ActionChoice<'_>,
    ) -> Result<(Episodes, u64)> {
        // The device's own generator cannot be saved, so it follows the one that can.
        self.device.seed(self.rng.next_u64());
        let Self { plan, collector, buffer, .. } = self;
        let (start, training) = (collector.steps(), Interval::new(plan.train_every));
        let (mut episodes, mut due) = (Episodes::default(), 0);
        while due == 0 && !collector.active().is_empty() {
            let steps = collector.steps();
            let draw = steps / (plan.warmup_action_repeat * plan.num_envs as u64);
            let mut warmup = Rng::new(derive_seed(self.warmup_seed, draw));
            let choice = match steps < plan.learning_starts {
                true => ActionChoice::EpsilonGreedy(1.0, &mut warmup),
                false => choice(steps, &mut self.rng),
            };
            if !collector.step(policy, choice, &mut [buffer])?.is_empty() {
                episodes.add(collector);
            }
            due = training.map_or(1, |every| every.times_due(start..collector.steps()));
        }
        let is_learning = collector.steps() > plan.learning_starts;
        Ok((episodes, if is_learning { due * plan.gradient_steps } else { 0 }))
    }

    /// The batch of one update.
    pub(crate) fn sample(&mut self) -> Result<ReplayBatch> {
        let Plan { batch_size, n_steps, gamma, .. } = self.plan;
        self.updates += 1;
        Ok(self.buffer.sample(batch_size, n_steps, gamma, &mut self.rng)?)
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.collector.steps() >= self.plan.steps || self.collector.active().is_empty()
    }

    pub(crate) fn save<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        let Self { rng, warmup_seed, updates, buffer, .. } = self;
        let collector = self.collector.save();
        let saved =
            Saved { rng: rng.clone(), warmup_seed: *warmup_seed, updates: *updates, collector };
        let part = writer.part("experience", 1)?.value(&saved)?;
        part.lazy_array("replay", DType::U8, &[buffer.saved_len()], |out| buffer.write_to(out))?;
        Ok(())
    }

    pub(crate) fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let part = checkpoint.part("experience", 1)?;
        let saved: Saved = part.value()?;
        let mut buffer = ReplayBuffer::new(&self.collector, self.plan.buffer_size)?;
        buffer.read_from(part.array("replay")?.reader())?;
        self.collector.restore(&saved.collector)?;
        (self.rng, self.warmup_seed, self.updates) = (saved.rng, saved.warmup_seed, saved.updates);
        self.buffer = buffer;
        Ok(())
    }
}
