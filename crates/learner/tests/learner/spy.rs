//! An algorithm for any replaying driver, whose update is a function of the test's.

use std::marker::PhantomData;

use burn::tensor::Tensor;
use stoke_learner::{
    AgentResult, Algorithm, Context, Hyperparameters, OffPolicy, OffPolicyConfig, Offline,
    OfflineConfig, Replayed, State, TanhActor, Task,
};
use stoke_nn::Target;
use stoke_optim::Trained;
use stoke_rng::Rng;
use stoke_rollout::ActionChoice;

/// What a [`Spy`] does.
pub(crate) trait Script: Sized + 'static {
    type Driver: Hyperparameters;
    type Batch: Replayed;
    const IS_PURE: bool = true;

    fn update(spy: &mut Spy<Self>, batch: Self::Batch, context: &Context) -> AgentResult<()>;
}

#[derive(Clone, Hyperparameters)]
pub(crate) struct Config<D: Hyperparameters> {
    #[setting(flatten)]
    driver: D,
    #[setting(default = 0.1)]
    pub(crate) noise: f64,
}

#[derive(State)]
pub(crate) struct Spy<S: Script> {
    #[state(policy)]
    pub(crate) actor: Trained<TanhActor>,
    pub(crate) target: Target<TanhActor>,
    pub(crate) total: Tensor<1>,
    /// A mistake, if it changes.
    #[state(skip)]
    pub(crate) unsaved: f64,
    #[state(skip)]
    script: PhantomData<S>,
}

impl<S: Script> Spy<S> {
    /// Moves the actor towards `actions`.
    pub(crate) fn imitate(
        &mut self,
        observations: Tensor<2>,
        actions: Tensor<2>,
    ) -> AgentResult<Tensor<1>> {
        self.actor.minimize(|actor| Ok(stoke_nn::loss::mse(actor.act(observations)?, actions)))
    }
}

impl<S: Script> Algorithm for Spy<S> {
    const NAME: &'static str = "spy";
    type Config = Config<S::Driver>;

    fn new(_: &Self::Config, task: &mut Task) -> AgentResult<Self> {
        let (actor, total) =
            (TanhActor::new(&[4], task)?, Tensor::zeros([1], task.device).without_autodiff());
        Ok(Self {
            target: Target::new(&actor),
            actor: task.trained(actor)?,
            total,
            unsaved: 1.0,
            script: PhantomData,
        })
    }

    fn is_pure(&self) -> bool {
        S::IS_PURE
    }
}

impl<S: Script<Driver = OffPolicyConfig>> OffPolicy for Spy<S> {
    type Batch = S::Batch;

    fn explore<'a>(&self, config: &Self::Config, _: u64, rng: &'a mut Rng) -> ActionChoice<'a> {
        ActionChoice::Perturbed(config.noise, rng)
    }

    fn after_acting(&mut self, _: &Self::Config, _: std::ops::Range<u64>) -> AgentResult<()> {
        self.unsaved += 1.0;
        Ok(())
    }

    fn update(&mut self, _: &Self::Config, batch: S::Batch, context: &Context) -> AgentResult<()> {
        S::update(self, batch, context)
    }
}

impl<S: Script<Driver = OfflineConfig>> Offline for Spy<S> {
    type Batch = S::Batch;

    fn update(&mut self, _: &Self::Config, batch: S::Batch, context: &Context) -> AgentResult<()> {
        S::update(self, batch, context)
    }
}
