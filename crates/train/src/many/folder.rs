//! The folder that holds a sweep's runs, or one for each seed.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use same_file::Handle;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use stoke_ckpt::write_atomic;

use super::defaults::Defaults;
use super::format_1;
use crate::changes::{Change, changes};

const FORMAT: u64 = 2;
const MANIFEST: &str = "plan.json";
pub(super) const TRIAL: &str = "trial_";
/// The file in a trial's folder that holds its number and parameters.
pub(super) const TRIAL_FILE: &str = "trial.json";
const SEED: &str = "seed_";

/// Locked until this value is dropped or the process dies.
#[derive(Debug)]
pub(super) struct Folder {
    path: PathBuf,
    lock: Handle,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Manifest {
    format: u64,
    /// What was asked for. Going on with the folder must ask for the same.
    #[serde(default)]
    plan: Value,
    #[serde(default)]
    defaults: Defaults,
}

impl Folder {
    /// Starts `plan` in `path`, or goes on with it there, and stores `defaults`. A folder with another plan is
    /// refused, unless each change `is_harmless`.
    pub(super) fn open(
        path: PathBuf,
        plan: Value,
        defaults: &Defaults,
        is_harmless: &dyn Fn(&Change) -> bool,
    ) -> Result<Self> {
        started(&path, &plan, is_harmless)?;
        let lock = lock(&path)?;
        // A rival may have come and gone before the lock was taken.
        let stored = started(&path, &plan, is_harmless)?;
        let plan = stored.as_ref().map_or(plan, |stored| stored.plan.clone());
        let manifest = Manifest { format: FORMAT, plan, defaults: defaults.clone() };
        if stored.as_ref() != Some(&manifest) {
            write_json(&path.join(MANIFEST), &manifest)?;
        }
        Ok(Self { path, lock: Handle::from_file(lock)? })
    }

    /// It is an error if the folder is no longer there, for another may be.
    pub(super) fn path(&self) -> Result<&Path> {
        let is_here =
            Handle::from_path(self.path.join(".lock")).is_ok_and(|there| there == self.lock);
        ensure!(
            is_here,
            "{} was moved, removed or replaced while its runs went on",
            self.path.display()
        );
        Ok(&self.path)
    }

    pub(super) fn trial(&self, number: u64) -> Result<PathBuf> {
        Ok(self.path()?.join(format!("{TRIAL}{number:04}")))
    }

    pub(super) fn seed(&self, seed: u64) -> Result<PathBuf> {
        Ok(self.path()?.join(format!("{SEED}{seed}")))
    }
}

/// The defaults that the runs in `folder` began with. A new folder has none.
pub(super) fn stored_defaults(folder: &Path) -> Result<Defaults> {
    match read_manifest(folder)? {
        Some(Manifest { format: 1, plan, .. }) => format_1::defaults(folder, &plan),
        manifest => Ok(manifest.map(|manifest| manifest.defaults).unwrap_or_default()),
    }
}

fn read_manifest(folder: &Path) -> Result<Option<Manifest>> {
    #[derive(Deserialize)]
    struct Version {
        format: u64,
    }
    let file = folder.join(MANIFEST);
    let Some(Version { format }) = read_json(&file)? else { return Ok(None) };
    ensure!(
        format <= FORMAT,
        "{} has format version {format}, and this release reads up to version {FORMAT}",
        folder.display()
    );
    read_json(&file)
}

pub(super) fn read_json<T: DeserializeOwned>(file: &Path) -> Result<Option<T>> {
    let read = || match fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => anyhow::Ok(None),
        bytes => Ok(Some(serde_json::from_slice(&bytes?)?)),
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}

pub(super) fn write_json(file: &Path, value: &impl Serialize) -> Result<()> {
    Ok(write_atomic(file, serde_json::to_string_pretty(value)? + "\n")?)
}

fn lock(folder: &Path) -> Result<File> {
    let shown = folder.display();
    let file = fs::create_dir_all(folder)
        .and_then(|()| {
            File::options().append(true).read(true).create(true).open(folder.join(".lock"))
        })
        .with_context(|| format!("cannot write in {shown}"))?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            bail!("{shown} is locked by another process; wait for it to end, or stop it")
        }
        Err(TryLockError::Error(error)) => {
            tracing::warn!("cannot lock {shown}: {error}; let no other process use this folder");
        }
    }
    Ok(file)
}

/// The folder's manifest, if `plan` was started there. It is an error if anything else was.
fn started(
    folder: &Path,
    plan: &Value,
    is_harmless: &dyn Fn(&Change) -> bool,
) -> Result<Option<Manifest>> {
    let shown = folder.display();
    let Some(stored) = read_manifest(folder)? else {
        let mut names = fs::read_dir(folder).into_iter().flatten().flatten();
        let holds_runs = names.any(|entry| {
            let name = entry.file_name();
            let is_ours =
                [TRIAL, SEED].iter().any(|start| name.to_string_lossy().starts_with(start));
            name == ".format" || is_ours && entry.path().is_dir()
        });
        ensure!(!holds_runs, "{shown} already holds a run; choose another folder with --out");
        return Ok(None);
    };
    if let Some(change) =
        changes(&stored.plan, plan).into_iter().find(|change| !is_harmless(change))
    {
        bail!(
            "{shown} was started with other settings: {change}; choose another folder with --out"
        );
    }
    Ok(Some(stored))
}
