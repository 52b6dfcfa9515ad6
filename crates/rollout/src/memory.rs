//! Counts memory before it is spent.

use std::sync::LazyLock;

use sysinfo::System;

use crate::{Error, Result};

static LIMIT: LazyLock<Option<u64>> = LazyLock::new(|| {
    let mut system = System::new();
    system.refresh_memory();
    let memory = system.cgroup_limits().map_or(system.total_memory(), |group| group.total_memory);
    #[cfg(target_os = "linux")]
    let own = rustix::process::getrlimit(rustix::process::Resource::As).current;
    #[cfg(not(target_os = "linux"))]
    let own = None;
    (memory > 0).then(|| memory + system.total_swap()).into_iter().chain(own).min()
});

/// Refuses `what` if its `bytes` are more than the machine's memory and swap, or than this process may have.
///
/// # Errors
///
/// [`Error::Memory`], which tells the user to lower `setting`.
pub fn require_memory(bytes: u64, what: &'static str, setting: &'static str) -> Result<()> {
    match *LIMIT {
        Some(limit) if bytes > limit => Err(Error::Memory { what, setting, bytes, limit }),
        _ => Ok(()),
    }
}
