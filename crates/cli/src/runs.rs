//! Naming and finding run folders.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// How far below a folder runs are looked for.
const DEPTH: usize = 3;

/// Joins users' words into the name of one folder.
pub(crate) fn name<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let safe = |word: &str| word.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
    words.into_iter().map(safe).collect::<Vec<_>>().join("_")
}

/// The run in `folder`, or else those below it, in the order of their names.
pub(crate) fn find(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut runs = Vec::new();
    search(folder, DEPTH, &mut runs)?;
    ensure!(
        !runs.is_empty(),
        "there is no run in {} or up to {DEPTH} folders below it",
        folder.display()
    );
    runs.sort();
    Ok(runs)
}

fn search(folder: &Path, depth: usize, runs: &mut Vec<PathBuf>) -> Result<()> {
    if folder.join("config.yaml").is_file() && folder.join("metrics.jsonl").is_file() {
        runs.push(folder.to_owned());
    } else if depth > 0 {
        for entry in
            fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?
        {
            // A link such as `latest` would count a run twice.
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                search(&entry.path(), depth - 1, runs)?;
            }
        }
    }
    Ok(())
}
