//! The example is the whole command, for its own algorithm and env.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::Value;

const SHORT: &str =
    "--device cpu --set hidden=[16] --set replay.batch_size=16 --set eval_episodes=2";

fn command(folder: &Path, args: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_stoke-td3"));
    command.args(args.split_whitespace()).current_dir(folder);
    command
}

/// What a command prints that must succeed, with no warning that an update runs eagerly.
#[track_caller]
fn run(folder: &Path, args: &str) -> String {
    let output = command(folder, args).output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !messages.contains("WARN"), "{args}: {messages}");
    String::from_utf8(output.stdout).unwrap()
}

fn summary(run: &Path) -> Value {
    serde_json::from_slice(&fs::read(run.join("summary.json")).unwrap()).unwrap()
}

#[test]
fn it_learns_its_env_and_a_kill_changes_no_bit() {
    let folder = tempfile::tempdir().unwrap();
    let (path, train) = (
        folder.path(),
        format!(
            "train td3 Slider-v0 {SHORT} --set eval_episodes=20 --set lr=0.01 --set tau=0.05 --set replay.gamma=0.9 --steps 1000 --seed 0"
        ),
    );
    let result = run(path, &format!("{train} --out whole"));
    let whole = summary(&path.join("whole"));
    // Standing still gives -10 on average, and the best policy -0.6.
    assert!(whole["eval_return_mean"].as_f64() > Some(-2.0), "{whole}");
    assert_eq!(run(path, "eval whole"), result);
    assert_eq!(run(path, "export whole actor.onnx"), "wrote actor.onnx\n");

    let mut child =
        command(path, &format!("{train} --out killed")).stderr(Stdio::null()).spawn().unwrap();
    while !path.join("killed/checkpoints/state.safetensors.bk").exists() {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::sleep(Duration::from_millis(1));
    }
    child.kill().unwrap();
    assert!(!child.wait().unwrap().success());
    run(path, "resume killed");
    assert_eq!(summary(&path.join("killed"))["weights_hash"], whole["weights_hash"]);
}

#[test]
fn seeds_sweeps_reports_and_videos_work_on_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path();
    let once = "--steps 120 --set run_epochs=1";
    let report = run(
        path,
        &format!("train TD3 Pendulum-v1 {SHORT} {once} --seeds 0-1 --jobs 2 --out seeds"),
    );
    assert!(report.contains("td3"), "{report}");
    assert_eq!(run(path, "report seeds"), report);
    run(path, "eval seeds/seed_1 --video episode.gif");
    assert!(fs::read(path.join("episode.gif")).unwrap().starts_with(b"GIF89a"));

    let sweep = "{method: grid, parameters: {tau: {values: [0.1, 0.2]}, steps: {value: 20}}}";
    fs::write(path.join("sweep.yaml"), sweep).unwrap();
    assert_eq!(
        run(path, "sweep sweep.yaml td3 Slider-v0 --jobs 2 --out trials").lines().count(),
        3
    );
    assert_eq!(summary(&path.join("trials/trial_0001"))["algo"], "td3");

    run(
        path,
        "train ppo Slider-v0 --steps 64 --set rollout_steps=32 --set update_epochs=1 --out ppo",
    );
    assert_eq!(summary(&path.join("ppo"))["env"], "Slider-v0");
}

#[test]
#[ignore = "a long study"]
fn release_check_it_swings_the_pendulum_up() {
    let folder = tempfile::tempdir().unwrap();
    run(folder.path(), "train td3 Pendulum-v1 --steps 20000 --seed 0 --out run");
    let summary = summary(&folder.path().join("run"));
    assert!(summary["eval_return_mean"].as_f64() > Some(-250.0), "{summary}");
}
