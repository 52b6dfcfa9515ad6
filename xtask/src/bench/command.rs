//! The contenders that are runs of `stoke train`.

use std::path::Path;
use std::process::{self, Command};
use std::time::Instant;
use std::{fs, panic, thread};

use anyhow::{Context, Result};

use super::cases::{Case, Contender};
use super::{Bench, Measurement};
use crate::process::Run;

const TWO_LOCAL_RANKS: &str = "-n 2 --allow-run-as-root --oversubscribe --bind-to none \
    --mca btl self,vader --mca oob_tcp_if_include lo --mca pml ob1";

/// Runs the contender once in a folder that is removed afterwards, and returns its JSON.
pub(super) fn play(bench: &Bench, case: &Case, contender: Contender, seed: u32) -> Result<String> {
    let folder = bench.workspace.target.join(format!("tmp/bench-{}", process::id()));
    let run = |name: &str| {
        let out = folder.join(name);
        let mut stoke = train(bench, case, contender, &out);
        stoke.arg(format!("--seed={seed}")).args(match contender {
            Contender::Pair { has_default_threads: true } => None,
            Contender::TwoThreads => Some("--threads=2".into()),
            _ => Some(format!("--threads={}", case.threads)),
        });
        stoke.read()?;
        fs::read_to_string(out.join("summary.json")).context("cannot read summary.json")
    };
    let json = match contender {
        Contender::Seeds => time_seeds(train(bench, case, contender, &folder), case.threads),
        Contender::Pair { .. } => thread::scope(|scope| {
            let (other, own) = (scope.spawn(|| run("other")), run("own"));
            slower(other.join().unwrap_or_else(|panic| panic::resume_unwind(panic))?, own?)
        }),
        _ => run("own"),
    };
    let removed = fs::remove_dir_all(&folder);
    let json = json?;
    removed.with_context(|| format!("cannot remove {}", folder.display()))?;
    Ok(json)
}

/// The command without its seed and its threads.
fn train(bench: &Bench, case: &Case, contender: Contender, out: &Path) -> Command {
    let mut stoke = bench.binary("stoke");
    if let Contender::Ranks = contender {
        let mut mpirun = bench.workspace.command("mpirun");
        mpirun.args(TWO_LOCAL_RANKS.split(' ')).arg(stoke.get_program());
        stoke = mpirun;
    }
    stoke.args(["train", case.job, "--device", "cpu", "--out"]).arg(out);
    if case.job == "sac" {
        // The rivals keep their own warm-up and `tau`, which are the same in all three.
        stoke.args(["--set=learning_starts=100", "--set=tau=0.005"]);
    }
    if let Contender::Variant(setting) = contender {
        stoke.args(["--set", setting]);
    }
    if case.args.iter().any(|arg| arg.starts_with("--steps")) {
        // A part of a run saves once and is not worth evaluating at length.
        stoke.args(["--set=run_epochs=1", "--set=eval_episodes=1"]);
    }
    stoke.args(case.args.iter().flat_map(|arg| for_the_command(arg)));
    stoke
}

/// An argument of a case, as `stoke train` takes it. SB3's recurrent sequences are as long as a rollout.
fn for_the_command(arg: &str) -> Vec<String> {
    match arg.strip_prefix("--lstm=") {
        Some(width) => {
            vec![format!("--set=policy.lstm={width}"), "--set=sequence_length=32".into()]
        }
        None => vec![arg.into()],
    }
}

fn time_seeds(mut stoke: Command, jobs: usize) -> Result<String> {
    let start = Instant::now();
    stoke.args(["--seeds=0-15", &format!("--jobs={jobs}")]).read()?;
    Ok(serde_json::json!({ "seconds": start.elapsed().as_secs_f64() }).to_string())
}

fn slower(first: String, second: String) -> Result<String> {
    let seconds = |json: &str| serde_json::from_str::<Measurement>(json).map(|it| it.seconds);
    Ok(if seconds(&first)? > seconds(&second)? { first } else { second })
}
