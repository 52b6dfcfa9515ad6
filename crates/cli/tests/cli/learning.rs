//! What the presets are, that they learn, and in how much memory.

#![expect(clippy::print_stdout, reason = "a study reports its figures")]

use serde_json::{Value, json};
use stoke_train::{Catalog, Layers};

use crate::Sandbox;

fn final_return(args: &str) -> f64 {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("train {args} --out run"));
    sandbox.evaluation("run")
}

#[test]
fn ppo_learns_cart_pole() {
    // A random policy gets about 22.
    let args = "ppo CartPole-v1 --device cpu --seed 0 --steps 8000 --set eval_episodes=10";
    assert!(final_return(args) > 80.0);
}

fn named(algo: &str, env: &str) -> Layers {
    let mut layers = Layers::new();
    layers.set_value("algo", algo).unwrap().set_value("env", env).unwrap();
    layers
}

/// The expected values are those of `hyperparams/*.yml` in `rl_zoo3` 2.9.2.
#[test]
fn presets_from_the_zoo_have_its_values() {
    let flat = ["minigrid.wrappers.FlatObsWrapper"];
    for (algo, env, expected) in [
        (
            "ppo",
            "gym:Swimmer-v5",
            json!({
                "num_envs": 4, "rollout_steps": 1024, "batch_size": 256, "lr": 6e-4,
                "gamma": 0.9999, "gae_lambda": 0.98, "normalize_returns": true, "env_wrappers": [],
            }),
        ),
        ("sac", "gym:Swimmer-v4", json!({"gamma": 0.999, "learning_starts": 10_000})),
        (
            "ppo",
            "gym:minigrid:MiniGrid-DoorKey-5x5-v0",
            json!({"steps": 100_000, "rollout_steps": 128, "lr": 2.5e-4, "env_wrappers": flat}),
        ),
        (
            "ppo",
            "gym:MiniGrid-FourRooms-v0",
            json!({"steps": 5_000_000, "rollout_steps": 512, "num_envs": 8, "env_wrappers": flat}),
        ),
    ] {
        let found = Catalog::builtin().settings(&named(algo, env)).unwrap().to_json();
        for (key, value) in expected.as_object().unwrap() {
            assert_eq!(&found[key], value, "`{key}` of {algo} on {env}");
        }
    }
}

#[test]
fn a_run_stored_without_wrappers_gets_none() {
    let stored = Catalog::builtin().stored_settings(&named("ppo", "gym:MiniGrid-FourRooms-v0"));
    assert_eq!(stored.unwrap().to_json()["env_wrappers"], json!([]));
}

/// Each preset, and the least IQM of its returns. Those of the mountain cars show that it reaches the goal.
const PRESETS: [(&str, f64); 15] = [
    ("ppo CartPole-v1", 490.0),
    ("ppo Acrobot-v1", -90.0),
    ("ppo Pendulum-v1", -200.0),
    ("ppo MountainCar-v0", -150.0),
    ("ppo MountainCarContinuous-v0", 90.0),
    ("dqn CartPole-v1", 450.0),
    ("dqn Acrobot-v1", -100.0),
    ("dqn MountainCar-v0", -150.0),
    ("sac Pendulum-v1", -175.0),
    ("sac MountainCarContinuous-v0", 90.0),
    ("td3 Pendulum-v1", -175.0),
    ("tqc Pendulum-v1", -175.0),
    ("crossq Pendulum-v1", -175.0),
    ("pqn CartPole-v1", 475.0),
    ("pqn Acrobot-v1", -100.0),
];

#[test]
#[ignore = "a long study"]
fn release_check_presets_over_many_seeds() {
    let falls_short = |(preset, bar): &(&str, f64)| {
        let sandbox = Sandbox::new();
        sandbox.run(&format!("train {preset} --device cpu --seeds 0-9 --jobs 2 --out runs"));
        let report: Value = serde_json::from_str(&sandbox.run("report runs --json")).unwrap();
        let iqm = &report[preset.split(' ').next().unwrap()]["iqm"];
        println!("{preset}: IQM {iqm}");
        iqm["value"].as_f64().unwrap() < *bar
    };
    assert_eq!(PRESETS.into_iter().filter(falls_short).collect::<Vec<_>>(), []);
}

/// The most memory that the command held, in kB.
#[cfg(target_os = "linux")]
fn peak_memory(args: &str) -> u64 {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command(args).spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id()));
        let status = status.unwrap_or_default();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        peak = line.map_or(peak, |line| line.trim_end_matches("kB").trim().parse().unwrap());
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success() && peak > 0);
    peak
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "a long study"]
fn release_check_memory_is_small_and_flat() {
    for (recipe, steps) in [
        ("ppo CartPole-v1", 100_000),
        ("sac Pendulum-v1 --set buffer_size=2000", 4000),
        ("dqn CartPole-v1 --set buffer_size=10000", 20_000),
    ] {
        let [short, long] = [steps, 10 * steps].map(|steps| {
            peak_memory(&format!("train {recipe} --device cpu --seed 0 --steps {steps}"))
        });
        println!("{recipe}: {short} kB, and {long} kB at ten times the steps");
        assert!(short < 50_000 && long < short + short / 10);
    }
}
