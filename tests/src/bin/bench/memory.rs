//! The memory that this process holds.

/// Where Linux tells it.
pub(crate) fn memory_kb(field: &str) -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.trim_end_matches("kB").trim().parse().ok())
}
