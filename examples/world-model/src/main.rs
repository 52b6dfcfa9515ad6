//! The whole command, with an agent that learns in imagination: `stoke-world-model train dreamer CartPole-v1`.

mod dreamer;
mod networks;

use std::process::ExitCode;

use stoke::prelude::*;

fn main() -> AgentResult<ExitCode> {
    let mut catalog = Catalog::builtin();
    catalog.register::<OffPolicyAgent<dreamer::Dreamer>>()?;
    Ok(stoke::cli::run(&catalog))
}
