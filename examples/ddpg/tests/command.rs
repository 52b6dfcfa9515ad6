//! The example is the whole command, for its own algorithm and env.

mod support;

use std::fs;

use support::Program;

const PROGRAM: &str = env!("CARGO_BIN_EXE_stoke-ddpg");
const SHORT: &str = "--device cpu --set hidden=[16] --set batch_size=16 --set eval_episodes=2";

#[test]
fn it_learns_its_env_and_a_kill_changes_no_bit() {
    let settings =
        "--set eval_episodes=20 --set lr=0.01 --set tau=0.05 --set gamma=0.9 --steps 1000 --seed 0";
    let score = Program::new(PROGRAM)
        .train_whole_and_killed(&format!("train ddpg Slider-v0 {SHORT} {settings}"));
    // Standing still gives -10 on average, and the best policy -0.6.
    assert!(score > -2.0, "{score}");
}

#[test]
fn seeds_sweeps_reports_and_videos_work_on_it() {
    let program = Program::new(PROGRAM);
    let once = "--steps 120 --set run_epochs=1";
    let report = program
        .run(&format!("train DDPG Pendulum-v1 {SHORT} {once} --seeds 0-1 --jobs 2 --out seeds"));
    assert!(report.contains("ddpg"), "{report}");
    assert_eq!(program.run("report seeds"), report);
    program.run("eval seeds/seed_1 --video episode.gif");
    assert!(fs::read(program.folder().join("episode.gif")).unwrap().starts_with(b"GIF89a"));

    let sweep = "{method: grid, parameters: {tau: {values: [0.1, 0.2]}, steps: {value: 20}}}";
    fs::write(program.folder().join("sweep.yaml"), sweep).unwrap();
    assert_eq!(
        program.run("sweep sweep.yaml ddpg Slider-v0 --jobs 2 --out trials").lines().count(),
        3
    );
    assert_eq!(program.summary("trials/trial_0001")["algo"], "ddpg");

    program.run(
        "train ppo Slider-v0 --steps 64 --set rollout_steps=32 --set update_epochs=1 --out ppo",
    );
    assert_eq!(program.summary("ppo")["env"], "Slider-v0");
}

#[test]
#[ignore = "a long study"]
fn release_check_it_swings_the_pendulum_up() {
    let program = Program::new(PROGRAM);
    program.run("train ddpg Pendulum-v1 --steps 20000 --set lr=1e-3 --seed 0 --out run");
    let summary = program.summary("run");
    assert!(summary["eval_return_mean"].as_f64() > Some(-250.0), "{summary}");
}
