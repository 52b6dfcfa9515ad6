//! What `World::init` makes of the environment.

#![expect(clippy::print_stdout, reason = "a child reports to its test")]

use std::process::Command;

use stoke_dist::World;

use crate::{is_child, run_child, text};

/// What `World::init` gives in a process that has these variables. In that process it is `None`.
pub(crate) fn init_with(test: &str, variables: &[(&str, &str)]) -> Option<String> {
    if is_child() {
        match World::init() {
            Ok(world) => println!("init: rank {} of {}", world.rank(), world.size()),
            Err(error) => println!("init: {error}"),
        }
        return None;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    for (name, _) in std::env::vars_os() {
        if ["OMPI_", "PMI", "SLURM_"].iter().any(|start| name.to_string_lossy().starts_with(start))
        {
            command.env_remove(name);
        }
    }
    let output = text(&run_child(command.envs(variables.iter().copied()), test));
    let (_, report) = output.split_once("init: ").unwrap_or_else(|| panic!("no report: {output}"));
    report.lines().next().map(str::to_owned)
}

#[test]
fn without_other_ranks_there_is_one_process() {
    let cases: [&[_]; 6] = [
        &[],
        &[("SLURM_NTASKS", "4"), ("SLURM_STEP_NUM_TASKS", "4"), ("SLURM_PROCID", "2")],
        &[("SLURM_NTASKS", "4"), ("SLURM_PROCID", "0"), ("SLURM_JOB_ID", "7")],
        &[("SLURM_NTASKS", "4"), ("SLURM_STEP_NUM_TASKS", "1"), ("PMIX_RANK", "0")],
        &[("OMPI_COMM_WORLD_SIZE", "1"), ("SLURM_STEP_NUM_TASKS", "4")],
        &[("PMI_SIZE", "")],
    ];
    for variables in cases {
        let test = "launcher::without_other_ranks_there_is_one_process";
        let Some(report) = init_with(test, variables) else { return };
        assert_eq!(report, "rank 0 of 1", "{variables:?}");
    }
}

#[test]
#[cfg(not(feature = "mpi"))]
fn several_ranks_need_the_feature() {
    for (name, value) in [
        ("OMPI_COMM_WORLD_SIZE", "2"),
        ("PMI_SIZE", "3"),
        ("SLURM_STEP_NUM_TASKS", "4"),
        ("PMIX_RANK", "0"),
    ] {
        let test = "launcher::several_ranks_need_the_feature";
        let Some(report) = init_with(test, &[(name, value), ("PMIX_RANK", "0")]) else { return };
        assert!(report.contains(&format!("{name}={value}")), "{report}");
        assert!(report.contains("feature `mpi`"), "{report}");
    }
}
