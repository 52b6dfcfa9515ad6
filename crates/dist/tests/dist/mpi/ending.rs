//! Jobs that fail, or are asked to stop.

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use signal_hook::consts::{SIGKILL, SIGUSR1};
use stoke_dist::World;

use super::{launch, on_ranks};
use crate::launcher::init_with;
use crate::text;

/// Has rank 1 `fail` while rank 0 waits for it, and checks the job's exit code.
fn assert_job_ends(test: &str, code: i32, fail: impl FnOnce(&World)) {
    let body = |world: &World| {
        world.barrier().unwrap();
        if world.is_root() {
            world.barrier().unwrap();
            println!("went on");
        } else {
            println!("failing");
            fail(world);
        }
    };
    let Some(output) = launch(&format!("ending::{test}"), 2, body) else { return };
    let text = text(&output);
    assert_eq!(output.status.code(), Some(code), "{text}");
    assert!(text.contains("failing") && !text.contains("went on"), "{text}");
}

#[test]
#[ignore = "needs MPI"]
fn a_panic_ends_the_job() {
    assert_job_ends("a_panic_ends_the_job", 101, |_| panic!("on purpose"));
}

#[test]
#[ignore = "needs MPI"]
fn a_return_without_finish_ends_the_job() {
    assert_job_ends("a_return_without_finish_ends_the_job", 1, |_| {});
}

#[test]
#[ignore = "needs MPI"]
fn an_abort_ends_the_job() {
    assert_job_ends("an_abort_ends_the_job", 7, |world| world.abort(7));
}

#[test]
#[ignore = "needs MPI"]
fn a_kill_ends_the_job() {
    let die = |_: &World| signal_hook::low_level::raise(SIGKILL).unwrap();
    assert_job_ends("a_kill_ends_the_job", 128 + SIGKILL, die);
}

#[test]
#[ignore = "needs MPI"]
fn sigusr1_to_mpirun_stops_all_ranks_at_one_step() {
    on_ranks("ending::sigusr1_to_mpirun_stops_all_ranks_at_one_step", &[2], |world| {
        let stop = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(SIGUSR1, stop.clone()).unwrap();
        let mut steps = 0;
        while !world.any(stop.load(Ordering::SeqCst)).unwrap() {
            steps += 1;
            if world.is_root() && steps == 10 {
                let mpirun = std::os::unix::process::parent_id();
                // mpirun passes the signal on to this rank's process group, which must not hit the shell.
                let mut shell = Command::new("sh");
                let kill =
                    shell.args(["-c", &format!("kill -USR1 {mpirun}")]).process_group(0).status();
                assert!(kill.unwrap().success());
            }
        }
        assert!(steps >= 10);
        steps
    });
}

#[test]
#[ignore = "needs MPI"]
fn a_launcher_that_mpi_does_not_know_is_refused() {
    let variables = [
        ("PMI_SIZE", "2"),
        ("OMPI_MCA_ess_singleton_isolated", "1"),
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
    ];
    let test = "mpi::ending::a_launcher_that_mpi_does_not_know_is_refused";
    let Some(report) = init_with(test, &variables) else { return };
    assert!(report.contains("PMI_SIZE=2, but MPI's world has size 1"), "{report}");
}
