//! The parallelised Q-network (Gallici et al., 2025): Q(lambda) on many envs, with LayerNorm in the place of a target network
//! and a replay buffer.

mod presets;

use burn::module::Module;
use stoke_learner::checks::{fraction, positive};
use stoke_learner::{
    AgentResult, Algorithm, Context, Hyperparameters, OnPolicy, OnPolicyAgent, OnPolicyConfig,
    State, Task,
};
use stoke_nn::distribution::Categorical;
use stoke_nn::loss::mse;
use stoke_optim::Trained;
use stoke_rng::Rng;
use stoke_rollout::{
    ActionChoice, ActionDistribution, Minibatch, Policy, PolicyInput, PolicyOutput,
};

use crate::shared::{best_allowed, falling_epsilon};
use crate::{DqnNetwork, QFunction, QNetwork, QNetworkConfig};

/// A PQN agent, for Discrete actions. It keeps to an env's action mask when it acts, and in its targets.
pub type Pqn = OnPolicyAgent<PqnAlgorithm>;

/// The settings of [`Pqn`]. The paper's lambda is `gae_lambda`.
#[derive(Clone, Debug, PartialEq, Hyperparameters)]
#[non_exhaustive]
pub struct PqnConfig {
    /// The driver's settings, to which this dereferences.
    #[setting(flatten, default = presets::driver_defaults())]
    pub driver: OnPolicyConfig,
    /// The probability of a random action at the start.
    #[setting(default = 1.0, check = fraction)]
    pub initial_epsilon: f64,
    /// Epsilon once it has fallen.
    #[setting(default = 0.05, check = fraction)]
    pub final_epsilon: f64,
    /// The share of `steps` over which it falls, in a straight line.
    #[setting(default = 0.2, check = fraction)]
    pub exploration_fraction: f64,
    /// The network's settings.
    #[setting(nested, default = presets::network_defaults())]
    pub policy: QNetworkConfig,
    /// The global norm to which gradients are clipped.
    #[setting(default = 10.0, check = positive)]
    pub max_grad_norm: f64,
}

/// A Q-network whose value of a state is that of its best action. So the driver's returns are those of Peng's Q(lambda).
#[derive(Module, Debug)]
pub struct PqnPolicy {
    q: QNetwork,
}

impl Policy for PqnPolicy {
    fn forward(&self, input: &PolicyInput) -> stoke_rollout::Result<PolicyOutput> {
        let (q, allowed) = (self.q.values(input.observations())?, input.action_mask());
        let greedy =
            ActionDistribution::from(Categorical::new(q.clone())?).with_mask(allowed.clone())?;
        let mut output = PolicyOutput::new(greedy);
        output.value = Some(q.clone().gather(1, best_allowed(q, allowed)));
        Ok(output)
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// PQN's state and update.
#[derive(Debug, State)]
pub struct PqnAlgorithm {
    /// The Q-network.
    #[state(policy)]
    pub policy: Trained<PqnPolicy>,
}

impl Algorithm for PqnAlgorithm {
    const NAME: &'static str = "pqn";
    const DESCRIPTION: &'static str =
        "Q-learning on many envs with no replay, for discrete actions";
    type Config = PqnConfig;

    fn preset(env: &str) -> PqnConfig {
        PqnConfig::preset(env)
    }

    fn new(config: &PqnConfig, task: &mut Task) -> AgentResult<Self> {
        let adam = task.adam.clone().with_max_grad_norm(config.max_grad_norm);
        Ok(Self { policy: Trained::new(PqnPolicy { q: config.policy.build(task)? }, &adam)? })
    }

    fn is_pure(&self) -> bool {
        true
    }
}

impl OnPolicy for PqnAlgorithm {
    fn explore<'a>(&self, config: &PqnConfig, steps: u64, rng: &'a mut Rng) -> ActionChoice<'a> {
        let ends = [config.initial_epsilon, config.final_epsilon];
        let epsilon =
            falling_epsilon(ends, steps, config.exploration_fraction * config.steps as f64);
        ActionChoice::EpsilonGreedy(epsilon, rng)
    }

    fn update(&mut self, _: &PqnConfig, batch: Minibatch, context: &Context) -> AgentResult<()> {
        let Minibatch { input, actions, returns, .. } = batch;
        let (td_loss, q) = self.policy.minimize(|policy| {
            let q = policy.q.values(input.observations())?.gather(1, actions.int());
            Ok((mse(q.clone(), returns) * 0.5, q))
        })?;
        context.log("losses/td_loss", td_loss);
        context.log("losses/q_values", q);
        Ok(())
    }
}
