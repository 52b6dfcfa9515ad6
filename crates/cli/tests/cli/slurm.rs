//! The manual's batch scripts under Slurm itself, with a time limit's signal and a requeue.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::ranks::launched::{ends, launch};
use crate::{Sandbox, text};

const SLOW_ENV: &str = r#"
import os, time, gymnasium
from gymnasium.envs.classic_control import CartPoleEnv

class Slow(CartPoleEnv):
    def step(self, action):
        if os.path.exists("slow"):
            time.sleep(0.1)
        return super().step(action)

gymnasium.register("Slow-v0", Slow, max_episode_steps=50)
"#;
const RUN: &str = "ppo gym:slow_env:Slow-v0 --device cpu --threads 1 --steps 4000 --set num_envs=2 \
    --set rollout_steps=8 --set batch_size=16 --set update_epochs=1 --set eval_episodes=1";

/// Submits the manual's script of this number with `args`, and waits until the job has been requeued and has completed.
fn submit(script: usize, args: &str) -> Sandbox {
    let manual = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/clusters.md");
    let manual = fs::read_to_string(manual).unwrap();
    let blocks = manual.split("```").filter_map(|block| block.strip_prefix("sh\n"));
    let script = blocks.filter(|block| block.starts_with("#!")).nth(script).unwrap();
    let sandbox = Sandbox::new();
    fs::write(sandbox.path().join("job.sh"), script).unwrap();
    fs::write(sandbox.path().join("slow_env.py"), SLOW_ENV).unwrap();

    let programs = Path::new(env!("CARGO_BIN_EXE_stoke")).parent().unwrap().display();
    let cluster = Command::new("unshare")
        .args([
            "--net",
            "--uts",
            "--pid",
            "--fork",
            "--mount-proc",
            "--kill-child",
            "timeout",
            "600",
        ])
        .args(["sh", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/slurm.sh"), "job.sh"])
        .args(args.split_whitespace())
        .env("PATH", format!("{programs}:{}", env::var("PATH").unwrap()))
        .env("XDG_DATA_HOME", sandbox.path().join(".data"))
        .current_dir(sandbox.path())
        .output()
        .expect("unshare is not installed");
    assert!(cluster.status.success(), "{cluster:?}");
    let (job, log) = (text(&cluster.stdout), sandbox.read("job.log"));
    assert!(job.contains("JobState=COMPLETED") && !job.contains("Restarts=0"), "{job}{log}");
    assert!(log.contains("stopped and saved") && !log.contains("failed"), "{log}");
    sandbox
}

#[test]
#[ignore = "takes minutes, and needs root, Slurm and Python"]
fn release_check_slurm_tasks_share_seeds_across_a_requeue() {
    let sandbox = submit(0, &format!("train {RUN} --seeds 0-2 --out shared"));
    sandbox.run(&format!("train {RUN} --seeds 0-2 --out alone"));
    for seed in 0..3 {
        let [shared, alone] =
            ["shared", "alone"].map(|it| sandbox.summary(&format!("{it}/seed_{seed}")));
        assert_eq!(shared["weights_hash"], alone["weights_hash"]);
    }
    for seed in 0..2 {
        assert!(
            sandbox.read(&format!("shared/seed_{seed}/stderr.log")).contains("resuming at step")
        );
    }
}

#[test]
#[ignore = "takes minutes, and needs root, Slurm and Python"]
fn release_check_slurm_ranks_resume_to_the_same_bits_after_a_requeue() {
    let sandbox = submit(1, &format!("requeued {RUN} --seed 0"));
    assert!(sandbox.read("job.log").contains("resuming at step"));
    ends(
        launch(&sandbox, 2, &format!("train {RUN} --seed 0 --out whole")),
        0,
        "on each of 2 ranks",
    );
    assert_eq!(
        sandbox.summary("requeued")["weights_hash"],
        sandbox.summary("whole")["weights_hash"]
    );
}
