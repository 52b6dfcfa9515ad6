//! Counts memory before it is spent.

use std::sync::LazyLock;

use burn::backend::TensorMetadata;
use stoke_backend::Carried;
use stoke_reflect::carry::visit_tensors;
use stoke_spaces::Space;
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
pub(crate) fn require_memory(bytes: u64, what: &'static str, setting: &'static str) -> Result<()> {
    match *LIMIT {
        Some(limit) if bytes > limit => Err(Error::Memory { what, setting, bytes, limit }),
        _ => Ok(()),
    }
}

/// Refuses a batch whose observations and dense layers' outputs, before and after their activations, would not fit.
pub(crate) fn check_batch(
    rows: usize,
    observations: &Space,
    state: &mut impl Carried,
) -> Result<()> {
    let mut floats = observations.flat_size();
    visit_tensors(state, |part| {
        if part.has_optimizer() {
            part.visit(&mut |tensor| {
                if let [_, outputs] = tensor.shape()[..] {
                    floats += 2 * outputs;
                }
            });
        }
    });
    require_memory((rows as u64).saturating_mul(4 * floats as u64), "a batch", "`batch_size`")
}
