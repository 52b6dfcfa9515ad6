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
    let config = sandbox.read("run/config.yaml");
    for setting in ["noop_max: 30", "sticky_actions: 0.0", "terminal_on_life_loss: true"] {
        assert!(config.contains(setting), "{config}");
    }
}

#[test]
#[ignore = "needs Python"]
fn dqn_runs_on_breakout() {
    let sandbox = Sandbox::new();
    sandbox.run(
        "train dqn gym:ALE/Breakout-v5 --device cpu --seed 0 --steps 40 --set learning_starts=32 \
         --set eval_episodes=1 --set atari.max_frames=200 --set run_epochs=1 --out run",
    );
    // One update every four steps, after the warm-up.
    assert_eq!(sandbox.summary("run")["updates"], 2);
}

#[test]
#[ignore = "needs Python"]
fn ppo_runs_on_dm_control_and_resumes() {
    let sandbox = Sandbox::new();
    let printed = sandbox
        .run(&format!("train ppo gym:ball_in_cup_catch {SHORT} --set normalize_observations=true"));
    assert_eq!(sandbox.run("eval run"), printed);
    let output = sandbox.output("resume run --steps 32");
    assert!(!text(&output.stderr).contains("WARN"), "{}", text(&output.stderr));
    assert_eq!(sandbox.summary("run")["steps"], 32);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs Python"]
fn a_signal_to_every_process_of_a_run_saves_it() {
    use std::process::{Command, Stdio};

    for signal in ["TERM", "USR1"] {
        let sandbox = Sandbox::new();
        let args = "train ppo gym:CartPole-v1 --device cpu --set rollout_steps=64 --out run";
        let mut run = sandbox.command(args);
        let mut run =
            run.arg("--set=checkpoint_every_seconds=0.01").stderr(Stdio::piped()).spawn().unwrap();
        crate::resume::wait_for(&mut run, crate::resume::state(&sandbox, "run"));
        let script = format!("kill -{signal} $(cat /proc/{0}/task/*/children) {0}", run.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
        let output = run.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(143), "{}", text(&output.stderr));
    }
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

#[test]
#[ignore = "a long study that needs Python"]
fn release_check_ppo_learns_a_team_game_and_minigrid() {
    let sandbox = Sandbox::new();
    let train = |run: &str, args: &str| {
        sandbox.run(&format!("train ppo {args} --device cpu --seed 0 --out {run}"))
    };
    train(
        "grid",
        "gym:minigrid:MiniGrid-Empty-5x5-v0 --set env_wrappers=[minigrid.wrappers.ImgObsWrapper]",
    );
    println!("MiniGrid: {:.2}", sandbox.evaluation("grid"));
    assert!(sandbox.evaluation("grid") > 0.9);

    train(
        "team",
        "pettingzoo:mpe2.simple_spread_v4 --steps 500000 --set normalize_returns=true --set gamma=0.9 \
         --set num_envs=8 --set rollout_steps=100 --set batch_size=300 --set lr=0.002 \
         --set lr_decay=linear --set eval_episodes=1500",
    );
    let random: serde_json::Value =
        serde_json::from_str(&sandbox.run("eval team --epsilon 1 --json")).unwrap();
    let random = random["eval_return_mean"].as_f64().unwrap();
    println!("simple_spread: {:.1}, and {random:.1} at random", sandbox.evaluation("team"));
    assert!(sandbox.evaluation("team") > random + 6.0);
}

#[test]
#[ignore = "needs Python"]
fn a_failed_seed_shows_the_exception_and_its_log() {
    const ENV: &str = "\
import gymnasium as gym
class Boom(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)
    def reset(self, seed=None, options=None):
        return 0, {}
    def step(self, action):
        raise ValueError('no licence')
gym.register('Boom-v0', entry_point=Boom)
";
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path().join("boom.py"), ENV).unwrap();
    let mut command =
        sandbox.command("train dqn gym:boom:Boom-v0 --device cpu --seeds 0 --out all");
    let message = text(&command.env("PYTHONPATH", ".").output().unwrap().stderr);
    assert!(message.contains("ValueError: no licence; see all/seed_0/stderr.log"), "{message}");
}
