//! Builds the RLtools contender, against the headers in the Python package `rltools`.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::report;
use crate::process::{Run, step};
use crate::python::Python;
use crate::workspace::{self, Workspace};

const SOURCE: &str = "tests/cpp/rltools.cpp";
const FLAGS: &str = "-std=c++17 -Ofast -march=native -DRL_TOOLS_BACKEND_ENABLE_OPENBLAS -lopenblas";

/// The program, which is compiled unless the cache has it for this source and this processor.
pub(super) fn program(workspace: &Workspace, python: &Python) -> Result<PathBuf> {
    let package = |attribute: &str| {
        let script = format!(
            "from importlib.metadata import distribution; print(distribution('rltools').{attribute})"
        );
        python.command().args(["-c", &script]).read()
    };
    let source =
        fs::read(workspace.root.join(SOURCE)).with_context(|| format!("cannot read {SOURCE}"))?;
    let mut hasher = DefaultHasher::new();
    (source, FLAGS, package("version")?, report::processor(workspace)).hash(&mut hasher);
    let program = workspace::cache()?.join(format!("rltools-{:016x}", hasher.finish()));
    if !program.exists() {
        let headers = package("locate_file('rltools/external/rl_tools/include')")?;
        // A build that is cut short must not pass for the program.
        let partial = program.with_extension("partial");
        step("RLtools build", || {
            let mut compiler = workspace.command("g++");
            compiler.args([SOURCE, "-I", &headers]).args(FLAGS.split(' '));
            compiler.arg("-o").arg(&partial).run().context("RLtools needs g++ and OpenBLAS")
        })?;
        fs::rename(&partial, &program)
            .with_context(|| format!("cannot write {}", program.display()))?;
    }
    Ok(program)
}
