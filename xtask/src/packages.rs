//! That users can depend on the crates one by one, with any mix of features.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::layering::{self, PROGRAMS};
use crate::process::{Run, step};
use crate::workspace::Workspace;

type Variables = [(&'static str, OsString)];

/// The features of `tests/consumer`. Each is a way in which a user may choose a backend.
const CONSUMERS: [&str; 5] = ["flex", "wgpu", "tch", "backend-only", "mixed"];

fn cargo(workspace: &Workspace, env: &Variables, args: &str) -> Command {
    let mut command = workspace.command("cargo");
    command.args(args.split(' ')).arg("--locked").envs(env.iter().cloned());
    command
}

/// Checks each library alone, and that all of them can be packaged.
pub(crate) fn check(workspace: &Workspace, env: &Variables) -> Result<()> {
    let cargo = |args: String| cargo(workspace, env, &args);
    let packages = workspace.packages.iter();
    let libraries = packages.filter(|package| !PROGRAMS.contains(&package.name.as_str()));
    step("each library alone", || {
        for library in libraries {
            let name = &library.name;
            if layering::is_without_burn(name) {
                let tree = cargo(format!("tree -p {name} --edges=normal --prefix=none")).read()?;
                ensure!(!tree.lines().any(|line| line.starts_with("burn")), "{name} pulls in Burn");
            }
            cargo(format!("check -p {name}")).run()?;
            if library.features.contains_key("flex") {
                cargo(format!("check -p {name} --features=flex")).run()?;
            }
        }
        Ok(())
    })?;
    step("packages", || {
        cargo("package --workspace --no-verify --exclude-lockfile --allow-dirty --quiet".into())
            .run()
    })
}

/// Type-checks a consumer of each backend, and runs one for which Burn has more backends than Stoke.
pub(crate) fn check_consumers(workspace: &Workspace, env: &Variables) -> Result<()> {
    let cargo = |args: &str| cargo(workspace, env, args);
    step("a consumer of each backend", || {
        ["flex", "backend-only", "wgpu", "tch,no-libtorch"].into_iter().try_for_each(|features| {
            cargo(&format!("check -p stoke-consumer --tests --features={features}")).run()
        })
    })?;
    step("a consumer with Burn's own backends", || {
        // Burn gets the features that it has in the tests, so only Stoke's crates are compiled again.
        cargo("test --workspace --test=consumer --features=mixed,burn-as-in-ci,mpi").run()
    })
}

/// Builds each consumer by itself, and runs it. Each compiles Burn again.
pub(crate) fn run_consumers(workspace: &Workspace, env: &Variables) -> Result<()> {
    CONSUMERS.into_iter().try_for_each(|feature| {
        let args = format!("test -p stoke-consumer --features={feature}");
        step(&format!("a consumer with {feature}"), || cargo(workspace, env, &args).run())
    })
}
