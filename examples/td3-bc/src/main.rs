//! The whole command with an offline algorithm: `stoke-td3-bc train td3-bc Pendulum-v1 --set dataset=FILE`.
//! `record-pendulum` writes such a file.

mod td3_bc;

use std::process::ExitCode;

use stoke::prelude::*;

fn main() -> AgentResult<ExitCode> {
    let mut catalog = Catalog::builtin();
    catalog.register::<OfflineAgent<td3_bc::Td3Bc>>()?;
    Ok(stoke::cli::run(&catalog))
}
