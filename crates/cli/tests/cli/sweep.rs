//! `stoke sweep` and `stoke train --seeds`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use stoke_run::RunFolder;

use crate::{Sandbox, text};

/// Settings for a run that takes a fraction of a second.
pub(crate) const QUICK: [(&str, &str); 7] = [
    ("device", "cpu"),
    ("num_envs", "2"),
    ("rollout_steps", "16"),
    ("batch_size", "32"),
    ("update_epochs", "1"),
    ("run_epochs", "2"),
    ("eval_episodes", "2"),
];

/// A sandbox whose `s.yaml` has these keys, and these parameters beside the quick settings.
pub(crate) fn sandbox(keys: &str, parameters: &[&str]) -> Sandbox {
    let quick = QUICK.map(|(key, value)| format!("{key}: {{value: {value}}}"));
    let parameters = [quick.join("\n  "), parameters.join("\n  ")].join("\n  ");
    let sandbox = Sandbox::new();
    fs::write(sandbox.path().join("s.yaml"), format!("{keys}\nparameters:\n  {parameters}\n"))
        .unwrap();
    sandbox
}

/// A sweep that a failing test does not leave running.
pub(crate) struct Background(pub(crate) Child);

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub(crate) fn spawn(sandbox: &Sandbox, args: &str) -> Background {
    Background(sandbox.command(args).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
}

#[track_caller]
pub(crate) fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The loss depends on every bit of the weights, which a return would not.
fn assert_a_kill_changes_nothing(method: &str, parameters: &[&str]) {
    let keys = format!("method: {method}\nrun_cap: 20\nmetric: {{name: losses/value_loss}}");
    let sandbox = sandbox(&keys, &[parameters, &["steps: {value: 96}"]].concat());
    let sweep = |out| format!("sweep s.yaml ppo CartPole-v1 --jobs 2 --seed 3 --out {out}");
    let table = sandbox.run(&sweep("whole"));

    let Background(child) = &mut spawn(&sandbox, &sweep("killed"));
    wait_until(|| sandbox.path().join("killed/trial_0010/metrics.jsonl").exists());
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None);
    assert!(!sandbox.path().join("killed/trial_0019").exists());
    let first = sandbox.read("killed/trial_0000/summary.json");

    assert_eq!(sandbox.run(&sweep("killed")), table);
    assert_eq!(sandbox.read("killed/trial_0000/summary.json"), first, "it was trained again");
    for file in ["results.jsonl", "best/config.yaml"] {
        assert_eq!(sandbox.read(&format!("killed/{file}")), sandbox.read(&format!("whole/{file}")));
    }
    let results = json_lines(&sandbox.read("killed/results.jsonl"));
    let scores: Vec<_> = results.iter().map(|row| row["score"].as_f64().unwrap()).collect();
    assert!(scores.len() == 20 && scores.is_sorted_by(|a, b| a < b), "{scores:?}");
    assert_eq!(table.lines().count(), 21);
    let best =
        sandbox.metrics(&format!("killed/trial_{:04}", results[0]["trial"].as_u64().unwrap()));
    assert_eq!(best.last().unwrap()["losses/value_loss"], scores[0]);
}

#[test]
fn a_killed_random_sweep_ends_with_the_same_table() {
    let lr = "lr: {distribution: log_uniform_values, min: 1e-4, max: 1e-2}";
    assert_a_kill_changes_nothing(
        "random",
        &[lr, "policy: {parameters: {hidden: {values: [[8], [4, 4]]}}}"],
    );
}

#[test]
fn a_killed_grid_sweep_ends_with_the_same_table() {
    let lr = "lr: {values: [1e-4, 3e-4, 1e-3, 3e-3, 1e-2]}";
    assert_a_kill_changes_nothing(
        "grid",
        &[lr, "seed: {min: 1, max: 4}", "policy.hidden: {value: [8]}"],
    );
}

#[test]
fn an_extended_bayes_sweep_remembers_its_scores() {
    let keys = "method: bayes\nmetric: {name: losses/value_loss}";
    let sandbox = sandbox(keys, &["lr: {min: 1e-4, max: 1e-2}", "steps: {value: 64}"]);
    let sweep = |args| sandbox.run(&format!("sweep s.yaml ppo CartPole-v1 {args}"));
    sweep("--count 10 --jobs 2 --out extended");
    assert_eq!(sweep("--count 12 --out extended"), sweep("--count 12 --out whole"));
    let blind = json_lines(&sweep("--count 12 --dry-run"));
    let results = json_lines(&sandbox.read("extended/results.jsonl"));
    assert_eq!(results.iter().filter(|row| blind.contains(&row["parameters"])).count(), 10);
}

#[test]
fn a_failed_trial_is_recorded_and_the_sweep_goes_on() {
    let files = "init_from: {values: [absent.pt, null]}";
    let sandbox =
        sandbox("method: grid", &[files, "lr: {values: [-1, 0.002]}", "steps: {value: 32}"]);
    let table = sandbox.run("sweep s.yaml ppo CartPole-v1");
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(rows[0], ["Rank", "Trial", "eval_return_mean", "init_from", "lr"]);
    assert_eq!((&rows[1][..2], &rows[1][3..]), (&["1", "3"][..], &["null", "0.002"][..]));
    assert_eq!(rows[3], ["-", "1", "failed", "absent.pt", "0.002"]);

    let read = |file| sandbox.read(&format!("sweeps/s_ppo_CartPole-v1_0/{file}"));
    assert!(read("trial_0000/failed.txt").contains("lr"));
    assert!(read("trial_0001/failed.txt").contains("absent.pt"));
    sandbox.run(
        "train ppo CartPole-v1 --config sweeps/s_ppo_CartPole-v1_0/best/config.yaml --out again",
    );
    let best = sandbox.summary("sweeps/s_ppo_CartPole-v1_0/trial_0003");
    assert_eq!(sandbox.summary("again")["weights_hash"], best["weights_hash"]);
}

#[test]
fn a_misspelt_metric_stops_the_sweep_and_the_right_one_goes_on() {
    let sandbox =
        sandbox("metric: {name: eval_return_maen, goal: maximize}", &["steps: {values: [32, 64]}"]);
    let sweep = "sweep s.yaml ppo CartPole-v1 --count 2 --out out";
    sandbox.fails(sweep, 1, "the nearest is `eval_return_mean`");
    assert!(!sandbox.path().join("out/trial_0001").exists());
    fs::write(sandbox.path().join("s.yaml"), sandbox.read("s.yaml").replace("maen", "mean"))
        .unwrap();
    assert_eq!(sandbox.run(sweep).lines().count(), 3);
}

#[test]
fn a_folder_keeps_to_one_sweep() {
    let sandbox = sandbox("metric: {name: reward, goal: maximize}", &["steps: {value: 32}"]);
    let sweep = "sweep s.yaml ppo CartPole-v1 --count 1 --out out";
    sandbox.fails(sweep, 1, "no metric `reward`; it has eval_episodes, eval_return_mean");
    sandbox.fails(&format!("{sweep} --seed 1"), 2, "`seed` was 0 and is now 1");
    sandbox.fails(&format!("{sweep}/trial_0000"), 2, "already holds a run");
    fs::write(sandbox.path().join("s.yaml"), sandbox.read("s.yaml").replace("cpu", "auto"))
        .unwrap();
    sandbox.fails(sweep, 2, "`sweep.parameters.device.value` was \"cpu\" and is now \"auto\"");
    fs::write(sandbox.path().join("out/plan.json"), r#"{"format": 3, "defaults": 0}"#).unwrap();
    sandbox.fails(sweep, 2, "format version 3");
}

/// Makes a folder's plan what a release with another discount in its presets would have stored.
fn store_gamma(sandbox: &Sandbox, folder: &str, gamma: f64) {
    let file = format!("{folder}/plan.json");
    let mut manifest: Value = serde_json::from_str(&sandbox.read(&file)).unwrap();
    for defaults in manifest["defaults"].as_array_mut().unwrap() {
        defaults["gamma"] = gamma.into();
    }
    fs::write(sandbox.path().join(file), manifest.to_string()).unwrap();
}

#[test]
fn a_sweep_keeps_the_preset_of_an_env_that_no_trial_has_had_yet() {
    let envs = "env: {values: [CartPole-v1, Pendulum-v1]}";
    let sandbox = sandbox("method: grid", &["algo: {value: PPO}", envs, "steps: {value: 400}"]);
    let first = sandbox.output("sweep s.yaml --count 1 --out out");
    assert!(first.status.success() && !text(&first.stderr).contains("keeps the settings"));
    store_gamma(&sandbox, "out", 0.5);

    let said = text(&sandbox.output("sweep s.yaml --out out").stderr);
    assert!(said.contains("keeps the settings") && said.contains("`gamma` was 0.5"), "{said}");
    let config = sandbox.read("out/trial_0001/config.yaml");
    for line in ["env: Pendulum-v1", "gamma: 0.5", "log_every: 2", "normalize_bytes: true"] {
        assert!(config.lines().any(|own| own == line), "{config} lacks {line}");
    }
}

#[test]
fn seeds_are_refused_without_a_setting_that_they_began_with() {
    let sandbox = Sandbox::new();
    let quick = QUICK.map(|(key, value)| format!("--set {key}={value}")).join(" ");
    let train = format!("train ppo CartPole-v1 {quick} --steps 32 --seeds 0 --out out");
    sandbox.run(&format!("{train} --set gamma=0.5"));
    sandbox.fails(&train, 2, "`gamma` was 0.5 and is now 0.98");
    // Had the preset given that discount, it would stay.
    store_gamma(&sandbox, "out", 0.5);
    sandbox.run(&train);
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    for (parameter, args, expected) in [
        ("gama: {value: 0.9}", "ppo CartPole-v1", "unknown key `gama`; the nearest is `gamma`"),
        ("gama: {value: 0.9}", "ppo CartPole-v1 --dry-run", "unknown key `gama`"),
        ("steps: {min: 1.0, max: 9.0}", "ppo CartPole-v1", "invalid `steps`"),
        ("lr: {min: 2, max: 1}", "--dry-run", "parameter `lr`: the range is empty"),
        ("env: {value: Pendulum-v1}", "ppo CartPole-v1", "was started with CartPole-v1"),
        ("", "ppo Cartpole", "Cartpole"),
        ("", "ppo", "name an algorithm and an env"),
        ("", "ppo CartPole-v1 --jobs 0", "--jobs"),
    ] {
        let sandbox = sandbox("", &[parameter]);
        sandbox.fails(&format!("sweep s.yaml {args}"), 2, expected);
        assert_eq!(fs::read_dir(sandbox.path()).unwrap().count(), 1);
    }
    let sandbox = Sandbox::new();
    for (args, expected) in [
        ("--seeds 0-99999999999", "at most 10000 seeds"),
        ("--seeds 5-2", "is empty"),
        ("--seeds 0-3,2", "seed 2 is given twice"),
        ("--seeds 1,,2", "expected seeds and ranges"),
        ("--seeds 0-1 --seed 1", "cannot be used with"),
        ("--jobs 2", "--seeds"),
        ("--seeds 0-1 --set gama=1", "unknown key `gama`"),
    ] {
        sandbox.fails(&format!("train ppo CartPole-v1 {args}"), 2, expected);
    }
    assert_eq!(fs::read_dir(sandbox.path()).unwrap().count(), 0);
}

#[test]
fn a_dry_run_prints_nested_json_and_warns() {
    let sandbox = Sandbox::new();
    let file = "{program: a.py, method: grid, early_terminate: {type: hyperband}, parameters: \
        {net: {parameters: {width: {min: 1, max: 1000000000}}}, id: {min: 1, max: 1000000000}}}";
    fs::write(sandbox.path().join("s.yaml"), file).unwrap();
    let output = sandbox.output("sweep s.yaml --dry-run --count 2");
    let points = [1, 2].map(|width| json!({ "id": 1, "net": { "width": width } }));
    assert_eq!(json_lines(&text(&output.stdout)), points);
    let warnings = text(&output.stderr);
    assert!(warnings.contains("`early_terminate`") && !warnings.contains("program"), "{warnings}");

    // As in `| head -1`.
    let Background(child) = &mut spawn(&sandbox, "sweep s.yaml --dry-run");
    let first = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(child.wait().unwrap().success());
    assert_eq!(json_lines(&first), points[..1]);

    fs::write(sandbox.path().join("s.yaml"), "lr: {distribution: log_uniform, min: 0, max: 1}")
        .unwrap();
    let output = sandbox.output("sweep s.yaml --dry-run");
    assert_eq!(json_lines(&text(&output.stdout)).len(), 20);
    assert!(text(&output.stderr).contains("use `log_uniform_values`"));
    for name in ["q_log_uniform", "inv_log_uniform", "log_uniform_values"] {
        let file = format!("lr: {{distribution: {name}, min: 1, max: 2}}");
        fs::write(sandbox.path().join("s.yaml"), file).unwrap();
        let warnings = text(&sandbox.output("sweep s.yaml --dry-run").stderr);
        assert_eq!(warnings.contains("exponents"), !name.ends_with("values"), "{name}");
    }
}

#[test]
fn runs_save_and_stop_with_the_sweep() {
    for (signal, code) in [("-INT", Some(130)), ("-TERM", Some(143)), ("-KILL", None)] {
        let sandbox = sandbox("", &["steps: {value: 1e9}"]);
        let sweep = "sweep s.yaml ppo CartPole-v1 --count 18446744073709551615 --jobs 2 --out out";
        let runs = ["out/trial_0000", "out/trial_0001"].map(|run| sandbox.path().join(run));
        let Background(child) = &mut spawn(&sandbox, sweep);
        wait_until(|| runs.iter().all(|run| run.join("metrics.jsonl").exists()));

        let kill = format!("kill {signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().code(), code);
        for run in runs {
            wait_until(|| code.is_some() || RunFolder::open(&run).is_ok());
            assert!(run.join("checkpoints/state.safetensors").exists());
            assert!(!run.join("failed.txt").exists());
        }
    }
}

#[test]
fn seeds_are_ordinary_runs_and_end_with_their_report() {
    let sandbox = Sandbox::new();
    let quick = QUICK.map(|(key, value)| format!("--set {key}={value}")).join(" ");
    let train = format!("train ppo CartPole-v1 {quick} --steps 64");
    let folder = "runs/ppo_CartPole-v1_seeds";
    let report = sandbox.run(&format!("{train} --seeds 0-1,5 --jobs 2"));
    assert_eq!(report, sandbox.run(&format!("report {folder}")));
    assert_eq!(report.lines().nth(1).unwrap().split_whitespace().nth(2), Some("3"));

    sandbox.run(&format!("{train} --seed 5 --out alone"));
    let hash = |run: &str| sandbox.summary(run)["weights_hash"].clone();
    assert_eq!(hash(&format!("{folder}/seed_5")), hash("alone"));

    let fewer = sandbox.run(&format!("{train} --seeds 5"));
    assert_eq!(fewer, sandbox.run("report alone"));
    sandbox.fails(&format!("{train} --seeds 5 --set gamma=0.5"), 2, "`gamma` was 0.98");
    sandbox.fails(
        &format!("{train} --seeds 0 --init-from absent --out other"),
        1,
        "1 of 1 seeds failed",
    );
}

#[test]
fn a_return_without_a_goal_is_refused() {
    let sandbox = sandbox("metric: {name: eval_return_mean}", &["steps: {value: 32}"]);
    sandbox.fails("sweep s.yaml ppo CartPole-v1 --count 1 --out out", 2, "Add `goal: maximize`");
    sandbox.fails("sweep s.yaml --dry-run", 2, "s.yaml: invalid `metric`");
    assert!(!sandbox.path().join("out").exists());
}
