//! Games whose classes of agent each have a policy.

#![expect(clippy::print_stdout, reason = "a study reports its figures")]

use std::fs;

use serde_json::Value;

use crate::Sandbox;
use crate::resume::{kill_in, train};

const HUNT: &str = "train ppo pettingzoo:research --device cpu --seed 0 --set num_envs=4 --set rollout_steps=32 \
    --set batch_size=128 --set update_epochs=4 --set lr=0.005 --set gamma=0 --set env_workers=1";

/// The mean return of each of two classes.
fn returns(sandbox: &Sandbox, args: &str, classes: [&str; 2]) -> [f64; 2] {
    let all: Value = serde_json::from_str(&sandbox.run(&format!("eval {args} --json"))).unwrap();
    classes.map(|class| all["eval_classes"][class]["eval_return_mean"].as_f64().unwrap())
}

#[test]
#[ignore = "needs Python"]
fn classes_with_unequal_spaces_learn_and_are_scored_apart() {
    let sandbox = Sandbox::with_research_envs();
    let more = "--set normalize_observations=true --set eval_every=2000";
    let printed = sandbox.run(&format!("{HUNT} {more} --steps 4000 --out run"));
    assert!(printed.contains("seeker: evaluation return 4.00 ± 0.00"), "{printed}");
    assert_eq!(sandbox.run("eval run"), printed);
    let scores = |args| returns(&sandbox, args, ["seeker", "hider"]);
    // A hider that ignores its number returns -1 at best.
    assert!(scores("run")[1] > -0.5, "{printed}");
    // At random, a seeker is right one time in three, and the hider is 2/3 away.
    let [seeker, hider] = scores("run --set policies.hider=random --episodes 900");
    assert!(seeker == 4.0 && (hider + 4.0 / 3.0).abs() < 0.15, "{hider}");
    assert!(
        (scores("run --set policies.seeker=random --episodes 900")[0] - 4.0 / 3.0).abs() < 0.15
    );

    let last = sandbox.metrics("run").pop().unwrap();
    for key in ["charts/episodic_return", "losses/value_loss", "eval/episodic_return"] {
        let rows = sandbox.metrics("run");
        assert!(rows.iter().all(|row| row.get(key).is_none()), "{key} in {last}");
        for class in ["seeker", "hider"] {
            assert!(rows.iter().any(|row| row.get(format!("{class}/{key}")).is_some()), "{key}");
        }
    }
    let episodes = sandbox.read("run/episodes.csv");
    assert!(episodes.contains(",4,seeker\n") && episodes.contains(",2,hider\n"));
    assert_eq!(sandbox.summary("run")["compiled"], true);

    sandbox.run("export run hider.onnx --class hider");
    sandbox.python(
        "import numpy as np, onnxruntime
seen = np.array([[-0.5], [0.5]], np.float32)
assert abs(onnxruntime.InferenceSession('hider.onnx').run(None, {'observation': seen})[0] - seen).max() < 0.35",
    );
    sandbox.fails("export run a.onnx --class prey", 2, "policies for hider, seeker");

    // A frozen run is copied in, so that the new run does not depend on it.
    sandbox.run(&format!("{HUNT} --set policies.seeker=run:run --steps 64 --out second"));
    sandbox.fails("report run second", 2, "pettingzoo:research as ");
    fs::remove_dir_all(sandbox.path().join("run")).unwrap();
    sandbox.run("resume second --steps 256");
    assert_eq!(scores("second")[0], 4.0);
    assert_eq!(sandbox.summary("second")["eval_class"], "hider");
    assert!(sandbox.metrics("second")[0].get("charts/episodic_return").is_some());
}

#[test]
#[ignore = "needs Python"]
fn impossible_lineups_are_refused() {
    let sandbox = Sandbox::with_research_envs();
    for (settings, expected) in [
        ("policies.prey=random", "the classes are seeker, hider"),
        ("policies.hider=frozen", "train, random, run:PATH or versions:CLASS"),
        ("policies.hider=random --set policies.seeker=random", "one class must be played by train"),
        ("policies.hider=versions:seeker", "the policy for hider does not fit"),
        ("policies.hider=run:absent", "there is no checkpoint"),
        ("share_policy=true", "need equal spaces"),
    ] {
        sandbox.fails(&format!("{HUNT} --set {settings} --out run"), 2, expected);
    }
    sandbox.fails("train ppo CartPole-v1 --set policies.a=random", 2, "need a `pettingzoo:` env");
    assert!(!sandbox.path().join("run").exists());
}

#[test]
#[ignore = "needs Python"]
fn play_against_earlier_versions_survives_kills() {
    let hunt = "ppo pettingzoo:research --set policies.seeker_1=versions:seeker --set past_opponents=0.5 \
                --set policy.lstm=4 --set sequence_length=2 --set normalize_observations=true --set env_workers=1";
    let sandbox = Sandbox::with_research_envs();
    kill_in(&sandbox, |out| train(hunt, 700, out), 0.2..0.7, 2);
    let parts = sandbox.run("ckpt inspect whole/checkpoints/state.safetensors");
    assert!(parts.contains("class/seeker/9/policy") && parts.contains("class/hider/9/policy"));

    let tag = "dqn pettingzoo:mpe2.simple_tag_v4 --set env_workers=1";
    kill_in(&Sandbox::new(), |out| train(tag, 700, out), 0.2..0.7, 2);
}

#[test]
#[ignore = "a long study that needs Python"]
fn release_check_predators_and_prey_beat_random_ones() {
    let sandbox = Sandbox::new();
    sandbox.run(
        "train ppo pettingzoo:mpe2.simple_tag_v4 --device cpu --seed 0 --steps 400000 --set num_envs=8 \
         --set rollout_steps=100 --set batch_size=400 --set lr=0.002 --set lr_decay=linear --set gamma=0.9 \
         --set normalize_returns=true --set normalize_observations=true --set eval_episodes=2000 --out run",
    );
    let scores = |args| returns(&sandbox, args, ["adversary", "agent"]);
    let [predators, prey] = scores("run");
    let random_predators = scores("run --set policies.adversary=random")[0];
    let random_prey = scores("run --set policies.agent=random")[1];
    println!("predators: {predators:.1}, and {random_predators:.1} at random");
    println!("prey: {prey:.1}, and {random_prey:.1} at random");
    assert!(predators > random_predators + 5.0 && prey > random_prey + 5.0);
}
