//! Times Stoke and its rivals in turn, so that a change in the machine's speed hits them alike.

mod cases;
mod command;
mod report;
mod rltools;

use std::env;
use std::env::consts::EXE_SUFFIX;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use self::cases::{CASES, Case, Contender};
use crate::process::{Run, step};
use crate::python::Python;
use crate::wheel;
use crate::workspace::Workspace;

#[derive(Debug, clap::Args)]
pub(crate) struct Options {
    /// Run only the cases whose name contains this, in any letter case.
    filter: Option<String>,
    /// How often each contender runs [default: each case's own number].
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
}

/// The JSON that a contender prints last, or that `stoke train` leaves in `summary.json`.
#[derive(Debug, Deserialize)]
struct Measurement {
    /// The time of one operation, or of a whole training run.
    #[serde(alias = "train_seconds")]
    seconds: f64,
    peak_mb: Option<f64>,
    updates: Option<u64>,
    eval_return_mean: Option<f64>,
}

/// Runs the chosen cases, and prints a Markdown report.
pub(crate) fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    let cases = select(options.filter.as_deref().unwrap_or_default())?;
    let python = Python::set_up(workspace)?;
    let contenders = || cases.iter().flat_map(|case| case.contenders);
    let package = (contenders().any(|it| matches!(it, Contender::Package)))
        .then(|| step("the wheel", || wheel::unpack(workspace, &python)))
        .transpose()?;
    let bench = Bench { workspace, python, package };
    step("release build", || {
        if contenders().all(|it| matches!(it, Contender::Package | Contender::Python(_))) {
            return Ok(());
        }
        // `--examples` brings in the features of dev-dependencies, so `release-check` shares the build.
        let args = ["build", "--workspace", "--locked", "--release", "--bins", "--examples"];
        workspace.command("cargo").args(args).arg("--features=mpi").run()
    })?;

    let machine = report::machine(workspace, &bench.python)?;
    let mut table = report::HEADER.to_owned();
    let outcome = cases.into_iter().try_for_each(|case| {
        let rounds = options.rounds.unwrap_or(case.rounds);
        table += &report::rows(case, &step(case.name, || bench.race(case, rounds))?);
        Ok(())
    });
    // A case that fails does not cost the results before it.
    println!("{table}\n{machine}");
    outcome
}

fn select(filter: &str) -> Result<Vec<&'static Case>> {
    let matches = |case: &&Case| case.name.to_lowercase().contains(&filter.to_lowercase());
    let cases: Vec<_> = CASES.iter().filter(matches).collect();
    let names: String = CASES.iter().flat_map(|case| ["\n  ", case.name]).collect();
    ensure!(!cases.is_empty(), "no case has `{filter}` in its name. The cases are:{names}");
    Ok(cases)
}

struct Bench<'a> {
    workspace: &'a Workspace,
    python: Python<'a>,
    /// Where the Python package is imported from, if a case needs it.
    package: Option<PathBuf>,
}

impl Bench<'_> {
    /// Each contender's measurements. The number of a round is its seed.
    fn race(&self, case: &Case, rounds: u32) -> Result<Vec<Vec<Measurement>>> {
        let mut results: Vec<_> = case.contenders.iter().map(|_| Vec::new()).collect();
        for round in 0..rounds {
            for (&contender, results) in case.contenders.iter().zip(&mut results) {
                let name = contender.name();
                let json = self.play(case, contender, round)?;
                let result: Measurement = serde_json::from_str(&json)
                    .with_context(|| format!("{name} gave `{json}`, which is no measurement"))?;
                ensure!(result.seconds > 0.0, "{name} claims to take {} s", result.seconds);
                let time = report::duration(result.seconds);
                eprintln!("round {} of {rounds}: {name} {time}", round + 1);
                results.push(result);
            }
        }
        Ok(results)
    }

    /// Runs a contender once, and returns its JSON.
    fn play(&self, case: &Case, contender: Contender, seed: u32) -> Result<String> {
        let threads = case.threads.to_string();
        let last_line = |command: &mut Command| -> Result<String> {
            command.args(case.args).args(["--threads", &threads, "--seed", &seed.to_string()]);
            Ok(command.read()?.lines().last().unwrap_or_default().to_owned())
        };
        match contender {
            Contender::Rust(name) => last_line(self.binary("bench").args([case.job, name])),
            Contender::Python(_) | Contender::Package => {
                let (mut python, tests) =
                    (self.python.module("bench"), self.workspace.root.join("tests/python"));
                python.env("PYTHONPATH", env::join_paths(self.package.iter().chain([&tests]))?);
                last_line(with_blas(&mut python, &threads).args([case.job, contender.name()]))
            }
            Contender::Rltools => {
                let program = rltools::program(self.workspace, &self.python)?;
                let mut rltools = self.workspace.command(program);
                with_blas(&mut rltools, "1").args([case.job, &seed.to_string()]).read()
            }
            Contender::Peak(work) => {
                self.binary("bench").args(["peak", &work.to_string(), "--threads", &threads]).read()
            }
            _ => command::play(self, case, contender, seed),
        }
    }

    fn binary(&self, name: &str) -> Command {
        let mut command = self
            .workspace
            .command(self.workspace.target.join(format!("release/{name}{EXE_SUFFIX}")));
        command.env("STOKE_PYTHON", self.python.interpreter());
        command
    }
}

/// Gives a rival's linear algebra this many threads, and the best kernels for the processor.
fn with_blas<'a>(command: &'a mut Command, threads: &str) -> &'a mut Command {
    // These two pin OpenBLAS to an older processor's kernels.
    command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
    command.envs(["OMP", "MKL", "OPENBLAS"].map(|pool| (format!("{pool}_NUM_THREADS"), threads)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_picks_cases_or_lists_them() {
        assert_eq!(select("").unwrap().len(), CASES.len());
        assert!(select("cartpole").unwrap().iter().all(|case| case.name.contains("CartPole")));
        assert!(select("chess").unwrap_err().to_string().contains("ppo Pendulum-v1"));
    }
}
