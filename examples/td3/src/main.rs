//! The whole command, with one more algorithm and env: `stoke-td3 train td3 Slider-v0`.

mod slider;
mod td3;

use std::process::ExitCode;

use stoke::prelude::*;

fn main() -> AgentResult<ExitCode> {
    let mut catalog = Catalog::builtin();
    catalog.register::<OffPolicyAgent<td3::Td3>>()?;
    catalog.envs_mut().register("Slider-v0", || TimeLimit::new(slider::Slider::new(), 20))?;
    Ok(stoke::cli::run(&catalog))
}
