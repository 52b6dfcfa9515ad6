//! A deterministic policy.

use burn::module::Module;
use burn::tensor::Tensor;
use stoke_nn::distribution::SquashedGaussian;
use stoke_nn::{Init, Mlp, MlpConfig, ObservationEncoder};
use stoke_rollout::{ActionDistribution, Policy, PolicyInput, PolicyOutput};

use crate::{Result, Task};

/// The log of the deviation that it gives as a [`Policy`], which is as good as none.
const LOG_STD: f32 = -20.0;

/// An MLP and a `tanh`: the deterministic actor of DDPG and TD3. Images pass through a Nature CNN first.
#[derive(Module, Debug)]
pub struct TanhActor {
    encoder: ObservationEncoder,
    network: Mlp,
}

impl TanhActor {
    /// An actor with ReLU layers of these widths.
    ///
    /// # Errors
    ///
    /// If the actions are not a bounded Box of floats, or a width is zero.
    pub fn new(hidden: &[usize], task: &mut Task) -> Result<Self> {
        let encoder =
            ObservationEncoder::new(task.observations, Init::Uniform, task.device, task.rng)?;
        let config = MlpConfig::new(encoder.features(), task.action_width()?)
            .with_hidden(hidden.iter().copied());
        Ok(Self { encoder, network: config.init(task.device, task.rng)? })
    }

    /// An actor whose `network` takes the features of `encoder`, and gives what the `tanh` takes.
    pub fn from_parts(encoder: ObservationEncoder, network: Mlp) -> Self {
        Self { encoder, network }
    }

    /// The distribution of a deterministic policy whose actions are the `tanh` of `unsquashed`.
    ///
    /// # Errors
    ///
    /// If it has no column.
    pub fn distribution_of(unsquashed: Tensor<2>) -> stoke_nn::Result<ActionDistribution> {
        Ok(SquashedGaussian::new(unsquashed.clone(), unsquashed.full_like(LOG_STD))?.into())
    }

    /// Actions from -1 to 1, which the envs get stretched to their bounds.
    ///
    /// # Errors
    ///
    /// If the observations are of another width.
    pub fn act(&self, observations: Tensor<2>) -> stoke_nn::Result<Tensor<2>> {
        Ok(self.unsquashed(observations)?.tanh())
    }

    fn unsquashed(&self, observations: Tensor<2>) -> stoke_nn::Result<Tensor<2>> {
        Ok(self.network.forward(self.encoder.forward(observations)?))
    }
}

impl Policy for TanhActor {
    fn forward(&self, input: &PolicyInput) -> stoke_rollout::Result<PolicyOutput> {
        Ok(PolicyOutput::new(Self::distribution_of(self.unsquashed(input.observations())?)?))
    }

    fn is_pure(&self) -> bool {
        true
    }
}
