//! The pinned Python environment, which holds the reference libraries and LibTorch.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result};

use crate::process::{Run, step};
use crate::workspace::{self, LIBRARY_PATH, Workspace};

const REQUIREMENTS: &str = "tests/python/requirements.txt";

/// A virtual environment with the requirements installed.
#[derive(Debug)]
pub(crate) struct Python<'a> {
    workspace: &'a Workspace,
    cache: PathBuf,
    venv: PathBuf,
}

impl<'a> Python<'a> {
    /// Creates the environment if there is none, and installs the requirements if they changed.
    pub(crate) fn set_up(workspace: &'a Workspace) -> Result<Self> {
        let cache = workspace::cache()?;
        let python = Self { workspace, venv: cache.join("venv"), cache };
        step("Python environment", || python.install())?;
        Ok(python)
    }

    fn install(&self) -> Result<()> {
        let requirements = fs::read(self.workspace.root.join(REQUIREMENTS))
            .with_context(|| format!("cannot read {REQUIREMENTS}"))?;
        let stamp = self.venv.join("installed-requirements.txt");
        if !self.interpreter().exists() || !self.venv.join("bin/pip").exists() {
            self.workspace.command("python3").args(["-m", "venv"]).arg(&self.venv).run()?;
        } else if fs::read(&stamp).is_ok_and(|installed| installed == requirements) {
            return Ok(());
        }
        // An install that stops halfway must not pass for the one before it.
        let write_stamp = |text: &[u8]| {
            fs::write(&stamp, text).with_context(|| format!("cannot write {}", stamp.display()))
        };
        write_stamp(b"")?;
        let mut pip = self.module("pip");
        pip.args(["install", "--no-compile", "-r", REQUIREMENTS]).stdout(io::stderr()).run()?;
        write_stamp(&requirements)
    }

    pub(crate) fn interpreter(&self) -> PathBuf {
        self.venv.join("bin/python")
    }

    /// The interpreter, able to import from `tests/python`.
    pub(crate) fn command(&self) -> Command {
        let mut command = self.workspace.command(self.interpreter());
        command.env("PYTHONPATH", self.workspace.root.join("tests/python"));
        command
    }

    /// `python -m name`.
    pub(crate) fn module(&self, name: &str) -> Command {
        let mut command = self.command();
        command.args(["-m", name]);
        command
    }

    /// The folder that the packages are in.
    pub(crate) fn packages(&self) -> Result<PathBuf> {
        let script = "import sysconfig; print(sysconfig.get_path('platlib'))";
        Ok(self.command().args(["-c", script]).read()?.into())
    }

    /// The variables with which cargo links this PyTorch's LibTorch and tests find this Python.
    /// Such a build goes to the cache folder, unless the caller chose a target folder.
    pub(crate) fn cargo_env(&self) -> Result<Vec<(&'static str, OsString)>> {
        let libtorch = self.packages()?.join("torch/lib");
        let prepend = |first: PathBuf, mut folders: Vec<PathBuf>| {
            folders.retain(|folder| *folder != first);
            env::join_paths([first].into_iter().chain(folders))
        };
        let target = workspace::variable("CARGO_TARGET_DIR").map(|_| self.workspace.target.clone());
        Ok(vec![
            ("CARGO_TARGET_DIR", target.unwrap_or_else(|| self.cache.join("target")).into()),
            ("VIRTUAL_ENV", self.venv.clone().into()),
            ("PATH", prepend(self.venv.join("bin"), workspace::folders("PATH"))?),
            ("LIBTORCH_USE_PYTORCH", "1".into()),
            (LIBRARY_PATH, prepend(libtorch, self.workspace.library_path())?),
            ("STOKE_PYTHON", self.interpreter().into()),
        ])
    }

    /// Checks the format, lints and types of all Python source.
    pub(crate) fn lint(&self) -> Result<()> {
        step("ruff check", || self.module("ruff").arg("check").run())?;
        step("ruff format", || self.module("ruff").args(["format", "--check"]).run())?;
        step("mypy", || self.module("mypy").arg("--cache-dir").arg(self.cache.join("mypy")).run())
    }

    /// Writes the fixtures, or with `check` compares fresh ones with those in the checkout.
    pub(crate) fn fixtures(&self, check: bool) -> Result<()> {
        step("fixtures", || self.module("regenerate").args(check.then_some("--check")).run())
    }
}
