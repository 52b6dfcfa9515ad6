//! The three algorithms behind one face.

use std::path::Path;

use anyhow::Result;
use burn::module::Module;
use burn::tensor::Device;
use stoke_agents::{Dqn, DqnConfig, Episodes, Greedy, Ppo, PpoConfig, Sac, SacConfig};
use stoke_ckpt::{Checkpoint, Writer};
use stoke_envs::VecEnv;
use stoke_log::Logger;
use stoke_rng::Rng;

use crate::init_from;
use crate::player::Player;

/// Evaluates `$body` with what is inside a value of an enum that has a variant for each algorithm.
macro_rules! with_any {
    ($enum:ident: $value:expr, $inner:ident => $body:expr) => {
        match $value {
            $enum::Ppo($inner) => $body,
            $enum::Sac($inner) => $body,
            $enum::Dqn($inner) => $body,
        }
    };
}

/// Evaluates `$body` with the module that an [`Agent`] acts by.
macro_rules! with_policy {
    ($agent:expr, $policy:ident => $body:expr) => {
        match $agent {
            Agent::Ppo(agent) => match agent.policy() {
                $policy => $body,
            },
            Agent::Sac(agent) => match agent.policy() {
                $policy => $body,
            },
            Agent::Dqn(agent) => match agent.network() {
                $policy => $body,
            },
        }
    };
}
pub(crate) use {with_any, with_policy};

#[derive(Clone, Debug)]
pub(crate) enum AgentConfig {
    Ppo(PpoConfig),
    Sac(SacConfig),
    Dqn(DqnConfig),
}

impl AgentConfig {
    pub(crate) fn steps(&self) -> u64 {
        with_any!(Self: self, config => config.steps)
    }

    pub(crate) fn num_envs(&self) -> usize {
        with_any!(Self: self, config => config.num_envs)
    }
}

pub(crate) enum Agent {
    Ppo(Box<Ppo>),
    Sac(Box<Sac>),
    Dqn(Box<Dqn>),
}

impl Agent {
    pub(crate) fn new(
        config: &AgentConfig,
        envs: Box<dyn VecEnv>,
        device: &Device,
        rng: Rng,
    ) -> Result<Self> {
        Ok(match config.clone() {
            AgentConfig::Ppo(config) => Self::Ppo(Ppo::new(config, envs, device, rng)?.into()),
            AgentConfig::Sac(config) => Self::Sac(Sac::new(config, envs, device, rng)?.into()),
            AgentConfig::Dqn(config) => Self::Dqn(Dqn::new(config, envs, device, rng)?.into()),
        })
    }

    /// Steps, and logs the algorithm's own numbers.
    pub(crate) fn step(&mut self, logger: &mut Logger) -> Result<Episodes> {
        with_any!(Self: self, agent => {
            let stats = agent.step()?;
            stats.metrics().for_each(|(key, value)| logger.log(key, value));
            Ok(stats.episodes)
        })
    }

    pub(crate) fn init_from(&mut self, file: &Path) -> Result<()> {
        match self {
            Self::Ppo(agent) => init_from::load(file, agent.policy_mut()),
            Self::Sac(agent) => init_from::load(file, agent.policy_mut()),
            Self::Dqn(agent) => init_from::load(file, agent.network_mut()),
        }
    }

    pub(crate) fn player(&self) -> Player {
        match self {
            Self::Ppo(agent) => Box::new(agent.policy().valid()),
            Self::Sac(agent) => Box::new(agent.policy().valid()),
            Self::Dqn(agent) => Box::new(Greedy(agent.network().valid())),
        }
    }

    pub(crate) fn save<'a>(&'a self, writer: &mut Writer<'a>) -> Result<()> {
        Ok(with_any!(Self: self, agent => agent.save(writer))?)
    }

    pub(crate) fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        Ok(with_any!(Self: self, agent => agent.restore(checkpoint))?)
    }

    pub(crate) fn envs(&self) -> &dyn VecEnv {
        with_any!(Self: self, agent => agent.envs())
    }

    pub(crate) fn is_finished(&self) -> bool {
        with_any!(Self: self, agent => agent.is_finished())
    }

    pub(crate) fn steps(&self) -> u64 {
        with_any!(Self: self, agent => agent.steps())
    }

    pub(crate) fn updates(&self) -> u64 {
        with_any!(Self: self, agent => agent.updates())
    }
}
