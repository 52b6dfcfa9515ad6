//! Soft actor-critic (Haarnoja et al., 2018), with the semantics of Stable-Baselines3.

mod agent;
mod config;
mod learner;
mod loss;
mod networks;
mod presets;
mod state;
#[cfg(test)]
mod tests;

use burn::module::Module;
use burn::tensor::Device;
use stoke_compile::{Status, Update};
use stoke_envs::VecEnv;
use stoke_rng::Rng;
use stoke_rollout::{ActionChoice, CompiledPolicy, Policy, WIDEST_ACTION};
use stoke_spaces::{DType, Space};

pub use config::SacConfig;
use learner::{Learner, Losses, Step};
pub use networks::{Critics, SacActor, SacCritics, SacNetworksConfig};

use crate::error::{require, require_finite};
use crate::experience::{Experience, experience_config};
use crate::{Episodes, Result, memory, settings, status};

/// A SAC agent, for actions in a bounded Box. Your loop calls [`step`](Self::step) until
/// [`is_finished`](Self::is_finished).
#[derive(Debug)]
pub struct Sac<A = SacActor, C = SacCritics> {
    config: SacConfig,
    learner: Learner<A, C>,
    update: Update<Step<A, C>>,
    acting: CompiledPolicy<A>,
    experience: Experience,
    /// Those of the last update, until they are read.
    unread: Option<Losses>,
}

/// What one [`Sac::step`] did. The losses are those of its last update, and unset during the warm-up.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SacStats {
    /// The episodes that ended.
    pub episodes: Episodes,
    /// The learning rate used.
    pub lr: f64,
    /// Half the sum of the critics' mean squared errors.
    pub critic_loss: Option<f64>,
    /// The mean of the weighted log-density less the least value.
    pub actor_loss: Option<f64>,
    /// The mean negative log-density of the actor's actions.
    pub entropy: Option<f64>,
    /// The weight of the entropy.
    pub ent_coef: Option<f64>,
}

impl SacStats {
    /// The numbers, under the names that CleanRL logs them by.
    pub fn metrics(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
        [("charts/learning_rate", self.lr)].into_iter().chain(self.losses())
    }

    fn losses(&self) -> impl Iterator<Item = (&'static str, f64)> + use<> {
        [
            ("losses/qf_loss", self.critic_loss),
            ("losses/actor_loss", self.actor_loss),
            ("losses/entropy", self.entropy),
            ("losses/alpha", self.ent_coef),
        ]
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
    }
}

impl Sac {
    /// An agent with the default networks for the spaces of `envs`. `rng` decides all that is random.
    ///
    /// # Errors
    ///
    /// If a setting is impossible, the actions are not a bounded Box of floats, `envs` are not
    /// `config.num_envs` many, or they fail to reset.
    pub fn new(
        config: SacConfig,
        envs: Box<dyn VecEnv>,
        device: &Device,
        mut rng: Rng,
    ) -> Result<Self> {
        let (actor, critics) = config.policy.init(
            &config.network_space(envs.observation_space())?,
            envs.action_space(),
            device,
            &mut rng,
        )?;
        Self::with_networks(config, actor, critics, envs, device, rng)
    }
}

impl<A: Policy + Module, C: Critics + Module> Sac<A, C> {
    /// An agent that trains your own networks, which live on `device`. The actor's distribution must be
    /// a `SquashedGaussian`. Where a network only gives a target or a slope, its `valid()` form runs.
    ///
    /// # Errors
    ///
    /// As [`Sac::new`], or if the actor has a memory.
    pub fn with_networks(
        config: SacConfig,
        actor: A,
        critics: C,
        envs: Box<dyn VecEnv>,
        device: &Device,
        rng: Rng,
    ) -> Result<Self> {
        config.check()?;
        settings::env_count(config.num_envs, 1, &*envs)?;
        require(actor.memory_size() == 0, "the actor's memory_size", "0", actor.memory_size())?;
        let width = action_width(envs.action_space())?;
        if let Space::Box(bounds) = envs.action_space()
            && let Some((low, high)) = bounds
                .low()
                .into_iter()
                .zip(bounds.high())
                .find(|(low, high)| high - low >= WIDEST_ACTION)
        {
            tracing::warn!(
                "actions from {low:e} to {high:e} are as good as unbounded, and SAC cannot aim within them. Give the env the \
                 bounds that it means, or use PPO"
            );
        }
        let is_pure = actor.is_pure() && critics.is_pure();
        let networks = (actor, critics);
        memory::check_batch(config.batch_size, envs.observation_space(), &networks)?;
        let learner = Learner::new(&config, networks, width, device)?;
        let experience =
            Experience::new(experience_config!(config), config.steps, envs, device, rng)?;
        let step: Step<A, C> = |learner, (batch, noise)| learner.update(batch, noise, |_| {});
        let update = Update::new(device, step).with_compiling(config.compile).assume_pure(is_pure);
        let acting = CompiledPolicy::new().with_compiling(config.compile).assume_pure(is_pure);
        Ok(Self { config, learner, update, acting, experience, unread: None })
    }

    /// Acts for `train_every` steps, and then makes a round of updates.
    ///
    /// # Errors
    ///
    /// If an environment fails, a network does not fit it, or a loss is not finite.
    pub fn step(&mut self) -> Result<SacStats> {
        let stats = self.act_and_learn()?;
        self.with_losses(stats)
    }

    /// [`step`](Self::step), which leaves the losses on the device.
    fn act_and_learn(&mut self) -> Result<SacStats> {
        let Self { config, learner, update, acting, experience, unread } = self;
        let (episodes, updates) = experience
            .collect(&acting.bind(&learner.actor.0), |_, rng| ActionChoice::Sample(rng))?;
        let steps = experience.collector().steps();
        let lr = config.lr * config.lr_decay.factor(steps, config.steps);
        learner.set_lr(lr)?;
        experience.round(updates, |batch, noise| {
            update.run(learner, (batch, noise)).map(|losses| *unread = Some(losses))
        })?;
        Ok(SacStats { episodes, lr, ..SacStats::default() })
    }

    /// Adds the losses that have not been read.
    fn with_losses(&mut self, stats: SacStats) -> Result<SacStats> {
        let Some(losses) = self.unread.take() else { return Ok(stats) };
        let [critic, actor, log_prob, ent_coef] = status::read(losses);
        require_finite(&[("critic loss", critic), ("actor loss", actor)], self.steps())?;
        Ok(SacStats {
            critic_loss: Some(critic),
            actor_loss: Some(actor),
            entropy: Some(-log_prob),
            ent_coef: Some(ent_coef),
            ..stats
        })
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
        status::of_either(self.update.status(), self.learner.compile_status())
    }

    /// The actor, in training mode. Act with its `valid()` form.
    pub fn policy(&self) -> &A {
        &self.learner.actor.0
    }

    /// The actor, for loading weights into before training.
    pub fn policy_mut(&mut self) -> &mut A {
        &mut self.learner.actor.0
    }

    /// The critics, in training mode.
    pub fn critics(&self) -> &C {
        &self.learner.critics
    }
}

/// The elements in an action, if SAC can act in this space.
fn action_width(space: &Space) -> Result<usize> {
    let suits = matches!(space, Space::Box(bounds)
        if matches!(bounds.dtype(), DType::F32 | DType::F64)
            && bounds.low().into_iter().chain(bounds.high()).all(|bound| bound.is_finite()));
    require(suits, "action space", "a bounded Box of floats for SAC", format_args!("{space}"))?;
    Ok(space.flat_size())
}
