//! What the releases stored must open, play and go on. The scripts in `tests/released` wrote the files.
//!
//! The expected values are the ones that a release stored beside them. Later code may round and
//! draw differently, so nothing here depends on the course that further training takes.

mod folders;
mod runs;

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value};
use stoke_train::Layers;

use crate::Sandbox;

fn stored(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(file)
}

fn stored_text(file: &str) -> String {
    fs::read_to_string(stored(file)).unwrap()
}

fn stored_summary(run: &str) -> Value {
    json(&stored_text(&format!("{run}/summary.json")))
}

/// A sandbox with a copy of all the stored files, in a folder for each release.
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
    // The offline runs name their data set by its path from the working folder.
    copy(&stored("fc772bb/data.safetensors"), &sandbox.path().join("data.safetensors"));
    sandbox
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// The `config.yaml` of the run in `folder`.
fn config(folder: &Path) -> Map<String, Value> {
    Layers::new().file(folder.join("config.yaml")).unwrap().load(&Map::new()).unwrap()
}

/// Checks that `run` has each setting that the stored run `origin` had, but for the keys `own`.
#[track_caller]
fn assert_has_settings(sandbox: &Sandbox, run: &str, origin: &str, own: &[&str]) {
    fn holds(new: &Value, old: &Value) -> bool {
        match old.as_object() {
            Some(old) => old.iter().all(|(key, old)| holds(&new[key], old)),
            None => new == old,
        }
    }
    let new = Value::from(config(&sandbox.path().join(run)));
    for (key, old) in config(&stored(origin)) {
        let is_kept = own.contains(&key.as_str()) || holds(&new[&key], &old);
        assert!(is_kept, "`{key}` is {} in {run}, and was {old} in {origin}", new[&key]);
    }
    if origin.starts_with("0.1.0") && new["algo"] == "ppo" {
        // That release lacked these two settings, and did neither.
        assert_eq!([&new["normalize_bytes"], &new["policy"]["uniform_lstm"]], [false; 2], "{run}");
    }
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
