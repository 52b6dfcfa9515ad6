//! Several processes in one folder of trials or seeds.

use std::fs;
use std::process::{Output, Stdio};

use crate::sweep::{Background, QUICK, sandbox, spawn, wait_until};
use crate::{Sandbox, text};

const LR: &str = "lr: {distribution: log_uniform_values, min: 1e-4, max: 1e-2}";
const LOSS: &str = "metric: {name: losses/value_loss}";

/// Runs three processes at once, which look as if `mpirun` had started them.
fn together(sandbox: &Sandbox, args: &str) -> [Output; 3] {
    let start = |()| {
        let mut task = sandbox.command(args);
        task.env("OMPI_COMM_WORLD_SIZE", "3").stdout(Stdio::piped()).stderr(Stdio::piped());
        task.spawn().unwrap()
    };
    [(); 3].map(start).map(|task| task.wait_with_output().unwrap())
}

/// How many of the tasks' lines begin so.
fn reports(tasks: &[Output], start: &str) -> usize {
    let said: String = tasks.iter().map(|task| text(&task.stderr)).collect();
    said.lines().filter(|line| line.starts_with(start)).count()
}

#[test]
fn tasks_take_each_trial_once_and_end_with_the_table_of_one() {
    let files = "init_from: {values: [absent.pt, null, null]}";
    let sandbox = sandbox(LOSS, &[LR, files, "steps: {value: 96}"]);
    let sweep = |out| format!("sweep s.yaml ppo CartPole-v1 --count 12 --out {out}");
    let table = sandbox.run(&sweep("alone"));
    assert!(table.contains("failed"), "{table}");

    let tasks = together(&sandbox, &sweep("shared"));
    assert!(tasks.iter().all(|task| task.status.success()), "{tasks:?}");
    assert!(tasks.iter().any(|task| text(&task.stdout) == table));
    assert!(tasks.iter().filter(|task| text(&task.stderr).contains("trial ")).count() > 1);
    for number in 0..12 {
        let ends = [":", " failed"].map(|end| reports(&tasks, &format!("trial {number}{end}")));
        assert_eq!(ends[0] + ends[1], 1, "trial {number} in {tasks:?}");
    }
    let results = |out| sandbox.read(&format!("{out}/results.jsonl")).replace(out, "");
    assert_eq!(results("shared"), results("alone"));
}

#[test]
fn tasks_share_seeds() {
    let sandbox = Sandbox::new();
    let quick = QUICK.map(|(key, value)| format!("--set {key}={value}")).join(" ");
    let train = |out| format!("train ppo CartPole-v1 {quick} --steps 64 --seeds 0-5 --out {out}");
    let (report, tasks) = (sandbox.run(&train("alone")), together(&sandbox, &train("shared")));
    assert!(tasks.iter().all(|task| task.status.success()), "{tasks:?}");
    assert!(tasks.iter().any(|task| text(&task.stdout) == report));
    assert_eq!(reports(&tasks, "seed "), 6);
}

#[test]
fn the_trial_of_a_task_that_dies_is_taken_over() {
    let sandbox =
        sandbox(LOSS, &[LR, "steps: {value: 6400}", "checkpoint_every_seconds: {value: 0}"]);
    let sweep = |out| format!("sweep s.yaml ppo CartPole-v1 --count 2 --out {out}");
    let file = |name: &str| sandbox.path().join("shared").join(name);
    let Background(first) = &mut spawn(&sandbox, &sweep("shared"));
    wait_until(|| file("trial_0000/checkpoints/state.safetensors").exists());
    // The task's run stands still, so the second task cannot find it finished.
    let run = fs::read_to_string(format!("/proc/{0}/task/{0}/children", first.id())).unwrap();
    let signal = |name: &str| {
        let kill = format!("kill -{name} {run}");
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    };
    signal("STOP");

    let Background(second) = &mut spawn(&sandbox, &sweep("shared"));
    wait_until(|| file("trial_0001/.run_is_over").exists());
    assert!(second.try_wait().unwrap().is_none() && !file("trial_0000/.run_is_over").exists());
    first.kill().and_then(|()| first.wait()).unwrap();
    signal("KILL");
    assert!(second.wait().unwrap().success());

    sandbox.run(&sweep("alone"));
    assert_eq!(sandbox.read("shared/results.jsonl"), sandbox.read("alone/results.jsonl"));
}

#[test]
fn a_failed_trial_gets_another_try_once_all_have_left() {
    let sandbox = sandbox("", &["init_from: {value: start}", "steps: {value: 32}"]);
    let sweep = "sweep s.yaml ppo CartPole-v1 --count 1 --out out";
    sandbox.fails(sweep, 1, "every trial failed");
    sandbox.run("train ppo CartPole-v1 --steps 32 --set eval_episodes=1 --device cpu --out start");
    sandbox.run(sweep);
    assert!(!sandbox.path().join("out/trial_0000/failed.txt").exists());
}
