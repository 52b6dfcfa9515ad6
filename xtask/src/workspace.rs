//! The checkout that a task works on, and the environment of the programs it starts there.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::process::Run;

/// Where the dynamic linker looks for libraries.
pub(crate) const LIBRARY_PATH: &str =
    if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };

/// The starts of the variables in which `cargo run` describes xtask itself. Build scripts watch
/// some of them, so passing them on would rebuild what a plain `cargo` call has built.
const LEAKED: [&str; 6] = [
    "CARGO_PKG_",
    "CARGO_MANIFEST_",
    "CARGO_BIN_",
    "CARGO_CRATE_",
    "CARGO_PRIMARY_PACKAGE",
    "OUT_DIR",
];

/// The part of `cargo metadata` that the tasks use.
#[derive(Debug, Deserialize)]
pub(crate) struct Workspace {
    #[serde(rename = "workspace_root")]
    pub(crate) root: PathBuf,
    #[serde(rename = "target_directory")]
    pub(crate) target: PathBuf,
    pub(crate) packages: Vec<Package>,
}

/// A member of the workspace.
#[derive(Debug, Deserialize)]
pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) dependencies: Vec<Dependency>,
    pub(crate) features: BTreeMap<String, Vec<String>>,
}

/// A dependency as a manifest declares it.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Dependency {
    pub(crate) name: String,
    /// `dev`, `build`, or none for a normal dependency.
    pub(crate) kind: Option<String>,
    pub(crate) optional: bool,
    pub(crate) features: Vec<String>,
}

impl Workspace {
    /// Finds the workspace around the current folder. No path is compiled in, since checkouts that
    /// share a target folder can share this binary.
    pub(crate) fn find() -> Result<Self> {
        let args = ["metadata", "--no-deps", "--format-version=1"];
        let json = Command::new("cargo").args(args).read()?;
        serde_json::from_str(&json).context("cannot read the output of `cargo metadata`")
    }

    /// A command that runs in the root, in the environment from which `cargo xtask` was called.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root);
        // pip compiles nothing, so Python must keep what it compiles on import.
        command.env_remove("PYTHONDONTWRITEBYTECODE");
        for (name, _) in env::vars_os() {
            if LEAKED.iter().any(|start| name.to_string_lossy().starts_with(start)) {
                command.env_remove(name);
            }
        }
        match env::join_paths(self.library_path()) {
            Ok(path) if !path.is_empty() => command.env(LIBRARY_PATH, path),
            _ => command.env_remove(LIBRARY_PATH),
        };
        command
    }

    /// The caller's library folders, without those that rustup and `cargo run` added.
    pub(crate) fn library_path(&self) -> Vec<PathBuf> {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let toolchain = variable("CARGO").map(|cargo| real(&cargo.with_file_name("../lib")));
        let is_added = |folder: &Path| {
            let folder = real(folder);
            folder.starts_with(real(&self.target))
                || (toolchain.as_ref())
                    .is_some_and(|lib| folder == *lib || folder.starts_with(lib.join("rustlib")))
        };
        folders(LIBRARY_PATH).into_iter().filter(|folder| !is_added(folder)).collect()
    }
}

/// The path in an environment variable. An empty variable counts as unset.
pub(crate) fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The folders in a variable such as `PATH`.
pub(crate) fn folders(name: &str) -> Vec<PathBuf> {
    variable(name).map_or_else(Vec::new, |list| env::split_paths(&list).collect())
}

/// The folder for what outlives a checkout. `.ci/run` follows the same rule.
pub(crate) fn cache() -> Result<PathBuf> {
    let folder = variable("STOKE_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("stoke")))
        .or_else(|| Some(env::home_dir()?.join(".cache/stoke")))
        .context("there is no home folder: set STOKE_CACHE")?;
    Ok(std::path::absolute(folder)?)
}
