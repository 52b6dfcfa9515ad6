//! That users can depend on the crates one by one, with any mix of features.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};

use crate::layering::{self, PROGRAMS};
use crate::process::{Run, step};
use crate::python::Python;
use crate::workspace::Workspace;

/// The features of `tests/consumer`. Each is a way in which a user may choose a backend.
const CONSUMERS: [&str; 5] = ["flex", "backend-only", "wgpu", "tch", "mixed"];

/// Type-checks each library alone and, if `full`, a consumer of each backend. It ends early once
/// `is_over` is set.
///
/// Most of these compile Burn again, on one core for much of the time. So they are made to run beside the
/// other checks: quietly, at low priority and in a target folder of their own.
pub(crate) fn check(workspace: &Workspace, full: bool, is_over: &AtomicBool) -> Result<()> {
    let cargo = |args: &str| {
        let mut command = workspace.command(if cfg!(unix) { "nice" } else { "cargo" });
        command.args(cfg!(unix).then_some("cargo")).args(args.split(' '));
        command
            .args(["--locked", "--quiet"])
            .env("CARGO_TARGET_DIR", workspace.target.join("alone"));
        command
    };
    let mut jobs =
        vec!["package --workspace --no-verify --exclude-lockfile --allow-dirty".to_owned()];
    for library in workspace.packages.iter().filter(|it| !PROGRAMS.contains(&it.name.as_str())) {
        let name = &library.name;
        if layering::is_without_burn(name) {
            let tree = cargo(&format!("tree -p {name} --edges=normal --prefix=none")).read()?;
            ensure!(!tree.lines().any(|line| line.starts_with("burn")), "{name} pulls in Burn");
        }
        jobs.push(format!("check -p {name}"));
        if library.features.contains_key("flex") {
            jobs.push(format!("check -p {name} --features=flex"));
        }
    }
    if full {
        for features in ["flex", "backend-only", "wgpu", "tch,no-libtorch"] {
            jobs.push(format!("check -p stoke-consumer --tests --features={features}"));
        }
    }
    jobs.iter().try_for_each(|job| {
        ensure!(!is_over.load(Relaxed), "another check has failed");
        cargo(job).run()
    })
}

/// Makes `cargo test --workspace` run a consumer for which Burn has more backends than Stoke. Burn gets the
/// features that it has in the full tests, so only Stoke's crates are compiled again.
pub(crate) fn run_mixed_consumer(mut cargo_test: Command) -> Result<()> {
    cargo_test.args(["--test=consumer", "--features=mixed,burn-as-in-ci,mpi"]).run()
}

/// Builds each consumer by itself, and runs it.
pub(crate) fn run_consumers(workspace: &Workspace, python: &Python) -> Result<()> {
    CONSUMERS.into_iter().try_for_each(|feature| {
        step(&format!("a consumer with {feature}"), || {
            (workspace.command("cargo").envs(python.cargo_env()?))
                .args(["test", "--locked", "-p", "stoke-consumer", "--features", feature])
                .run()
        })
    })
}
