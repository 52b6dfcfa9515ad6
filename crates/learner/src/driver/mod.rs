//! The loops that run an algorithm, and the agent that they make of it.

mod as_agent;
pub(crate) mod config;
mod learner;
pub(crate) mod off_policy;
pub(crate) mod offline;
pub(crate) mod on_policy;
mod replaying;
mod tally;

use std::fmt;
use std::marker::PhantomData;

use burn::tensor::{Device, Tensor};
use rand::Rng as _;
use stoke_ckpt::{Checkpoint, Writer};
use stoke_compile::{Bundle, Status};
use stoke_dist::World;
use stoke_envs::{Call, NormalizeConfig, VecEnv};
use stoke_optim::AdamWConfig;
use stoke_rng::{Rng, derive_seed};
use stoke_rollout::{Collector, Interval};
use stoke_spaces::Space;

use crate::context::Moment;
use crate::state::all_or_nothing;
use crate::{Adopts, Algorithm, Given, Hyperparameters, Result, Start, Task};
pub use config::{Decay, DriverConfig};
use learner::{Function, Learner};
pub use tally::Stats;

/// What owns the envs or the data of an algorithm `A`, and decides when it updates.
pub trait Driver<A: Algorithm>: Sized + 'static {
    type Settings: Hyperparameters;
    type Batch: Bundle + Clone;
    const UPDATE: Function<A, Self::Batch>;
    /// Whether the logged numbers are means, which the driver reads itself.
    const LOGS_MEANS: bool;
    const IS_ON_POLICY: bool = false;

    fn config(config: &A::Config) -> &DriverConfig<Self::Settings>;

    fn normalization(config: &A::Config) -> NormalizeConfig;

    /// The steps that an update learns from.
    fn batch_rows(config: &A::Config) -> usize;

    /// `start` has this rank's own generator. No other rank is waited for.
    fn new(config: &A::Config, algorithm: &mut A, start: Start) -> Result<Self>;

    /// Takes at least one step.
    fn advance(&mut self, learner: &mut Learner<A, Self::Batch>) -> Result<Stats>;

    fn save<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()>;

    fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()>;

    fn collector(&self) -> &Collector;

    fn collector_and_rng_mut(&mut self) -> (&mut Collector, &mut Rng);

    /// The steps and the updates of all ranks.
    fn progress(&self) -> (u64, u64);
}

/// Gives every optimiser its learning rate after `steps`, and notes that of the setting `lr`.
fn schedule<A: Algorithm, D: Driver<A>>(
    learner: &mut Learner<A, D::Batch>,
    steps: u64,
    stats: &mut Stats,
) -> Result<()> {
    let (algorithm, config) = learner.parts_mut();
    let config = D::config(config);
    let factor = config.lr_decay.factor(steps, config.steps);
    stats.numbers.push(("charts/learning_rate", config.lr * factor));
    algorithm.scale_lr(factor)
}

/// An algorithm `A` on its driver: an [`OnPolicyAgent`](crate::OnPolicyAgent), an [`OffPolicyAgent`](crate::OffPolicyAgent) or an
/// [`OfflineAgent`](crate::OfflineAgent).
///
/// It is an [`Agent`](crate::Agent), for the command. A loop of your own calls [`step`](Self::step), which gives an `S`, until
/// [`is_finished`](Self::is_finished).
pub struct Driven<A: Algorithm, D: Driver<A>, S = Stats> {
    learner: Learner<A, D::Batch>,
    driver: D,
    /// The observations as the envs give them, for a reset.
    observations: Space,
    device: Device,
    world: World,
    stats: PhantomData<fn() -> S>,
}

impl<A: Algorithm, D: Driver<A>, S: From<Stats>> Driven<A, D, S> {
    /// The agent at its first step, on a device with autodiff. `rng` decides all that is random.
    ///
    /// # Errors
    ///
    /// If a setting is impossible, the algorithm cannot work in the spaces of `envs`, those are not `config.num_envs` many, or they
    /// fail to reset.
    pub fn new(
        config: A::Config,
        envs: Box<dyn VecEnv>,
        device: &Device,
        rng: Rng,
    ) -> Result<Self> {
        Self::on_ranks(config, Start::new(envs, device.clone(), rng))
    }

    /// An agent that trains your own `policy`, which lives on `device`. To train one under the command, implement the
    /// algorithm's trait for networks instead.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new).
    pub fn with_policy<P>(
        config: A::Config,
        policy: P,
        envs: Box<dyn VecEnv>,
        device: &Device,
        rng: Rng,
    ) -> Result<Driven<A::With, D, S>>
    where
        A: Adopts<P>,
        D: Driver<A::With>,
    {
        Driven::new(A::adopt(config, Given::new(policy)), envs, device, rng)
    }

    /// [`with_policy`](Self::with_policy), of a network of values.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new).
    pub fn with_network<Q>(
        config: A::Config,
        network: Q,
        envs: Box<dyn VecEnv>,
        device: &Device,
        rng: Rng,
    ) -> Result<Driven<A::With, D, S>>
    where
        A: Adopts<Q>,
        D: Driver<A::With>,
    {
        Self::with_policy(config, network, envs, device, rng)
    }

    /// [`with_policy`](Self::with_policy), of an actor and its critics.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new).
    pub fn with_networks<P, C>(
        config: A::Config,
        actor: P,
        critics: C,
        envs: Box<dyn VecEnv>,
        device: &Device,
        rng: Rng,
    ) -> Result<Driven<A::With, D, S>>
    where
        A: Adopts<(P, C)>,
        D: Driver<A::With>,
    {
        Self::with_policy(config, (actor, critics), envs, device, rng)
    }

    /// Every rank passes the same settings and generator, and its share of the envs.
    fn on_ranks(config: A::Config, mut start: Start) -> Result<Self> {
        config.check_settings()?;
        stoke_backend::check_device(&start.device)?;
        let (observations, device, world) =
            (start.envs.observation_space().clone(), start.device.clone(), start.world.clone());
        let mut algorithm = Self::untrained(
            &config,
            [&observations, start.envs.action_space()],
            &device,
            &mut start.rng,
        )?;
        algorithm.average_over(&world);
        if !world.is_root() {
            start.rng = Rng::new(derive_seed(start.rng.next_u64(), world.rank() as u64));
        }
        let (driver, options) =
            (D::new(&config, &mut algorithm, start)?, [D::config(&config).compile, D::LOGS_MEANS]);
        let learner = Learner::new(algorithm, config, D::UPDATE, &device, options);
        Ok(Self { learner, driver, observations, device, world, stats: PhantomData })
    }

    fn untrained(
        config: &A::Config,
        [observations, actions]: [&Space; 2],
        device: &Device,
        rng: &mut Rng,
    ) -> Result<A> {
        let observations = &D::normalization(config).network_space(observations)?;
        let adam = AdamWConfig::new(D::config(config).lr)
            .with_weight_decay(D::config(config).weight_decay);
        Ok(A::new(config, &mut Task { observations, actions, device, rng, adam })?)
    }

    /// Collects a rollout or acts for `train_every` steps, and makes the updates that are then due.
    ///
    /// # Errors
    ///
    /// If an env fails, a network does not fit it, or a loss is not finite.
    pub fn step(&mut self) -> Result<S> {
        self.advance_and_read(true).map(S::from)
    }

    /// Advances the driver. Without `reads`, the latest losses stay on the device.
    fn advance_and_read(&mut self, reads: bool) -> Result<Stats> {
        let before = self.steps();
        if before == 0 {
            self.learner.parts_mut().0.broadcast(&self.world)?;
        }
        let mut stats = self.driver.advance(&mut self.learner)?;
        self.share_buffers()?;
        if reads {
            self.read(&mut stats)?;
        }
        let resets = D::config(self.config()).reset_every.and_then(Interval::new);
        if resets.is_some_and(|every| every.times_due(before..self.steps()) > 0)
            && !self.is_finished()
        {
            self.reset()?;
        }
        Ok(stats)
    }

    /// Gives every rank the running statistics of rank 0, which are the ones that a checkpoint holds.
    fn share_buffers(&mut self) -> Result<()> {
        let mut has_any = false;
        if self.world.size() > 1 {
            self.algorithm().fields(&mut |_, field| has_any |= field.has_buffers());
        }
        if has_any { self.learner.parts_mut().0.broadcast(&self.world) } else { Ok(()) }
    }

    fn read(&mut self, stats: &mut Stats) -> Result<()> {
        stats.add_means(self.learner.take_tally().into_iter().collect());
        stats.require_finite_losses(self.steps())
    }

    fn reset(&mut self) -> Result<()> {
        let ((algorithm, config), (collector, rng)) =
            (self.learner.parts_mut(), self.driver.collector_and_rng_mut());
        let spaces = [&self.observations, collector.envs().action_space()];
        algorithm.reset(Self::untrained(config, spaces, &self.device, rng)?);
        algorithm.average_over(&self.world);
        algorithm.broadcast(&self.world)
    }

    /// Makes one update on a batch of your own, as for a test against another implementation, and returns what it logged. `noise`
    /// is what its first calls of [`Context::normal_like`](crate::Context::normal_like) give. No step or update is counted.
    ///
    /// # Errors
    ///
    /// The update's, or if a loss is not finite.
    pub fn update_on(&mut self, batch: impl Into<D::Batch>, noise: &[Tensor<2>]) -> Result<Stats> {
        let remaining = D::config(self.config()).remaining(self.steps());
        let (moment, mut stats) =
            (Moment { update: self.updates() + 1, remaining, seed: 0 }, Stats::default());
        let inputs = self.learner.inputs_with(noise, moment);
        self.learner.update(batch.into(), moment, inputs)?;
        self.read(&mut stats).map(|()| stats)
    }

    /// Whether the configured steps are taken, or every env has run out of tasks.
    pub fn is_finished(&self) -> bool {
        // One rank of several cannot end alone.
        let is_out_of_tasks = self.world.size() == 1 && self.driver.collector().active().is_empty();
        self.steps() >= D::config(self.config()).steps || is_out_of_tasks
    }

    /// Adds all that training depends on: a part for each field of the algorithm, and the driver's. The settings are not among it.
    /// With several ranks all must call this, and rank 0's writer gets the state of all.
    ///
    /// # Errors
    ///
    /// If `writer` has such a part already.
    pub fn save<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        self.algorithm().save_state(writer)?;
        self.driver.save(writer)
    }

    /// Goes on from what [`save`](Self::save) wrote, on any device. On the `cpu` device, with the same build, instruction set
    /// and settings, and envs that can save their state, it gives the same bits as an agent that never stopped.
    ///
    /// # Errors
    ///
    /// If a part is missing or does not fit, or another number of ranks saved it. The algorithm is unchanged then.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        all_or_nothing(self.learner.parts_mut().0, |algorithm| {
            algorithm.restore(checkpoint)?;
            self.driver.restore(checkpoint)
        })
    }

    /// The algorithm's networks and optimisers.
    pub fn algorithm(&self) -> &A {
        self.learner.algorithm()
    }

    /// The algorithm, for loading weights into or setting a hook.
    pub fn algorithm_mut(&mut self) -> &mut A {
        self.learner.parts_mut().0
    }

    /// The policy, in training mode. Act with its `valid()` form.
    pub fn policy(&self) -> &A::Policy {
        self.algorithm().policy()
    }

    /// The policy, for loading weights into before training.
    pub fn policy_mut(&mut self) -> &mut A::Policy {
        self.learner.parts_mut().0.policy_mut()
    }

    /// The settings.
    pub fn config(&self) -> &A::Config {
        self.learner.config()
    }

    /// The envs of this rank.
    pub fn envs(&self) -> &dyn VecEnv {
        self.driver.collector().envs()
    }

    /// Gives a call to every env of this rank, and returns their results. What it changes is saved with the envs.
    ///
    /// # Errors
    ///
    /// If the envs lack the name, or one fails.
    pub fn call_envs(&mut self, call: &Call) -> Result<Vec<serde_json::Value>> {
        Ok(self.driver.collector_and_rng_mut().0.call(call)?)
    }

    /// The env steps taken, over all envs and ranks. Offline, the updates.
    pub fn steps(&self) -> u64 {
        self.driver.progress().0
    }

    /// The updates made.
    pub fn updates(&self) -> u64 {
        self.driver.progress().1
    }

    /// Whether the last update was compiled, and if not, why.
    pub fn compile_status(&self) -> &Status {
        self.learner.status()
    }
}

impl<A: Algorithm, D: Driver<A>, S> fmt::Debug for Driven<A, D, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(A::NAME).field("steps", &self.driver.progress().0).finish_non_exhaustive()
    }
}
