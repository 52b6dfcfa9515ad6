//! The tasks over which algorithms are compared.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};

use super::gather::ByTask;
use crate::args::Tasks;

/// Keeps the chosen tasks. Without a choice, every algorithm must have the same.
pub(super) fn choose(all: &mut BTreeMap<String, ByTask>, choice: Option<Tasks>) -> Result<()> {
    let id = |task: &String| task.trim_start_matches("gym:").to_owned();
    let ids = |tasks: &ByTask| -> BTreeSet<_> { tasks.keys().map(id).collect() };
    match choice {
        Some(Tasks::All) => {}
        Some(Tasks::Shared) => {
            let shared = all.values().map(ids).reduce(|a, b| &a & &b).unwrap_or_default();
            ensure!(!shared.is_empty(), "there is no task that every algorithm has");
            all.values_mut().for_each(|tasks| tasks.retain(|task, _| shared.contains(&id(task))));
        }
        None => {
            let every: BTreeSet<_> = all.values().flat_map(ids).collect();
            for (name, tasks) in &*all {
                if let Some(task) = every.difference(&ids(tasks)).next() {
                    bail!(
                        "`{name}` has no score on `{task}`, and aggregates over different tasks cannot be compared. \
                         `--tasks shared` keeps the tasks that all have, and `--tasks all` gives each algorithm its own"
                    );
                }
            }
        }
    }
    Ok(())
}
