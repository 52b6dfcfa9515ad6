//! Real jobs. A test starts `mpirun` on this binary, and each rank runs the same test's closure.

#![expect(clippy::print_stdout, reason = "a rank reports to its test")]

mod collectives;
mod ending;
mod training;

use std::fmt::Debug;
use std::process::{Command, Output};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use stoke_dist::World;

use crate::{is_child, run_child, text};

const TIMEOUT: Duration = Duration::from_secs(90);

const OPTIONS: &str = "--mca btl self,vader --mca oob_tcp_if_include lo --mca pml ob1 \
    --mca mpi_yield_when_idle 1 --host localhost --oversubscribe --bind-to none";

/// Runs `body` on each of `ranks` ranks and returns the job's output, or `None` in a rank.
fn launch(test: &str, ranks: usize, body: impl FnOnce(&World)) -> Option<Output> {
    if is_child() {
        body(&World::init().unwrap());
        return None;
    }
    // Waiting ranks keep their cores busy, so jobs take turns.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let (session, start) = (tempfile::tempdir().unwrap(), Instant::now());
    let mut mpirun = Command::new("mpirun");
    mpirun
        .args(OPTIONS.split_whitespace())
        .args(["--timeout", &TIMEOUT.as_secs().to_string(), "-n", &ranks.to_string()])
        .arg(std::env::current_exe().unwrap())
        .envs([("OMPI_ALLOW_RUN_AS_ROOT", "1"), ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")])
        .env("TMPDIR", session.path());
    let output = run_child(&mut mpirun, &format!("mpi::{test}"));
    assert!(start.elapsed() < TIMEOUT, "the job hung:\n{}", text(&output));
    Some(output)
}

/// Runs one job for each of `sizes`, in which all ranks must pass `body` and return the same.
/// Returns what that is for each job, or nothing in a rank.
fn on_ranks<T: Debug>(test: &str, sizes: &[usize], body: impl Fn(&World) -> T) -> Vec<String> {
    let report = |world: &World| {
        let result = body(world);
        world.finish().unwrap();
        println!("<<{result:?}>>");
    };
    let job = |&ranks: &usize| {
        let output = launch(test, ranks, report)?;
        let text = text(&output);
        assert!(output.status.success(), "{ranks} ranks failed:\n{text}");
        let results: Vec<_> =
            text.split("<<").filter_map(|part| Some(part.split_once(">>")?.0)).collect();
        assert_eq!(results.len(), ranks, "{text}");
        assert!(results.iter().all(|result| *result == results[0]), "{results:?}");
        Some(results[0].to_owned())
    };
    sizes.iter().map_while(job).collect()
}

#[track_caller]
fn assert_fails<T: Debug>(result: stoke_dist::Result<T>, expected: &str) {
    assert_eq!(result.unwrap_err().to_string(), expected);
}
