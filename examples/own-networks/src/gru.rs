//! PPO on a GRU that the actor and the critic share, for Discrete actions.

use burn::nn::gru::{Gru, GruConfig};
use stoke::prelude::*;

#[derive(Clone, Debug, Hyperparameters)]
pub(crate) struct Settings {
    #[setting(default = 32, check = count)]
    memory: usize,
}

impl PpoNetwork for Settings {
    const NAME: &str = "gru-ppo";
    type Policy = GruPolicy;

    fn build(&self, task: &mut Task) -> AgentResult<GruPolicy> {
        let (actions, device) = (task.action_count()?, task.device);
        let head = |outputs| MlpConfig::new(self.memory, outputs).with_hidden([64]);
        Ok(GruPolicy {
            gru: GruConfig::new(task.observations.flat_size(), self.memory, true).init(device),
            actor: head(actions).with_output_init(Init::Orthogonal(0.01)).init(device, task.rng)?,
            critic: head(1).init(device, task.rng)?,
        })
    }
}

#[derive(Module, Debug)]
pub(crate) struct GruPolicy {
    gru: Gru,
    actor: Mlp,
    critic: Mlp,
}

impl Policy for GruPolicy {
    fn forward(&self, input: &PolicyInput) -> stoke::rollout::Result<PolicyOutput> {
        let (features, memory) = input.unroll(&self.gru, input.observations())?;
        let actions =
            ActionDistribution::from(Categorical::new(self.actor.forward(features.clone()))?);
        let output = PolicyOutput::new(actions.with_mask(input.action_mask())?);
        Ok(output.with_value(self.critic.forward(features)).with_memory(memory))
    }

    fn memory_size(&self) -> usize {
        self.gru.d_hidden
    }
}
