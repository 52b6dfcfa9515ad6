//! The Python package, as its users get it.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{self, Command};
use std::{env, fs, io};

use anyhow::{Context, Result};

use crate::process::{Run, step};
use crate::python::Python;
use crate::workspace::Workspace;

const SCRIPT: &str = "tests/python/installed.py";
const NOTEBOOK: &str = "examples/notebook.ipynb";
/// What the notebook needs, at the versions of the requirements.
const FOR_NOTEBOOK: &str =
    "ipykernel matplotlib nbclient pandas --constraint tests/python/requirements.txt";

/// Builds the wheel, and returns its path.
pub(crate) fn build(workspace: &Workspace, python: &Python) -> Result<PathBuf> {
    let folder = workspace.target.join("wheel");
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    let mut pip = python.module("pip");
    pip.args(["wheel", "--no-deps", "--wheel-dir"]).arg(&folder).arg(".");
    pip.env("CARGO_TARGET_DIR", &workspace.target).stdout(io::stderr()).run()?;
    Ok(fs::read_dir(&folder)?.next().context("pip made no wheel")??.path())
}

/// Builds the wheel and unpacks it. It returns the folder to import it from.
pub(crate) fn unpack(workspace: &Workspace, python: &Python) -> Result<PathBuf> {
    let wheel = build(workspace, python)?;
    let folder = wheel.with_file_name("unpacked");
    python.module("zipfile").arg("--extract").arg(wheel).arg(&folder).run()?;
    Ok(folder)
}

/// Installs the wheel, and the last commit by its git URL, each in a new environment outside the checkout, and uses them there.
pub(crate) fn check(workspace: &Workspace, python: &Python) -> Result<()> {
    let wheel = step("the wheel", || build(workspace, python))?;
    let folder = env::temp_dir().join(format!("stoke-wheel-{}", process::id()));
    let check_both = || {
        step("the wheel, without Rust", || {
            let user = User::new(workspace, folder.join("wheel"))?;
            user.pip().arg(&wheel).env("PATH", user.bin()).run()?;
            user.run(&[])?;
            user.pip().args(FOR_NOTEBOOK.split(' ')).run()?;
            user.run(&[workspace.root.join(NOTEBOOK).as_os_str()])
        })?;
        step("the package from a git URL", || {
            let user = User::new(workspace, folder.join("git"))?;
            let url = format!("git+file://{}", workspace.root.display());
            user.pip().arg(url).env("CARGO_TARGET_DIR", &workspace.target).run()?;
            user.run(&[])
        })
    };
    check_both().and(fs::remove_dir_all(&folder).map_err(Into::into))
}

/// Someone with a new virtual environment in their `home`.
struct User<'a> {
    workspace: &'a Workspace,
    home: PathBuf,
}

impl<'a> User<'a> {
    fn new(workspace: &'a Workspace, home: PathBuf) -> Result<Self> {
        workspace.command("python3").args(["-m", "venv"]).arg(home.join("venv")).run()?;
        fs::copy(workspace.root.join(SCRIPT), home.join("script.py"))?;
        Ok(Self { workspace, home })
    }

    fn bin(&self) -> PathBuf {
        self.home.join("venv/bin")
    }

    fn pip(&self) -> Command {
        let mut pip = self.workspace.command(self.bin().join("pip"));
        pip.args(["install", "--quiet"]);
        pip
    }

    /// Runs the script, with nothing but the environment on the path.
    fn run(&self, arguments: &[&OsStr]) -> Result<()> {
        let mut python = Command::new(self.bin().join("python"));
        python.env_clear().envs([("HOME", &self.home), ("PATH", &self.bin())]);
        python.current_dir(&self.home).arg("script.py").args(arguments).read().map(drop)
    }
}
