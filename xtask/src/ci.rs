//! The checks that a change must pass, and the longer ones that a release must.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;
use std::{panic, thread};

use anyhow::Result;

use crate::process::{Run, step};
use crate::python::Python;
use crate::workspace::Workspace;
use crate::{layering, packages, wheel};

/// An ignored test with this in its name is a long study.
const RELEASE_CHECK: &str = "release_check";
/// The tests of the files that a release stored.
const STORED_FILES: &str = "released::";
/// The studies that take hours.
const PUBLISHED_RETURNS: &str = "published_returns::";

/// Runs the checks, quickest first, and stops at the first that fails.
pub(crate) fn run(workspace: &Workspace, full: bool) -> Result<()> {
    let start = Instant::now();
    step("rustfmt", || workspace.command("cargo").args(["fmt", "--all", "--check"]).run())?;
    step("dependency rules", || layering::check(&workspace.packages))?;

    let has_failed = AtomicBool::new(false);
    thread::scope(|scope| {
        let alone = scope
            .spawn(|| step("each crate alone", || packages::check(workspace, full, &has_failed)));
        together(workspace, full).inspect_err(|_| has_failed.store(true, Relaxed))?;
        alone.join().unwrap_or_else(|panic| panic::resume_unwind(panic))
    })?;
    eprintln!("==> all checks passed in {:.1} s", start.elapsed().as_secs_f64());
    Ok(())
}

/// The checks of the whole workspace.
fn together(workspace: &Workspace, full: bool) -> Result<()> {
    let mut env = Vec::new();
    if full {
        let python = Python::set_up(workspace)?;
        python.lint()?;
        python.fixtures(true)?;
        env = python.cargo_env()?;
    }
    let cargo = |action: &str| {
        let mut command = workspace.command("cargo");
        command.args([action, "--workspace", "--locked"]).envs(env.iter().cloned());
        command
    };

    // Cargo compiles Burn again for each selection of packages and features, so these steps share
    // one. `cuda` is never in it: its build script needs the network.
    let with_backends = |action: &str| {
        let mut command = cargo(action);
        command.args(full.then_some("--features=wgpu,tch,mpi"));
        command
    };
    step("clippy", || {
        with_backends("clippy").args(["--all-targets", "--", "-D", "warnings"]).run()
    })?;
    step("tests", || {
        let all = ["--include-ignored", "--skip", RELEASE_CHECK, "--skip", PUBLISHED_RETURNS];
        let ignored: &[&str] = if full { &all } else { &[] };
        with_backends("test").args(["--tests", "--no-fail-fast", "--"]).args(ignored).run()
    })?;
    step("doctests", || with_backends("test").args(["--doc", "--no-fail-fast"]).run())?;
    step("rustdoc", || {
        // `--examples` brings in the features of dev-dependencies, so clippy's build is reused.
        let args = ["--no-deps", "--lib", "--examples"];
        with_backends("doc").args(args).env("RUSTDOCFLAGS", "-D warnings").run()
    })
}

/// Checks the files that the releases stored, the long studies, and the crates as users get them.
pub(crate) fn release_check(workspace: &Workspace) -> Result<()> {
    let python = Python::set_up(workspace)?;
    step("stored files", || studies(workspace, &python, STORED_FILES))?;
    step("long studies", || studies(workspace, &python, RELEASE_CHECK))?;
    step("an example from the packages", || packages::run_outside(workspace))?;
    wheel::check(workspace, &python)?;
    packages::run_consumers(workspace, &python)
}

pub(crate) fn published_returns(workspace: &Workspace) -> Result<()> {
    let python = Python::set_up(workspace)?;
    step("published returns", || studies(workspace, &python, PUBLISHED_RETURNS))
}

/// Runs the tests with `filter` in their name: optimised, one at a time, and with their output shown.
fn studies(workspace: &Workspace, python: &Python, filter: &str) -> Result<()> {
    (workspace.command("cargo"))
        .env("STOKE_PYTHON", python.interpreter())
        .args(
            "test --workspace --locked --release --features=mpi --tests --no-fail-fast --"
                .split(' '),
        )
        .args(["--include-ignored", "--nocapture", "--test-threads", "1", filter])
        .run()
}
