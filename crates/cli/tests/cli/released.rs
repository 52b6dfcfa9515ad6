//! What release 0.1.0 stored must open, play and go on. `tests/released/write.sh` wrote the files.
//!
//! The expected values are the ones that the release stored beside them. Later code may round and
//! draw differently, so nothing here depends on the course that further training takes.

use std::collections::HashSet;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;
use stoke_ckpt::{Array, Checkpoint};

use crate::{Sandbox, text};

const FINISHED: [&str; 5] = ["ppo-normalized", "ppo-lstm", "sac", "sac-spectral", "dqn"];
/// The steps of each finished run, and those that `stopped` is to reach.
const STEPS: u64 = 1920;
const STATE: &str = "checkpoints/state.safetensors";
const VERSION: &str = "checkpoints/agent_versions/agent_epoch_00001.safetensors";

fn stored(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/0.1.0").join(file)
}

fn stored_text(file: &str) -> String {
    fs::read_to_string(stored(file)).unwrap()
}

fn stored_summary(run: &str) -> Value {
    json(&stored_text(&format!("{run}/summary.json")))
}

/// A sandbox with a copy of all the stored files.
fn sandbox() -> Sandbox {
    fn copy(from: &Path, to: &Path) {
        if from.is_file() {
            return fs::write(to, fs::read(from).unwrap()).unwrap();
        }
        fs::create_dir_all(to).unwrap();
        for name in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().file_name()) {
            copy(&from.join(&name), &to.join(&name));
        }
    }
    let sandbox = Sandbox::new();
    copy(&stored(""), sandbox.path());
    sandbox
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn bytes(array: Array) -> Vec<u8> {
    let mut bytes = Vec::new();
    array.reader().read_to_end(&mut bytes).unwrap();
    bytes
}

fn floats(array: Array) -> Vec<f32> {
    bytes(array).as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect()
}

#[track_caller]
fn assert_same_return(evaluation: &Value, run: &str) {
    let [ours, theirs] =
        [evaluation, &stored_summary(run)].map(|it| it["eval_return_mean"].as_f64().unwrap());
    assert!((ours - theirs).abs() <= 0.02 * theirs.abs(), "{run} returns {ours}, not {theirs}");
}

/// Checks that `stoke resume` began at `step` without a warning, and only added to the logs.
#[track_caller]
fn assert_went_on(sandbox: &Sandbox, run: &str, stderr: &str, step: u64) {
    let start = format!("resuming at step {step}:");
    assert!(stderr.starts_with(&start) && !stderr.contains("WARN"), "{run}: {stderr}");
    for log in ["metrics.jsonl", "episodes.csv"].map(|log| format!("{run}/{log}")) {
        assert!(sandbox.read(&log).starts_with(&stored_text(&log)), "{log} has lost rows");
    }
    let steps: Vec<_> = sandbox.metrics(run).iter().map(|row| row["step"].as_u64()).collect();
    assert!(steps.is_sorted_by(|a, b| a < b), "{run}: {steps:?}");
    assert_eq!(steps.last(), Some(&sandbox.summary(run)["steps"].as_u64()), "{run}");
}

#[track_caller]
fn resume(sandbox: &Sandbox, run: &str, from: u64, to: u64) -> Value {
    let output = sandbox.output(&format!("resume {run} --steps {to}"));
    assert!(output.status.success(), "{run}: {}", text(&output.stderr));
    assert_went_on(sandbox, run, &text(&output.stderr), from);
    let summary = sandbox.summary(run);
    assert_eq!(summary["steps"], to, "{run}");
    summary
}

#[test]
fn checkpoints_are_verified_and_listed() {
    let sandbox = sandbox();
    for run in FINISHED.into_iter().chain(["stopped"]) {
        assert!(sandbox.run(&format!("ckpt verify {run}/{VERSION}")).contains("is whole"));
        let listing = sandbox.run(&format!("ckpt inspect {run}/{STATE}"));
        assert!(listing.contains("policy (version 1)\n"), "{listing}");
        assert!(listing.contains(".layers.1.weight F32 [8, 8]\n"), "{listing}");
    }
}

#[test]
fn runs_are_reported_and_plotted() {
    let sandbox = sandbox();
    let report = json(&sandbox.run("report ppo-lstm sac dqn --json"));
    for (algo, run) in [("ppo", "ppo-lstm"), ("sac", "sac"), ("dqn", "dqn")] {
        assert_eq!(report[algo]["mean"]["value"], stored_summary(run)["eval_return_mean"]);
    }
    sandbox.run("plot dqn stopped --out figures");
    let figure = sandbox.read("figures/charts_episodic_return.svg");
    assert!(figure.contains("dqn") && figure.contains("ppo"), "a run has no curve");
}

#[test]
fn policies_earn_their_stored_returns() {
    let sandbox = sandbox();
    for run in FINISHED {
        for path in [run, &format!("{run}/{VERSION}")] {
            assert_same_return(&json(&sandbox.run(&format!("eval {path} --json"))), run);
        }
    }
}

/// A run that has no step left writes its summary from the state that it has restored.
#[test]
fn restored_runs_have_their_stored_weights_and_counters() {
    let sandbox = sandbox();
    for run in FINISHED {
        for file in [".run_is_over", "summary.json"] {
            fs::remove_file(sandbox.path().join(run).join(file)).unwrap();
        }
        let summary = resume(&sandbox, run, STEPS, STEPS);
        for key in ["weights_hash", "updates"] {
            assert_eq!(summary[key], stored_summary(run)[key], "{key} of {run}");
        }
        assert_same_return(&summary, run);
    }
}

#[test]
fn extended_runs_learn_on() {
    let sandbox = sandbox();
    for run in FINISHED {
        let (old, new) = (stored_summary(run), resume(&sandbox, run, STEPS, STEPS + 128));
        assert_ne!(new["weights_hash"], old["weights_hash"], "{run}");
        let added = match run {
            // These are two rollouts, each with two passes over two minibatches.
            "ppo-normalized" | "ppo-lstm" => 8,
            // A round of updates comes every 8 steps, and DQN's has four.
            "dqn" => 64,
            _ => 16,
        };
        assert_eq!(new["updates"], old["updates"].as_u64().unwrap() + added, "{run}");
        if old["env"] == "Pendulum-v1" {
            // Both envs were 40 steps from the end of an episode.
            let episodes = sandbox.read(&format!("{run}/episodes.csv"));
            assert_eq!(episodes.matches("\n2000,").count(), 2, "{run}: {episodes}");
        }
    }
}

/// With a learning rate of 0, the next checkpoint shows what was taken over from the stored one.
#[test]
fn extended_runs_keep_their_networks_optimizers_buffers_and_statistics() {
    const MORE: u64 = 64;
    let sandbox = sandbox();
    for run in FINISHED {
        let config = format!("{run}/config.yaml");
        let still = sandbox.read(&config).replace("\nlr: 0.01\n", "\nlr: 0\n");
        fs::write(sandbox.path().join(config), still).unwrap();
        let updates = resume(&sandbox, run, STEPS, STEPS + MORE)["updates"].as_i64().unwrap();
        let [old, new] = [stored(run), sandbox.path().join(run)]
            .map(|folder| Checkpoint::open_strict(folder.join(STATE)).unwrap());

        let critics = old.part("critics", 1);
        for part in old.parts() {
            for old in part.arrays() {
                let (part, path) = (part.name(), old.path());
                let new = new.part(part, 1).unwrap().array(path).unwrap();
                let pairs = || floats(old).into_iter().zip(floats(new));
                let is_kept = match (part, path.rsplit('.').next().unwrap()) {
                    // Adam's first moment and spectral norm's vectors soon forget where they were.
                    (_, "lr" | "exp_avg" | "u" | "v") => continue,
                    (_, "step") => bytes(new) == updates.to_le_bytes(),
                    // An update keeps 0.999 of Adam's second moment, and there are at most 32.
                    (_, "exp_avg_sq") => pairs().all(|(old, new)| new >= 0.96 * old),
                    (_, "replay") => shared(&bytes(old), &bytes(new)) > 0.8,
                    // Eight soft updates cover 4% of the way to the critics.
                    ("target", _) if run != "dqn" => {
                        let goal = critics.as_ref().unwrap().array(&path["target.".len()..]);
                        pairs().zip(floats(goal.unwrap())).all(|((old, new), goal)| {
                            (new - old).abs() < 0.05 * (goal - old).abs() + 1e-5
                        })
                    }
                    _ => bytes(new) == bytes(old),
                };
                assert!(is_kept, "{run} has lost `{part}.{path}`");
            }
        }
        if run == "ppo-normalized" {
            let [old, new] =
                [&old, &new].map(|it| it.part("normalization", 1).unwrap().value::<Value>());
            let (old, new) = (old.unwrap(), new.unwrap());
            for count in ["/observations/0/1/count", "/returns/count"] {
                let [old, new] = [&old, &new].map(|it| it.pointer(count).unwrap().as_f64());
                assert_eq!((new.unwrap() - old.unwrap()).round(), MORE as f64, "{count}");
            }
        }
    }
}

/// The share of the pieces of `old` that are somewhere in `new`.
fn shared(old: &[u8], new: &[u8]) -> f64 {
    let (pieces, windows) = (old.chunks(8), new.windows(8).collect::<HashSet<_>>());
    pieces.clone().filter(|piece| windows.contains(piece)).count() as f64 / pieces.len() as f64
}

#[test]
fn a_stopped_run_goes_on_to_its_end() {
    let sandbox = sandbox();
    let summary = resume(&sandbox, "stopped", STEPS / 2, STEPS);
    // Each rollout of 64 steps makes four updates.
    assert_eq!(summary["updates"], STEPS / 64 * 4);
    assert!(sandbox.path().join("stopped/.run_is_over").exists());
    let version = format!("stopped/{VERSION}");
    assert!(
        fs::read(sandbox.path().join(&version)).unwrap() == fs::read(stored(&version)).unwrap()
    );
    assert_eq!(json(&sandbox.read("stopped/checkpoints/info_for_import_script.json"))["epoch"], 2);
}

/// Its first trial is finished, its second is half done, and its third has not begun.
#[test]
fn a_stopped_sweep_goes_on_with_the_same_trials() {
    let sandbox = sandbox();
    sandbox.run("sweep sweep.yaml ppo CartPole-v1 --out sweep");
    assert_eq!(sandbox.summary("sweep/trial_0000"), stored_summary("sweep/trial_0000"));
    assert_went_on(&sandbox, "sweep/trial_0001", &sandbox.read("sweep/trial_0001/stderr.log"), 320);

    let mut results: Vec<_> = sandbox.read("sweep/results.jsonl").lines().map(json).collect();
    results.sort_by_key(|result| result["trial"].as_u64());
    let trials: Vec<_> = stored_text("sweep-trials.jsonl").lines().map(json).collect();
    assert_eq!(results.len(), trials.len());
    for (number, (result, trial)) in results.iter().zip(&trials).enumerate() {
        let [lr, expected] = [&result["parameters"], trial].map(|it| it["lr"].as_f64().unwrap());
        assert!((lr / expected - 1.0).abs() < 1e-12, "trial {number} has {lr}, not {expected}");
        let last = sandbox.metrics(&format!("sweep/trial_{number:04}")).pop().unwrap();
        assert_eq!(last["step"], 640);
        assert_eq!(result["score"], last["losses/value_loss"]);
    }
    let config = sandbox.read("sweep/trial_0002/config.yaml");
    for key in ["normalize_bytes", "  uniform_lstm"] {
        assert!(config.contains(&format!("\n{key}: false\n")), "{config}");
    }
}

/// The release gave `gym:CartPole-v1` the defaults, and only `CartPole-v1` the tuned discount of 0.98.
#[test]
#[ignore = "needs Python"]
fn a_sweep_keeps_the_preset_that_it_began_with() {
    let sandbox = Sandbox::new();
    let plan = stored_text("sweep/plan.json").replace("CartPole-v1", "gym:CartPole-v1");
    fs::create_dir(sandbox.path().join("old")).unwrap();
    fs::write(sandbox.path().join("old/plan.json"), plan).unwrap();
    fs::copy(stored("sweep.yaml"), sandbox.path().join("sweep.yaml")).unwrap();
    for (folder, gamma) in [("old", "0.99"), ("new", "0.98")] {
        sandbox.run(&format!("sweep sweep.yaml ppo gym:CartPole-v1 --count 1 --out {folder}"));
        let best = sandbox.read(&format!("{folder}/best/config.yaml"));
        assert!(best.contains(&format!("\ngamma: {gamma}\n")), "{folder}: {best}");
    }
}

/// The release's plan for seeds was their settings, without the seed and the threads.
#[test]
fn a_folder_of_seeds_gets_more_with_the_same_settings() {
    let sandbox = sandbox();
    let (mut layers, folder) = (stoke_train::Layers::new(), sandbox.path().join("seeds"));
    let config = layers.file(stored("ppo-normalized/config.yaml")).unwrap();
    let mut plan = config.load(&serde_json::Map::new()).unwrap();
    plan.retain(|key, _| key != "seed" && key != "threads");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("plan.json"), serde_json::json!({"format": 1, "plan": plan}).to_string())
        .unwrap();
    fs::rename(sandbox.path().join("ppo-normalized"), folder.join("seed_1")).unwrap();

    sandbox.run("train ppo Pendulum-v1 --config seeds/seed_1/config.yaml --seeds 1,2 --out seeds");
    assert_eq!(sandbox.summary("seeds/seed_1"), stored_summary("ppo-normalized"));
    let report = json(&sandbox.run("report seeds --json"));
    assert_eq!(report.as_object().unwrap().keys().collect::<Vec<_>>(), ["ppo"]);
}
