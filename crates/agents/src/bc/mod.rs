//! Behaviour cloning (Pomerleau, 1989): regression on continuous actions, and classification of discrete ones.

mod presets;

use burn::module::Module;
use burn::tensor::Tensor;
use stoke_learner::checks::widths;
use stoke_learner::{
    AgentResult, Algorithm, Context, Hyperparameters, Offline, OfflineAgent, OfflineConfig, State,
    TanhActor, Task,
};
use stoke_nn::distribution::Categorical;
use stoke_nn::loss::mse;
use stoke_nn::{Activation, Init, Mlp, MlpConfig, ObservationEncoder};
use stoke_optim::Trained;
use stoke_rollout::{ActionDistribution, Policy, PolicyInput, PolicyOutput, ReplayBatch};
use stoke_spaces::Space;

/// A behaviour-cloning agent, which learns Discrete actions or those of a bounded Box from a data set.
pub type Bc = OfflineAgent<BcAlgorithm>;

/// The settings of [`Bc`].
#[derive(Clone, Debug, PartialEq, Hyperparameters)]
#[non_exhaustive]
pub struct BcConfig {
    /// The driver's settings, to which this dereferences.
    #[setting(flatten, default = presets::driver_defaults())]
    pub driver: OfflineConfig,
    /// The network's settings.
    #[setting(nested)]
    pub policy: BcPolicyConfig,
}

/// The settings of a [`BcPolicy`].
#[derive(Clone, Debug, PartialEq, Hyperparameters)]
#[non_exhaustive]
pub struct BcPolicyConfig {
    /// The widths of the hidden layers: at most 64 layers of at most 16,384.
    #[setting(default = vec![256, 256], check = widths)]
    pub hidden: Vec<usize>,
    /// The activation after each hidden layer.
    #[setting(default = Activation::Relu)]
    pub activation: Activation,
    /// Whether each hidden layer has a LayerNorm before its activation.
    pub layer_norm: bool,
}

/// An MLP that gives logits, or else actions as a [`TanhActor`] does, whose weights it has.
#[derive(Module, Debug)]
pub struct BcPolicy {
    encoder: ObservationEncoder,
    network: Mlp,
    #[module(skip)]
    is_discrete: bool,
}

impl BcPolicy {
    fn output(&self, observations: Tensor<2>) -> stoke_nn::Result<Tensor<2>> {
        Ok(self.network.forward(self.encoder.forward(observations)?))
    }
}

impl Policy for BcPolicy {
    fn forward(&self, input: &PolicyInput) -> stoke_rollout::Result<PolicyOutput> {
        let output = self.output(input.observations())?;
        let distribution = match self.is_discrete {
            true => ActionDistribution::from(Categorical::new(output)?)
                .with_mask(input.action_mask())?,
            false => TanhActor::distribution_of(output)?,
        };
        Ok(PolicyOutput::new(distribution))
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// Behaviour cloning's state and update.
#[derive(Debug, State)]
pub struct BcAlgorithm {
    /// The policy.
    #[state(policy)]
    pub policy: Trained<BcPolicy>,
}

impl Algorithm for BcAlgorithm {
    const NAME: &'static str = "bc";
    const DESCRIPTION: &'static str = "Behaviour cloning, from a data set";
    type Config = BcConfig;

    fn preset(env: &str) -> BcConfig {
        BcConfig::preset(env)
    }

    fn new(BcConfig { policy, .. }: &BcConfig, task: &mut Task) -> AgentResult<Self> {
        let is_discrete = matches!(task.actions, Space::Discrete(_));
        let outputs = if is_discrete { task.action_count()? } else { task.action_width()? };
        let encoder =
            ObservationEncoder::new(task.observations, Init::Uniform, task.device, task.rng)?;
        let network = MlpConfig::new(encoder.features(), outputs)
            .with_hidden(policy.hidden.iter().copied())
            .with_activation(policy.activation)
            .with_layer_norm(policy.layer_norm)
            .init(task.device, task.rng)?;
        Ok(Self { policy: task.trained(BcPolicy { encoder, network, is_discrete })? })
    }

    fn is_pure(&self) -> bool {
        true
    }
}

impl Offline for BcAlgorithm {
    type Batch = ReplayBatch;

    fn update(&mut self, _: &BcConfig, batch: ReplayBatch, context: &Context) -> AgentResult<()> {
        let ReplayBatch { observations, actions, .. } = batch;
        let loss = self.policy.minimize(|policy| {
            let output = policy.output(observations)?;
            Ok(match policy.is_discrete {
                true => -Categorical::new(output)?.log_prob(actions.int().squeeze_dim(1)).mean(),
                false => mse(output.tanh(), actions),
            })
        })?;
        context.log("losses/actor_loss", loss);
        Ok(())
    }
}
