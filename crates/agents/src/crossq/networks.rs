//! CrossQ's networks: MLPs with a batch renormalisation before each linear layer.

use burn::module::Module;
use burn::nn::{Linear, LinearConfig};
use burn::tensor::Tensor;
use burn::tensor::activation::relu;
use stoke_learner::checks::{fraction, widths};
use stoke_learner::{AgentResult, Hyperparameters, Task};
use stoke_nn::distribution::SquashedGaussian;
use stoke_nn::ops::concat;
use stoke_nn::{BatchRenorm, BatchRenormConfig, Init, ObservationEncoder};
use stoke_rollout::{Policy, PolicyInput, PolicyOutput};

/// The settings of a [`CrossQActor`] and its [`CrossQCritics`].
#[derive(Clone, Debug, PartialEq, Hyperparameters)]
#[non_exhaustive]
pub struct CrossQNetworksConfig {
    /// The widths of the actor's hidden layers: at most 64 layers of at most 16,384.
    #[setting(default = vec![256, 256], check = widths)]
    pub hidden: Vec<usize>,
    /// The widths of each critic's hidden layers. The paper has two of 2,048.
    #[setting(default = vec![1024, 1024], check = widths)]
    pub critic_hidden: Vec<usize>,
    /// How far each batch moves the running statistics, as PyTorch counts it.
    #[setting(default = 0.01, check = fraction)]
    pub batch_norm_momentum: f64,
    /// The batches for which a norm is a plain BatchNorm, before it renormalises.
    #[setting(default = 100_000)]
    pub renorm_warmup_steps: u32,
}

impl CrossQNetworksConfig {
    pub(super) fn build(&self, task: &mut Task) -> AgentResult<(CrossQActor, CrossQCritics)> {
        let width = task.action_width()?;
        let encoder =
            ObservationEncoder::new(task.observations, Init::Uniform, task.device, task.rng)?;
        let network = self.mlp(encoder.features(), &self.hidden, 2 * width, task)?;
        let actor = CrossQActor { encoder, network };

        let encoder =
            ObservationEncoder::new(task.observations, Init::Uniform, task.device, task.rng)?;
        let mut critic = || self.mlp(encoder.features() + width, &self.critic_hidden, 1, task);
        let networks = [critic()?, critic()?];
        Ok((actor, CrossQCritics { encoder, networks }))
    }

    fn mlp(
        &self,
        inputs: usize,
        hidden: &[usize],
        outputs: usize,
        task: &mut Task,
    ) -> AgentResult<RenormMlp> {
        let widths = [&[inputs], hidden, &[outputs]].concat();
        let (mut norms, mut layers) = (Vec::new(), Vec::new());
        for pair in widths.windows(2) {
            let norm = BatchRenormConfig::new(pair[0])
                .with_momentum(self.batch_norm_momentum)
                .with_warmup_steps(self.renorm_warmup_steps);
            norms.push(norm.init(task.device)?);
            layers.push(LinearConfig::new(pair[0], pair[1]).init(task.device));
        }
        Init::Uniform.apply(&mut layers, task.rng)?;
        Ok(RenormMlp { norms, layers })
    }
}

#[derive(Module, Debug)]
struct RenormMlp {
    norms: Vec<BatchRenorm>,
    layers: Vec<Linear>,
}

impl RenormMlp {
    fn forward(&self, input: Tensor<2>) -> Tensor<2> {
        self.norms.iter().zip(&self.layers).enumerate().fold(input, |x, (at, (norm, layer))| {
            layer.forward(norm.forward(if at == 0 { x } else { relu(x) }))
        })
    }
}

/// The mean and the log deviation of a squashed Gaussian. Images pass through a Nature CNN first.
#[derive(Module, Debug)]
pub struct CrossQActor {
    encoder: ObservationEncoder,
    network: RenormMlp,
}

impl Policy for CrossQActor {
    fn forward(&self, input: &PolicyInput) -> stoke_rollout::Result<PolicyOutput> {
        let features = self.encoder.forward(input.observations())?;
        Ok(PolicyOutput::new(SquashedGaussian::from_output(self.network.forward(features))?))
    }

    fn is_pure(&self) -> bool {
        true
    }
}

/// Two critics, which share the CNN of an image.
#[derive(Module, Debug)]
pub struct CrossQCritics {
    encoder: ObservationEncoder,
    networks: [RenormMlp; 2],
}

impl CrossQCritics {
    /// Each critic's values, `[batch, 1]`.
    pub(super) fn forward(
        &self,
        states: Tensor<2>,
        actions: Tensor<2>,
    ) -> stoke_nn::Result<[Tensor<2>; 2]> {
        let input = concat(self.encoder.forward(states)?, actions);
        Ok(self.networks.each_ref().map(|network| network.forward(input.clone())))
    }
}
