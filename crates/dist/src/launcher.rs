//! What a launcher says about the job in the environment.

use std::fmt;

/// The variables that hold the number of ranks, innermost launcher first: `mpirun` may run within
/// a Slurm step. `SLURM_NTASKS` is not among them, since a batch script has it without being a rank.
const SIZES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// The variables of launchers that tell the number of ranks only to MPI.
const RANKS: [&str; 2] = ["PMIX_RANK", "PMI_RANK"];

/// The sign that this process is one of several ranks.
#[derive(Debug)]
pub(crate) struct Launcher {
    variable: &'static str,
    value: usize,
}

impl Launcher {
    /// `None` without a launcher, or if it started a single rank. Slurm's tasks are one job only if it gives them a
    /// way to find each other, as `--mpi=pmix` does.
    pub(crate) fn detect() -> Option<Self> {
        let read = |variable| {
            Some(Self { variable, value: std::env::var(variable).ok()?.trim().parse().ok()? })
        };
        let launcher = SIZES.into_iter().chain(RANKS).find_map(read)?;
        if launcher.variable.starts_with("SLURM") {
            RANKS.into_iter().find_map(read)?;
        }
        launcher.size().is_none_or(|size| size > 1).then_some(launcher)
    }

    /// The number of ranks, if the launcher gives it.
    pub(crate) fn size(&self) -> Option<usize> {
        SIZES.contains(&self.variable).then_some(self.value)
    }
}

impl fmt::Display for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.variable, self.value)
    }
}
