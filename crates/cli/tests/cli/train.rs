//! `stoke train` and `stoke eval`.

use std::fs;

use serde_json::{Value, json};

use crate::Sandbox;

const SHORT: &str =
    "train ppo CartPole-v1 --steps 1000 --set update_epochs=2 --set eval_episodes=4";

#[test]
fn a_run_folder_plays_again_with_the_same_result() {
    let sandbox = Sandbox::new();
    let printed = sandbox.run(&format!("{SHORT} --seed 3"));
    let run = "runs/ppo_CartPole-v1_3";
    assert_eq!(sandbox.run(&format!("eval {run}")), printed);
    assert_eq!(sandbox.run(&format!("eval {run}/checkpoints/state.safetensors")), printed);

    let summary = sandbox.summary(run);
    let again: Value = serde_json::from_str(&sandbox.run(&format!("eval {run} --json"))).unwrap();
    assert_eq!(again["eval_return_mean"], summary["eval_return_mean"]);
    let expected = json!({
        "algo": "ppo", "env": "CartPole-v1", "seed": 3, "steps": 1024, "updates": 8, "eval_episodes": 4,
        "compiled": true,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&summary[key], value, "{key}");
    }
    let steps: Vec<_> = sandbox.metrics(run).iter().map(|row| row["step"].clone()).collect();
    assert_eq!(steps, [256, 512, 768, 1024]);
    assert!(sandbox.read(&format!("{run}/episodes.csv")).starts_with("step,return,length\n"));
}

#[test]
fn the_weights_depend_on_the_seed_and_not_on_threads_or_intervals() {
    let sandbox = Sandbox::new();
    // Wide enough for the products to be spread over threads.
    let hash = |out: &str, flags: &str| {
        sandbox.run(&format!(
            "{SHORT} --device cpu --set policy.hidden=[256,256] --out {out} {flags}"
        ));
        sandbox.summary(out)["weights_hash"].clone()
    };
    let first = hash("a", "--seed 1 --threads 1");
    assert_eq!(hash("b", "--seed 1 --threads 3"), first);
    assert_eq!(
        hash("c", "--seed 1 --set eval_every=1 --set run_epochs=1 --set log_every=600"),
        first
    );
    assert_eq!(hash("d", "--config a/config.yaml"), first);
    assert_ne!(hash("e", "--seed 2"), first);
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let sandbox = Sandbox::new();
    for (args, expected) in [
        ("train ppo Cartpole-v1", "did you mean \"CartPole-v1\""),
        ("train a2c CartPole-v1", "a2c"),
        ("train ppo CartPole-v1 --set gama=0.9", "the nearest is `gamma`"),
        ("train ppo CartPole-v1 --set n_epochs=4", "Stoke calls it `update_epochs`"),
        ("train ppo CartPole-v1 --set n_steps=128", "Stoke calls it `rollout_steps`"),
        ("train sac Pendulum-v1 --set learning_rate=0.1", "Stoke calls it `lr`"),
        ("train dqn CartPole-v1 --set n_epochs=4", "no such setting"),
        ("train ppo CartPole-v1 --set gamma=2", "`gamma` must be from 0 to 1"),
        ("train ppo CartPole-v1 --set policy.hidden=[0]", "policy.hidden"),
        ("train ppo CartPole-v1 --steps 0", "`steps` must be"),
        ("train ppo CartPole-v1 --threads 0", "`threads` must be"),
        ("train ppo CartPole-v1 --device tpu", "unknown device `tpu`"),
        ("train ppo CartPole-v1 --device cuda", "feature `cuda`"),
        ("train ppo CartPole-v1 --config absent.yaml", "absent.yaml"),
        ("eval absent", "absent"),
    ] {
        sandbox.fails(args, 2, expected);
        assert_eq!(fs::read_dir(sandbox.path()).unwrap().count(), 0, "{args}");
    }
}

#[test]
fn a_run_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{SHORT} --out run"));
    let before = sandbox.summary("run");
    sandbox.fails(&format!("{SHORT} --out run"), 2, "already holds a run");
    assert_eq!(sandbox.summary("run"), before);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = sandbox.command(&format!("{SHORT} --out run"));
    let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
    assert!(status.success());
    assert_eq!(sandbox.summary("run")["steps"], 1024);
}

#[test]
fn a_drawn_seed_is_recorded() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("{SHORT} --device cpu --out a"));
    let first = sandbox.summary("a");
    sandbox.run(&format!("{SHORT} --device cpu --seed {} --out b", first["seed"]));
    assert_eq!(sandbox.summary("b")["weights_hash"], first["weights_hash"]);
}

#[test]
fn a_config_supplies_its_env_and_the_summary_tells_why_a_run_was_eager() {
    let sandbox = Sandbox::new();
    let config = "{env: Pendulum-v1, steps: 8, num_envs: 1, rollout_steps: 8, batch_size: 8, eval_episodes: 1, compile: false}";
    fs::write(sandbox.path().join("mine.yaml"), config).unwrap();
    sandbox.run("train ppo --config mine.yaml --seed 0");
    let summary = sandbox.summary("runs/ppo_Pendulum-v1_0");
    assert_eq!(summary["compiled"], false);
    assert_eq!(summary["eager_reason"], "compiling is turned off");
}
