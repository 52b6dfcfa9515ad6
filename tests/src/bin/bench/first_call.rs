//! What compiling adds to the start of a run.

use anyhow::{Result, ensure};
use burn::nn::{Lstm, LstmConfig};
use burn::tensor::{Device, Distribution, Tensor};
use clap::Args;
use stoke_agents::{Ppo, PpoConfig};
use stoke_compile::{Compiled, Status};
use stoke_envs::Registry;
use stoke_rng::Rng;

use crate::timing::timed;

const ENV: &str = "CartPole-v1";

#[derive(Debug, Args)]
pub(crate) struct FirstCall {
    #[arg(value_parser = ["stoke"])]
    contender: String,
    /// Time an LSTM that is unrolled for this many steps, and not PPO.
    #[arg(long)]
    unroll: Option<usize>,
}

impl FirstCall {
    /// The seconds by which the first step of PPO's preset outlasts the second, in a new process. That
    /// step records, plans and checks the update, and also acting and the values.
    pub(crate) fn time(&self, device: &Device, rng: Rng) -> Result<f64> {
        if let Some(steps) = self.unroll {
            return unrolled(steps, device);
        }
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

/// The seconds of a first call, which also runs the function in eager Burn for its check.
fn unrolled(steps: usize, device: &Device) -> Result<f64> {
    let mut lstm = LstmConfig::new(64, 64, true).init(device);
    let inputs = Tensor::<3>::random([16, steps, 64], Distribution::Default, device);
    let mut update = Compiled::new(|lstm: &Lstm, x| lstm.forward(x, None).0.square().mean());
    let time = timed(|| {
        update.loss(&mut lstm, inputs);
        Ok(())
    })?;
    ensure!(*update.status() == Status::Compiled, "the update {}", update.status());
    Ok(time.as_secs_f64())
}
