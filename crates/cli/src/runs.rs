//! Naming and finding run folders.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use stoke_run::RunFolder;

use crate::monitor;

/// How far below a folder runs are looked for.
const DEPTH: usize = 3;
/// A sweep or `--seeds` leaves this in a run that failed.
const FAILED: &str = "failed.txt";

/// Joins users' words into the name of one folder.
pub(crate) fn name<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let safe = |word: &str| word.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    words.into_iter().map(safe).collect::<Vec<_>>().join("_")
}

/// The runs at or below some paths, each once.
#[derive(Default)]
pub(crate) struct Found {
    /// Stoke's runs.
    pub(crate) folders: Vec<PathBuf>,
    pub(crate) monitors: Vec<PathBuf>,
    /// The other files that were named.
    pub(crate) files: Vec<PathBuf>,
}

impl Found {
    pub(crate) fn at(paths: &[PathBuf]) -> Result<Self> {
        let (mut found, mut seen) = (Self::default(), HashSet::new());
        for path in paths {
            let mut places = Vec::new();
            if path.is_dir() {
                search(path, DEPTH, &mut places)?
            } else {
                places.push(path.clone())
            }
            let shown = path.display();
            ensure!(
                !places.is_empty(),
                "there is no run in {shown} or up to {DEPTH} folders below it"
            );
            places.sort();
            // A pipe has no canonical path.
            places.retain(|place| {
                seen.insert(place.canonicalize().unwrap_or_else(|_| place.clone()))
            });
            for place in places {
                match &place {
                    folder if folder.is_dir() => found.folders.push(place),
                    file if file != path || monitor::is_monitor(file) => {
                        found.monitors.push(place);
                    }
                    _ => found.files.push(place),
                }
            }
        }
        Ok(found)
    }

    /// Leaves out the trials and seeds that failed, with a warning.
    pub(crate) fn without_failed(mut self) -> Self {
        self.folders.retain(|folder| {
            let cause = fs::read_to_string(folder.join(FAILED)).ok();
            let cause = cause.filter(|_| RunFolder::is_over_at(folder) != Some(true));
            let warn = |cause: &String| {
                tracing::warn!("{} failed, and is left out: {}", folder.display(), cause.trim());
            };
            cause.inspect(warn).is_none()
        });
        self
    }
}

fn search(folder: &Path, depth: usize, runs: &mut Vec<PathBuf>) -> Result<()> {
    let has = |file| folder.join(file).is_file();
    if has("config.yaml") && has("metrics.jsonl") || has(FAILED) && has("trial.json") {
        runs.push(folder.to_owned());
        return Ok(());
    }
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let entry = entry?;
        // No link to a folder is followed, for it may lead in a circle.
        match entry.file_type()?.is_dir() {
            true if depth > 0 => search(&entry.path(), depth - 1, runs)?,
            false if monitor::is_named_so(&entry.path()) => runs.push(entry.path()),
            _ => {}
        }
    }
    Ok(())
}
