//! The whole command, with two built-in algorithms on networks of its own:
//! `stoke-own-networks train residual-sac Pendulum-v1`, and `train gru-ppo CartPole-v1`.

mod gru;
mod residual;

use std::process::ExitCode;

use stoke::prelude::*;

fn main() -> AgentResult<ExitCode> {
    let mut catalog = Catalog::builtin();
    catalog.register::<Sac<residual::Settings>>()?;
    catalog.register::<Ppo<gru::Settings>>()?;
    Ok(stoke::cli::run(&catalog))
}
