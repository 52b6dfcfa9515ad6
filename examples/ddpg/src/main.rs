//! The whole command, with one more algorithm and env: `stoke-ddpg train ddpg Slider-v0`.

mod ddpg;
mod slider;

use std::process::ExitCode;

use stoke::prelude::*;

fn main() -> AgentResult<ExitCode> {
    let mut catalog = Catalog::builtin();
    catalog.register::<OffPolicyAgent<ddpg::Ddpg>>()?;
    catalog.envs_mut().register("Slider-v0", || TimeLimit::new(slider::Slider::new(), 20))?;
    Ok(stoke::cli::run(&catalog))
}
