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

use crate::catalog::Catalog;
use crate::changes::{Change, changes};

const FORMAT: u64 = 1;
/// Raise it when a released preset changes, and keep the old ones for the folders that began with them.
const PRESETS: u64 = 1;
const MANIFEST: &str = "plan.json";
const TRIAL: &str = "trial_";
const SEED: &str = "seed_";

/// Locked until this value is dropped or the process dies.
#[derive(Debug)]
pub(super) struct Folder {
    path: PathBuf,
    lock: Handle,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    format: u64,
    /// The edition of the presets. Release 0.1.0 wrote none.
    #[serde(default)]
    presets: u64,
    /// All else that decides what the runs are.
    #[serde(default)]
    plan: Value,
}

impl Folder {
    /// Starts `plan` in `path`, or goes on with it there. A folder with another plan is refused, unless each
    /// change `is_harmless`.
    pub(super) fn open(
        path: PathBuf,
        plan: Value,
        is_harmless: &dyn Fn(&Change) -> bool,
    ) -> Result<Self> {
        is_started(&path, &plan, is_harmless)?;
        let lock = lock(&path)?;
        // A rival may have come and gone before the lock was taken.
        if !is_started(&path, &plan, is_harmless)? {
            write_json(&path.join(MANIFEST), &Manifest { format: FORMAT, presets: PRESETS, plan })?;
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

/// `catalog` with the presets that the runs in `folder` began with, so that later ones match them.
pub(super) fn catalog_for(folder: &Path, catalog: &Catalog) -> Result<Catalog> {
    let manifest = read_json::<Manifest>(&folder.join(MANIFEST))?;
    let mut catalog = catalog.clone();
    catalog.has_first_presets = manifest.is_some_and(|it| it.presets == 0);
    Ok(catalog)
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

/// Whether `plan` was started in the folder. It is an error if anything else was.
fn is_started(folder: &Path, plan: &Value, is_harmless: &dyn Fn(&Change) -> bool) -> Result<bool> {
    let shown = folder.display();
    let Some(Manifest { format, plan: recorded, .. }) = read_json(&folder.join(MANIFEST))? else {
        let mut names = fs::read_dir(folder).into_iter().flatten().flatten();
        let holds_runs = names.any(|entry| {
            let name = entry.file_name();
            let is_ours =
                [TRIAL, SEED].iter().any(|start| name.to_string_lossy().starts_with(start));
            name == ".format" || is_ours && entry.path().is_dir()
        });
        ensure!(!holds_runs, "{shown} already holds a run; choose another folder with --out");
        return Ok(false);
    };
    ensure!(
        format <= FORMAT,
        "{shown} has format version {format}, and this release reads up to version {FORMAT}"
    );
    if let Some(change) = changes(&recorded, plan).into_iter().find(|change| !is_harmless(change)) {
        bail!(
            "{shown} was started with other settings: {change}; choose another folder with --out"
        );
    }
    Ok(true)
}
