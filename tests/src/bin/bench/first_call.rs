//! What compiling adds to the start of a run.

use anyhow::{Result, ensure};
use burn::tensor::Device;
use clap::Args;
use stoke_agents::{Ppo, PpoConfig};
use stoke_compile::Status;
use stoke_envs::Registry;
use stoke_rng::Rng;

use crate::timing::timed;

const ENV: &str = "CartPole-v1";

#[derive(Debug, Args)]
pub(crate) struct FirstCall {
    #[arg(value_parser = ["stoke"])]
    contender: String,
}

impl FirstCall {
    /// The seconds by which the first step of PPO's preset outlasts the second, in a new process. That
    /// step records, plans and checks the update, and also acting and the values.
    pub(crate) fn time(&self, device: &Device, rng: Rng) -> Result<f64> {
        let config = PpoConfig::preset(ENV);
        let envs = Registry::builtin().make_vec(ENV, config.num_envs)?;
        let mut agent = Ppo::new(config, envs, device, rng)?;
        let mut step = || timed(|| Ok(agent.step().map(drop)?));
        let (first, second) = (step()?, step()?);
        ensure!(
            *agent.compile_status() == Status::Compiled,
            "the update {}",
            agent.compile_status()
        );
        Ok(first.saturating_sub(second).as_secs_f64())
    }
}
