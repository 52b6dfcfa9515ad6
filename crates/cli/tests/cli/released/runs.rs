//! The single runs that the releases stored.

use std::collections::HashSet;
use std::io::Read;
use std::{fs, iter};

use serde_json::Value;
use stoke_ckpt::{Array, Checkpoint};

use super::{assert_has_settings, assert_went_on, config, json, sandbox, stored, stored_summary};
use crate::{Sandbox, text};

const FINISHED: [&str; 11] = [
    "0.1.0/ppo-normalized",
    "0.1.0/ppo-lstm",
    "0.1.0/sac",
    "0.1.0/sac-spectral",
    "0.1.0/dqn",
    "c468e54/ppo-layer-norm",
    "c468e54/sac-normalized",
    "c468e54/dqn-priorities",
    "fc772bb/ppo-best",
    "fc772bb/sac",
    "fc772bb/dqn",
];
/// A finished run of each algorithm besides PPO, SAC and DQN.
const OTHERS: [&str; 6] =
    ["fc772bb/pqn", "fc772bb/td3", "fc772bb/tqc", "fc772bb/crossq", "fc772bb/bc", "fc772bb/td3-bc"];
/// A finished run in Gymnasium's Pendulum, with two wrappers.
const PYTHON: &str = "c468e54/python";
/// PPO, and DQN with priorities and normalisation. Both make four updates in 64 steps.
const STOPPED: [&str; 2] = ["0.1.0/stopped", "c468e54/stopped"];
/// The steps of each finished run, and those that a stopped one is to reach.
const STEPS: u64 = 1920;
const STATE: &str = "checkpoints/state.safetensors";
const VERSION: &str = "checkpoints/agent_versions/agent_epoch_00001.safetensors";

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

#[track_caller]
fn resume(sandbox: &Sandbox, run: &str, from: u64, to: u64) -> Value {
    let output = sandbox.output(&format!("resume {run} --steps {to}"));
    assert!(output.status.success(), "{run}: {}", text(&output.stderr));
    let stderr = text(&output.stderr);
    let restart = " WARN the envs cannot save their state, so their episodes start again\n";
    let stderr = if run == PYTHON { stderr.replace(restart, "") } else { stderr };
    assert_went_on(sandbox, run, &stderr, from);
    let summary = sandbox.summary(run);
    assert_eq!(summary["steps"], to, "{run}");
    summary
}

fn check_plays(sandbox: &Sandbox, run: &str) {
    for path in [run, &format!("{run}/{VERSION}")] {
        assert_same_return(&json(&sandbox.run(&format!("eval {path} --json"))), run);
    }
}

/// A run that has no step left writes its summary from the state that it has restored.
fn check_restores(sandbox: &Sandbox, run: &str) {
    for file in [".run_is_over", "summary.json"] {
        fs::remove_file(sandbox.path().join(run).join(file)).unwrap();
    }
    let summary = resume(sandbox, run, STEPS, STEPS);
    for key in ["weights_hash", "updates"] {
        assert_eq!(summary[key], stored_summary(run)[key], "{key} of {run}");
    }
    assert_same_return(&summary, run);
}

fn check_learns_on(sandbox: &Sandbox, run: &str) {
    let (old, new) = (stored_summary(run), resume(sandbox, run, STEPS, STEPS + 128));
    assert_has_settings(sandbox, run, run, &["steps"]);
    assert_ne!(new["weights_hash"], old["weights_hash"], "{run}");
    let added = match old["algo"].as_str().unwrap() {
        // These are two rollouts, each with two passes over two minibatches.
        "ppo" | "pqn" => 8,
        "bc" | "td3-bc" => 128,
        // A round of updates comes every 8 steps, and DQN's has four.
        "dqn" => 64,
        _ => 16,
    };
    assert_eq!(new["updates"], old["updates"].as_u64().unwrap() + added, "{run}");
    if old["env"] == "Pendulum-v1" && !config(&stored(run)).contains_key("dataset") {
        // Both envs were 40 steps from the end of an episode.
        let episodes = sandbox.read(&format!("{run}/episodes.csv"));
        assert_eq!(episodes.matches("\n2000,").count(), 2, "{run}: {episodes}");
    }
}

#[test]
fn checkpoints_are_verified_and_listed() {
    let sandbox = sandbox();
    for run in FINISHED.into_iter().chain(OTHERS).chain(STOPPED).chain([PYTHON]) {
        assert!(sandbox.run(&format!("ckpt verify {run}/{VERSION}")).contains("is whole"));
        let listing = sandbox.run(&format!("ckpt inspect {run}/{STATE}"));
        assert!(listing.contains("policy (version 1)\n"), "{listing}");
        assert!(listing.contains(".layers.1.weight F32 [8, 8]\n"), "{listing}");
    }
}

#[test]
fn runs_are_reported_and_plotted() {
    let sandbox = sandbox();
    for runs in [
        ["0.1.0/ppo-lstm", "0.1.0/sac", "0.1.0/dqn"],
        [PYTHON, "c468e54/sac-normalized", "c468e54/dqn-priorities"],
    ] {
        let report = json(&sandbox.run(&format!("report {} --tasks all --json", runs.join(" "))));
        for (algo, run) in ["ppo", "sac", "dqn"].into_iter().zip(runs) {
            assert_eq!(report[algo]["mean"]["value"], stored_summary(run)["eval_return_mean"]);
        }
    }
    sandbox.run("plot c468e54/dqn-priorities 0.1.0/stopped --out figures");
    let figure = sandbox.read("figures/charts_episodic_return.svg");
    assert!(figure.contains("dqn") && figure.contains("ppo"), "a run has no curve");
}

#[test]
fn policies_earn_their_stored_returns() {
    let sandbox = sandbox();
    FINISHED.into_iter().chain(OTHERS).for_each(|run| check_plays(&sandbox, run));
}

#[test]
fn restored_runs_have_their_stored_weights_and_counters() {
    let sandbox = sandbox();
    FINISHED.into_iter().chain(OTHERS).for_each(|run| check_restores(&sandbox, run));
}

#[test]
fn extended_runs_learn_on_with_their_settings() {
    let sandbox = sandbox();
    FINISHED.into_iter().chain(OTHERS).for_each(|run| check_learns_on(&sandbox, run));
}

#[test]
#[ignore = "needs Python"]
fn a_run_in_a_wrapped_python_env_plays_and_goes_on() {
    for check in [check_plays, check_restores, check_learns_on] {
        let sandbox = sandbox();
        sandbox.fails(&format!("eval {PYTHON}"), 2, "--trust");
        sandbox.run(&format!("eval {PYTHON} --episodes 1 --trust"));
        check(&sandbox, PYTHON);
    }
}

/// Gymnasium's Pendulum is 40 steps from the end of its episodes, and each class of the game has its own policy.
#[test]
#[ignore = "needs Python"]
fn python_envs_and_games_go_on_within_their_episodes() {
    let sandbox = sandbox();
    for run in ["fc772bb/python", "fc772bb/game"] {
        let evaluation = json(&sandbox.run(&format!("eval {run} --json --trust")));
        assert_same_return(&evaluation, run);
        check_restores(&sandbox, run);
        resume(&sandbox, run, STEPS, STEPS + 128);
        assert_has_settings(&sandbox, run, run, &["steps"]);
    }
    assert_eq!(sandbox.read("fc772bb/python/episodes.csv").matches("\n2000,").count(), 2);
}

#[test]
fn the_best_policy_earns_its_stored_return() {
    const RUN: &str = "fc772bb/ppo-best";
    let (sandbox, best) = (sandbox(), &stored_summary(RUN)["best_eval_return_mean"]);
    assert_eq!(&json(&sandbox.run(&format!("eval {RUN} --best --json")))["eval_return_mean"], best);
    check_restores(&sandbox, RUN);
    assert_eq!(&sandbox.summary(RUN)["best_eval_return_mean"], best);
}

/// An update keeps 0.999 of Adam's second moment, and there are at most 64.
#[test]
fn the_other_algorithms_keep_their_optimizers() {
    let sandbox = sandbox();
    for run in OTHERS {
        resume(&sandbox, run, STEPS, STEPS + 64);
        let [old, new] = [stored(run), sandbox.path().join(run)]
            .map(|folder| Checkpoint::open_strict(folder.join(STATE)).unwrap());
        let mut moments = 0;
        for part in old.parts() {
            for old in part.arrays().filter(|array| array.path().ends_with("exp_avg_sq")) {
                let new = new.part(part.name(), 1).unwrap().array(old.path()).unwrap();
                let is_kept = iter::zip(floats(old), floats(new)).all(|(a, b)| b >= 0.9 * a);
                assert!(is_kept, "{run} has lost `{}.{}`", part.name(), old.path());
                moments += 1;
            }
        }
        assert!(moments >= 6, "{run} has {moments} moments");
    }
}

/// With a learning rate of 0, the next checkpoint shows what was taken over from the stored one.
#[test]
fn extended_runs_keep_their_networks_optimizers_buffers_and_statistics() {
    const MORE: u64 = 64;
    let sandbox = sandbox();
    for run in FINISHED {
        let (settings, file) = (Value::from(config(&stored(run))), format!("{run}/config.yaml"));
        let still = sandbox.read(&file).replace("\nlr: 0.01\n", "\nlr: 0\n");
        fs::write(sandbox.path().join(file), still).unwrap();
        let updates = resume(&sandbox, run, STEPS, STEPS + MORE)["updates"].as_i64().unwrap();
        let [old, new] = [stored(run), sandbox.path().join(run)]
            .map(|folder| Checkpoint::open_strict(folder.join(STATE)).unwrap());

        let critics = old.part("critics", 1);
        for part in old.parts() {
            for old in part.arrays() {
                let (part, path) = (part.name(), old.path());
                // One optimiser of SAC's had the actor as `0`, and the entropy's weight as `1`.
                let (new_part, new_path) = match (part, path.strip_prefix("state.1")) {
                    ("actor_optimizer", Some(rest)) => {
                        ("ent_coef_optimizer", format!("state.{rest}"))
                    }
                    ("actor_optimizer", None) => (part, path.replace("state.0.", "state.")),
                    _ => (part, path.to_owned()),
                };
                let new = new.part(new_part, 1).unwrap().array(&new_path).unwrap();
                let pairs = || floats(old).into_iter().zip(floats(new));
                let is_kept = match (part, path.rsplit('.').next().unwrap()) {
                    // Adam's first moment and spectral norm's vectors soon forget where they were.
                    (_, "lr" | "exp_avg" | "u" | "v") => continue,
                    (_, "step") => bytes(new) == updates.to_le_bytes(),
                    // An update keeps 0.999 of Adam's second moment, and there are at most 32.
                    (_, "exp_avg_sq") => pairs().all(|(old, new)| new >= 0.96 * old),
                    (_, "replay") => shared(&bytes(old), &bytes(new)) > 0.8,
                    // Each of eight soft updates covers `tau` of the way to the critics.
                    ("target", _) if settings["algo"] == "sac" => {
                        let most = 10.0 * settings["tau"].as_f64().unwrap() as f32;
                        let goal = critics.as_ref().unwrap().array(&path["target.".len()..]);
                        pairs().zip(floats(goal.unwrap())).all(|((old, new), goal)| {
                            (new - old).abs() < most * (goal - old).abs() + 1e-5
                        })
                    }
                    _ => bytes(new) == bytes(old),
                };
                assert!(is_kept, "{run} has lost `{part}.{path}`");
            }
        }
        if settings["normalize_observations"] == true {
            let [old, new] =
                [&old, &new].map(|it| it.part("normalization", 1).unwrap().value::<Value>());
            let (old, new) = (old.unwrap(), new.unwrap());
            let of_returns = (settings["normalize_returns"] == true).then_some("/returns/count");
            for count in ["/observations/0/1/count"].into_iter().chain(of_returns) {
                let [old, new] = [&old, &new].map(|it| it.pointer(count).unwrap().as_f64());
                assert_eq!((new.unwrap() - old.unwrap()).round(), MORE as f64, "{count}");
            }
        }
    }
}

/// One more round adds 8 transitions and draws at most 128, so the other priorities stay as they were stored.
#[test]
fn an_extended_run_keeps_its_priorities() {
    const RUN: &str = "c468e54/dqn-priorities";
    const CAPACITY: usize = 600;
    let sandbox = sandbox();
    resume(&sandbox, RUN, STEPS, STEPS + 8);
    let [old, new] = [stored(RUN), sandbox.path().join(RUN)].map(|folder| {
        let checkpoint = Checkpoint::open_strict(folder.join(STATE)).unwrap();
        bytes(checkpoint.part("experience", 1).unwrap().array("replay").unwrap())
    });
    // The stored stream ends with a float for each transition.
    let priorities = old[old.len() - 4 * CAPACITY..].chunks(4);
    let words: HashSet<_> = new.windows(4).collect();
    let kept = priorities.filter(|priority| words.contains(priority)).count();
    assert!(kept >= CAPACITY - 8 - 128, "only {kept} priorities are kept");
}

/// The share of the pieces of `old` that are somewhere in `new`.
fn shared(old: &[u8], new: &[u8]) -> f64 {
    let (pieces, windows) = (old.chunks(8), new.windows(8).collect::<HashSet<_>>());
    pieces.clone().filter(|piece| windows.contains(piece)).count() as f64 / pieces.len() as f64
}

#[test]
fn a_stopped_run_goes_on_to_its_end() {
    let sandbox = sandbox();
    for (run, updates) in STOPPED.into_iter().zip([STEPS / 64 * 4, (STEPS / 64 - 1) * 4]) {
        // DQN makes no update after its first 64 steps, since it starts to learn at 100.
        assert_eq!(resume(&sandbox, run, STEPS / 2, STEPS)["updates"], updates, "{run}");
        assert!(sandbox.path().join(run).join(".run_is_over").exists());
        let version = format!("{run}/{VERSION}");
        assert!(
            fs::read(sandbox.path().join(&version)).unwrap() == fs::read(stored(&version)).unwrap()
        );
        let info = sandbox.read(&format!("{run}/checkpoints/info_for_import_script.json"));
        assert_eq!(json(&info)["epoch"], 2);
    }
}
