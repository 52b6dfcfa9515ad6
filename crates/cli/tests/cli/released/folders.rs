//! The sweeps and the folders of seeds that the releases stored.

use std::fs;

use serde_json::{Value, json};

use super::{
    assert_has_settings, assert_went_on, config, json, sandbox, stored, stored_summary, stored_text,
};
use crate::{Sandbox, text};

const FIRST_SWEEP: &str = "sweep 0.1.0/sweep.yaml ppo CartPole-v1 --out 0.1.0/sweep";
const SECOND_SWEEP: &str = "sweep c468e54/sweep.yaml --out c468e54/sweep";
/// The command that began the stored seeds, without their list.
const SEEDS: &str = "train ppo CartPole-v1 --device cpu --threads 1 --set policy.hidden=[8,8] --set num_envs=2 \
    --set batch_size=32 --set lr=0.01 --set lr_decay=constant --set log_every=512 --set eval_episodes=4 \
    --set rollout_steps=32 --set update_epochs=2 --set clip_range_decay=constant --steps 640 --set run_epochs=2 \
    --set checkpoint_every_seconds=0 --out c468e54/seeds";

/// Changes the copy of a stored file, as if its release had had another preset.
#[track_caller]
fn replace(sandbox: &Sandbox, file: &str, old: &str, new: &str) {
    let text = sandbox.read(file);
    assert!(text.contains(old), "{file} lacks {old:?}");
    fs::write(sandbox.path().join(file), text.replace(old, new)).unwrap();
}

fn store_in_format_1(sandbox: &Sandbox, folder: &str, plan: &Value) {
    let (folder, manifest) = (sandbox.path().join(folder), json!({"format": 1, "plan": plan}));
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("plan.json"), manifest.to_string()).unwrap();
}

/// The first release's plan for seeds was their settings, without the seed and the threads.
fn plan_of_seeds(run: &str) -> Value {
    let mut plan = config(&stored(run));
    plan.retain(|key, _| key != "seed" && key != "threads");
    plan.into()
}

fn gamma(sandbox: &Sandbox, run: &str) -> f64 {
    config(&sandbox.path().join(run))["gamma"].as_f64().unwrap()
}

/// Its first trial is finished, its second is under way, and its third has not begun.
#[test]
fn a_stopped_sweep_goes_on_with_the_same_trials() {
    let sandbox = sandbox();
    let [first, second, third] = [0, 1, 2].map(|number| format!("0.1.0/sweep/trial_{number:04}"));
    sandbox.run(FIRST_SWEEP);
    assert_eq!(sandbox.summary(&first), stored_summary(&first));
    assert_went_on(&sandbox, &second, &sandbox.read(&format!("{second}/stderr.log")), 320);
    assert_has_settings(&sandbox, &third, &first, &["lr", "policy", "threads"]);
    // The release stored a trial's share of its machine's cores.
    assert!(config(&sandbox.path().join("0.1.0/sweep/best"))["threads"].is_null());

    let mut results: Vec<_> = sandbox.read("0.1.0/sweep/results.jsonl").lines().map(json).collect();
    results.sort_by_key(|result| result["trial"].as_u64());
    let trials: Vec<_> = stored_text("0.1.0/sweep-trials.jsonl").lines().map(json).collect();
    assert_eq!(results.len(), trials.len());
    for ((result, trial), run) in results.iter().zip(&trials).zip([first, second, third]) {
        let [lr, expected] = [&result["parameters"], trial].map(|set| set["lr"].as_f64().unwrap());
        assert!((lr / expected - 1.0).abs() < 1e-12, "{run} has {lr}, not {expected}");
        let last = sandbox.metrics(&run).pop().unwrap();
        assert_eq!(last["step"], 640);
        assert_eq!(result["score"], last["losses/value_loss"]);
    }
}

/// Two trials of PPO and one of DQN are finished, and DQN's second has not begun.
#[test]
fn a_sweep_of_two_algorithms_gets_its_last_trial() {
    let sandbox = sandbox();
    for release in ["c468e54", "fc772bb"] {
        let trial = |number: u64| format!("{release}/sweep/trial_{number:04}");
        assert_eq!(sandbox.run(&SECOND_SWEEP.replace("c468e54", release)).lines().count(), 5);
        for run in (0..3).map(trial) {
            assert_eq!(sandbox.summary(&run), stored_summary(&run));
        }
        assert_has_settings(&sandbox, &trial(3), &trial(2), &["lr", "threads"]);
        assert_eq!(config(&sandbox.path().join(trial(3)))["lr"], 0.003);
    }
}

#[test]
fn a_sweep_takes_its_defaults_from_its_first_run_and_stores_them() {
    for (command, folder, first, next, preset) in [
        (FIRST_SWEEP, "0.1.0/sweep", 0, 2, "\ngamma: 0.98\n"),
        (SECOND_SWEEP, "c468e54/sweep", 2, 3, "\ngamma: 0.99\n"),
    ] {
        let sandbox = sandbox();
        let [first, next] = [first, next].map(|number| format!("{folder}/trial_{number:04}"));
        replace(&sandbox, &format!("{first}/config.yaml"), preset, "\ngamma: 0.5\n");
        sandbox.run(&format!("{command} --count 1"));
        assert_eq!(json(&sandbox.read(&format!("{folder}/plan.json")))["format"], 2);

        fs::remove_dir_all(sandbox.path().join(&first)).unwrap();
        sandbox.run(command);
        assert_eq!([gamma(&sandbox, &first), gamma(&sandbox, &next)], [0.5; 2], "{folder}");
    }
}

/// Maps merge, so a key of the first trial's map must not count as a default.
#[test]
fn the_parameters_of_a_first_run_are_no_defaults() {
    let sandbox = sandbox();
    let maps = "policy: {values: [{activation: elu}, {hidden: [4]}]}";
    replace(&sandbox, "c468e54/sweep.yaml", "policy.hidden: {value: [4]}", maps);
    sandbox.run("sweep c468e54/sweep.yaml --count 1 --out maps");
    store_in_format_1(&sandbox, "maps", &json(&sandbox.read("maps/plan.json"))["plan"]);

    sandbox.run("sweep c468e54/sweep.yaml --count 2 --out maps");
    for (run, activation) in [("maps/trial_0000", "elu"), ("maps/trial_0001", "tanh")] {
        assert_eq!(config(&sandbox.path().join(run))["policy"]["activation"], activation);
    }
}

#[test]
fn a_refused_command_leaves_a_plan_as_it_was() {
    let sandbox = sandbox();
    sandbox.fails(&format!("{FIRST_SWEEP} --seed 1"), 2, "`seed` was 0 and is now 1");
    sandbox.fails(&format!("{SEEDS} --seeds 3 --set gamma=0.5"), 2, "`gamma` was 0.98");
    fs::write(sandbox.path().join("c468e54/sweep/trial_0000/config.yaml"), "[").unwrap();
    sandbox.fails(SECOND_SWEEP, 2, "config.yaml");
    for folder in ["0.1.0/sweep", "c468e54/seeds", "c468e54/sweep"] {
        let plan = format!("{folder}/plan.json");
        assert_eq!(sandbox.read(&plan), stored_text(&plan));
    }
}

/// Its first seed is finished, its second is half done, and its third has not begun.
#[test]
fn stopped_seeds_go_on_with_the_same_settings() {
    let sandbox = sandbox();
    for (release, step) in [("c468e54", 320), ("fc772bb", 448)] {
        let [first, second, third] = [1, 2, 3].map(|seed| format!("{release}/seeds/seed_{seed}"));
        sandbox.run(&format!("{} --seeds 1-3", SEEDS.replace("c468e54", release)));
        assert_eq!(sandbox.summary(&first), stored_summary(&first));
        assert_went_on(&sandbox, &second, &sandbox.read(&format!("{second}/stderr.log")), step);
        assert_has_settings(&sandbox, &third, &first, &["seed"]);
        assert_eq!(sandbox.summary(&third)["steps"], 640);
    }
}

#[test]
fn seeds_keep_a_preset_that_has_been_retuned_and_say_so() {
    let sandbox = sandbox();
    replace(&sandbox, "c468e54/seeds/plan.json", r#""gamma": 0.98"#, r#""gamma": 0.5"#);
    // The second command finds the plan in the present format.
    for seed in [3, 4] {
        let said = text(&sandbox.output(&format!("{SEEDS} --seeds {seed}")).stderr);
        assert!(said.contains("keeps the settings") && said.contains("`gamma` was 0.5"), "{said}");
        assert_eq!(gamma(&sandbox, &format!("c468e54/seeds/seed_{seed}")), 0.5);
    }
}

#[test]
fn seeds_of_the_first_release_get_more_with_the_same_settings() {
    const RUN: &str = "0.1.0/ppo-normalized";
    let sandbox = sandbox();
    store_in_format_1(&sandbox, "seeds", &plan_of_seeds(RUN));
    fs::rename(sandbox.path().join(RUN), sandbox.path().join("seeds/seed_1")).unwrap();

    sandbox.run("train ppo Pendulum-v1 --config seeds/seed_1/config.yaml --seeds 1,2 --out seeds");
    assert_eq!(sandbox.summary("seeds/seed_1"), stored_summary(RUN));
    assert_has_settings(&sandbox, "seeds/seed_2", RUN, &["seed"]);
    let report = json(&sandbox.run("report seeds --json"));
    assert_eq!(report.as_object().unwrap().keys().collect::<Vec<_>>(), ["ppo"]);
}

/// The first release took only weights from the file of `init_from`, and not its activation.
#[test]
fn seeds_that_began_from_a_file_do_not_take_its_settings_anew() {
    let (sandbox, mut plan) = (sandbox(), plan_of_seeds("0.1.0/ppo-normalized"));
    let file = sandbox.path().canonicalize().unwrap().join("0.1.0/ppo-normalized");
    (plan["init_from"], plan["policy"]["activation"]) = (json!(file), json!("relu"));
    store_in_format_1(&sandbox, "seeds", &plan);

    let start = "--init-from 0.1.0/ppo-normalized --set log_every=512";
    sandbox.run(&format!("train ppo Pendulum-v1 {start} --seeds 0 --out seeds"));
    assert_eq!(config(&sandbox.path().join("seeds/seed_0"))["policy"]["activation"], "relu");
}
