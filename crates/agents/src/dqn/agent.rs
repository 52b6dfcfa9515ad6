//! DQN as an algorithm of a run.

use burn::tensor::Device;
use stoke_ckpt::{Checkpoint, Writer};
use stoke_compile::Status;
use stoke_log::Logger;
use stoke_rng::Rng;
use stoke_rollout::Collector;
use stoke_spaces::Space;

use crate::{
    Agent, AgentResult, Dqn, DqnConfig, DqnStats, Episodes, Greedy, Inheritance, QNetwork, Start,
};

impl Agent for Dqn {
    const NAME: &'static str = "dqn";
    const DESCRIPTION: &'static str = "Deep Q-learning, for discrete actions";

    type Config = DqnConfig;
    type Policy = Greedy<QNetwork>;

    fn preset(env: &str) -> DqnConfig {
        DqnConfig::preset(env)
    }

    fn check(config: &DqnConfig) -> AgentResult<()> {
        Ok(config.check()?)
    }

    fn new_policy(
        config: &DqnConfig,
        observations: &Space,
        actions: &Space,
        device: &Device,
        rng: &mut Rng,
    ) -> AgentResult<Self::Policy> {
        Ok(Greedy(config.policy.init(
            &config.network_space(observations)?,
            actions,
            device,
            rng,
        )?))
    }

    fn start(config: DqnConfig, start: Start) -> AgentResult<Self> {
        Ok(Self::new(config, start.envs, &start.device, start.rng)?)
    }

    fn advance(&mut self, logger: &mut Logger) -> AgentResult<Episodes> {
        let stats = if self.experience.is_on_host() { self.step() } else { self.act_and_learn() }?;
        stats.metrics().for_each(|(key, value)| logger.log(key, value));
        Ok(stats.episodes)
    }

    fn report(&mut self, logger: &mut Logger) -> AgentResult<()> {
        let losses = self.with_losses(DqnStats::default())?.losses();
        losses.for_each(|(key, value)| logger.log(key, value));
        Ok(())
    }

    fn save<'a>(&'a self, writer: &mut Writer<'a>) -> AgentResult<()> {
        Ok(self.save(writer)?)
    }

    fn restore(&mut self, checkpoint: &Checkpoint) -> AgentResult<()> {
        Ok(self.restore(checkpoint)?)
    }

    fn inherit(&mut self, from: &Inheritance) -> AgentResult<()> {
        self.learner.target.hard_update(&self.learner.policy.0)?;
        Ok(self.experience.inherit(from)?)
    }

    fn policy(&self) -> &Self::Policy {
        &self.learner.policy
    }

    fn policy_mut(&mut self) -> &mut Self::Policy {
        &mut self.learner.policy
    }

    fn collector(&self) -> &Collector {
        self.experience.collector()
    }

    fn updates(&self) -> u64 {
        self.updates()
    }

    fn compile_status(&self) -> Option<&Status> {
        Some(self.compile_status())
    }
}
