//! PPO as an algorithm of a run.

use burn::tensor::Device;
use stoke_ckpt::{Checkpoint, Writer};
use stoke_compile::Status;
use stoke_log::Logger;
use stoke_rng::Rng;
use stoke_rollout::Collector;
use stoke_spaces::Space;

use crate::{ActorCritic, Agent, AgentResult, Episodes, Inheritance, Ppo, PpoConfig, Start};

impl Agent for Ppo {
    const NAME: &'static str = "ppo";
    const DESCRIPTION: &'static str = "Proximal policy optimisation";
    const RUNS_ON_RANKS: bool = true;

    type Config = PpoConfig;
    type Policy = ActorCritic;

    fn preset(env: &str) -> PpoConfig {
        PpoConfig::preset(env)
    }

    fn check(config: &PpoConfig) -> AgentResult<()> {
        Ok(config.check()?)
    }

    fn new_policy(
        config: &PpoConfig,
        observations: &Space,
        actions: &Space,
        device: &Device,
        rng: &mut Rng,
    ) -> AgentResult<Self::Policy> {
        Ok(config.policy.init(
            &config.normalization().network_space(observations)?,
            actions,
            device,
            rng,
        )?)
    }

    fn start(config: PpoConfig, start: Start) -> AgentResult<Self> {
        let Start { envs, device, mut rng, world } = start;
        let policy = Self::new_policy(
            &config,
            envs.observation_space(),
            envs.action_space(),
            &device,
            &mut rng,
        )?;
        Ok(Self::distributed(config, policy, envs, &device, rng, world)?)
    }

    fn advance(&mut self, logger: &mut Logger) -> AgentResult<Episodes> {
        let stats = self.step()?;
        stats.metrics().for_each(|(key, value)| logger.log(key, value));
        Ok(stats.episodes)
    }

    fn save<'a>(&'a self, writer: &mut Writer<'a>) -> AgentResult<()> {
        Ok(self.save(writer)?)
    }

    fn restore(&mut self, checkpoint: &Checkpoint) -> AgentResult<()> {
        Ok(self.restore(checkpoint)?)
    }

    fn inherit(&mut self, from: &Inheritance) -> AgentResult<()> {
        Ok(from.normalize(&mut self.collector)?)
    }

    fn policy(&self) -> &Self::Policy {
        &self.learner.policy
    }

    fn policy_mut(&mut self) -> &mut Self::Policy {
        &mut self.learner.policy
    }

    fn collector(&self) -> &Collector {
        &self.collector
    }

    fn steps(&self) -> u64 {
        self.steps
    }

    fn updates(&self) -> u64 {
        self.updates()
    }

    fn compile_status(&self) -> Option<&Status> {
        Some(self.compile_status())
    }
}
