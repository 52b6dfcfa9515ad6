//! A trained policy of any algorithm.

use anyhow::Result;
use burn::module::Module;
use burn::tensor::Device;
use stoke_agents::Greedy;
use stoke_ckpt::Checkpoint;
use stoke_envs::VecEnv;
use stoke_rng::Rng;
use stoke_rollout::Policy;

use crate::agent::AgentConfig;

/// In evaluation mode.
pub(crate) type Player = Box<dyn Policy>;

/// The part `policy` of a checkpoint, for these envs.
pub(crate) fn load(
    config: &AgentConfig,
    envs: &dyn VecEnv,
    device: &Device,
    checkpoint: &Checkpoint,
) -> Result<Player> {
    fn filled<M: Module>(mut module: M, checkpoint: &Checkpoint) -> Result<M> {
        checkpoint.part("policy", 1)?.load_into(&mut module)?;
        Ok(module.valid())
    }
    let (seen, done, rng) = (envs.observation_space(), envs.action_space(), &mut Rng::new(0));
    Ok(match config {
        AgentConfig::Ppo(config) => {
            Box::new(filled(config.policy.init(seen, done, device, rng)?, checkpoint)?)
        }
        AgentConfig::Sac(config) => {
            Box::new(filled(config.policy.init(seen, done, device, rng)?.0, checkpoint)?)
        }
        AgentConfig::Dqn(config) => {
            Box::new(Greedy(filled(config.policy.init(seen, done, device, rng)?, checkpoint)?))
        }
    })
}
