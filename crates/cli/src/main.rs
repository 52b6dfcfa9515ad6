//! The `stoke` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    stoke_cli::run(&stoke_cli::Catalog::builtin())
}
