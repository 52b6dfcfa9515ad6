//! Stoke's development tasks. `cargo xtask --help` lists them.

#![expect(clippy::print_stdout, clippy::print_stderr, reason = "this is a program")]

mod bench;
mod ci;
mod kit;
mod layering;
mod packages;
mod process;
mod python;
mod wheel;
mod workspace;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::python::Python;
use crate::workspace::Workspace;

/// Stoke's development tasks.
#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check formatting, dependency rules, lints, tests, docs and feature combinations.
    Ci {
        /// Add the wgpu and tch backends, and all that needs Python.
        #[arg(long)]
        full: bool,
    },
    /// Regenerate the test fixtures from PyTorch, Gymnasium and SciPy.
    Fixtures {
        /// Write nothing, and fail if a committed fixture differs.
        #[arg(long)]
        check: bool,
    },
    /// Check the releases' stored files and the packages, and run the long studies.
    ReleaseCheck,
    /// Train on MuJoCo and Atari, and compare the returns with published ones. It takes hours.
    PublishedReturns,
    /// Time Stoke beside stock Burn, PyTorch, Stable-Baselines3 and RLtools.
    Bench(bench::Options),
    /// Pack the programs and a script that try Stoke on a GPU host without Rust.
    GpuKit(kit::Options),
}

impl Task {
    fn run(self) -> Result<()> {
        let workspace = Workspace::find()?;
        match self {
            Self::Ci { full } => ci::run(&workspace, full),
            Self::Fixtures { check } => Python::set_up(&workspace)?.fixtures(check),
            Self::ReleaseCheck => ci::release_check(&workspace),
            Self::PublishedReturns => ci::published_returns(&workspace),
            Self::Bench(options) => bench::run(&workspace, &options),
            Self::GpuKit(options) => kit::pack(&workspace, &options),
        }
    }
}

fn main() -> ExitCode {
    match Task::parse().run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
