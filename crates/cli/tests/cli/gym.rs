//! Training on Gymnasium's environments.

#![expect(clippy::print_stdout, reason = "a study reports its figures")]

use crate::{Sandbox, text};

const SHORT: &str = "--device cpu --seed 0 --steps 16 --set num_envs=2 --set rollout_steps=8 --set update_epochs=1 \
    --set eval_episodes=1 --set env_workers=1 --out run";

#[test]
fn a_missing_interpreter_is_refused_before_anything_is_written() {
    let sandbox = Sandbox::new();
    let output = sandbox
        .command("train ppo gym:Hopper-v5 --out run")
        .env("STOKE_PYTHON", "absent")
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(text(&output.stderr).contains("STOKE_PYTHON") && !sandbox.path().join("run").exists());
}

#[test]
#[ignore = "needs Python"]
fn ppo_runs_on_pong_with_the_nature_cnn() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("train ppo gym:ALE/Pong-v5 {SHORT} --set atari.max_frames=200"));
    assert!(
        sandbox
            .run("ckpt inspect run/checkpoints/state.safetensors")
            .contains("linear.weight F32 [3136, 512]")
    );
    assert!(sandbox.summary("run")["versions"]["ale-py"].is_string());
}

#[test]
#[ignore = "needs Python"]
fn ppo_runs_on_dm_control_and_resumes_with_new_episodes() {
    let sandbox = Sandbox::new();
    let printed = sandbox
        .run(&format!("train ppo gym:ball_in_cup_catch {SHORT} --set normalize_observations=true"));
    assert_eq!(sandbox.run("eval run"), printed);
    sandbox.fails("resume run --steps 32", 0, "their episodes start again");
    assert_eq!(sandbox.summary("run")["steps"], 32);
}

#[test]
#[ignore = "a long study that needs Python"]
fn release_check_ppo_balances_the_inverted_pendulum() {
    for seed in 0..3 {
        let sandbox = Sandbox::new();
        sandbox.run(&format!(
            "train ppo gym:InvertedPendulum-v5 --device cpu --seed {seed} --steps 98304 --out run"
        ));
        let summary = sandbox.summary("run");
        println!(
            "seed {seed}: {} after {} s",
            summary["eval_return_mean"], summary["train_seconds"]
        );
        assert!(summary["eval_return_mean"].as_f64().unwrap() >= 950.0);
    }
}
