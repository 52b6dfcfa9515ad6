//! The three algorithms behind one face.

use std::path::Path;

use anyhow::{Result, ensure};
use burn::module::Module;
use burn::tensor::Device;
use stoke_agents::{Dqn, DqnConfig, Episodes, Greedy, Ppo, PpoConfig, Sac, SacConfig};
use stoke_ckpt::{Checkpoint, Writer};
use stoke_dist::World;
use stoke_envs::VecEnv;
use stoke_log::Logger;

use crate::player::Player;
use crate::settings::{Algo, Settings};
use crate::{envs, init_from};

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

    fn num_envs(&self) -> usize {
        with_any!(Self: self, config => config.num_envs)
    }
}

pub(crate) enum Agent {
    Ppo(Box<Ppo>),
    Sac(Box<Sac>),
    Dqn(Box<Dqn>),
}

impl Agent {
    /// This rank's agent at its first step, and its device.
    pub(crate) fn new(Settings { run, agent }: &Settings, world: &World) -> Result<(Self, Device)> {
        let ranks = world.size();
        ensure!(
            ranks == 1 || run.algo == Algo::Ppo,
            "only ppo runs on several ranks, and there are {ranks}"
        );
        if let Some(threads) = run.threads {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build_global()?;
        }
        let device = world.device(&run.device)?.autodiff();
        let mut rng = stoke_backend::seed(&device, run.seed);
        let envs = envs::for_training(run, agent.num_envs().div_ceil(ranks))?;
        let agent = match agent.clone() {
            AgentConfig::Ppo(config) => {
                let (observations, actions) = (envs.observation_space(), envs.action_space());
                let policy = config.policy.init(observations, actions, &device, &mut rng)?;
                Self::Ppo(
                    Ppo::distributed(config, policy, envs, &device, rng, world.clone())?.into(),
                )
            }
            AgentConfig::Sac(config) => Self::Sac(Sac::new(config, envs, &device, rng)?.into()),
            AgentConfig::Dqn(config) => Self::Dqn(Dqn::new(config, envs, &device, rng)?.into()),
        };
        Ok((agent, device))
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
