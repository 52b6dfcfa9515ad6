//! The example is the whole command, for its own algorithm.

#[path = "../../ddpg/tests/support/mod.rs"]
mod support;

use support::Program;

const PROGRAM: &str = env!("CARGO_BIN_EXE_stoke-world-model");

#[test]
fn it_is_compiled_and_a_kill_changes_no_bit() {
    let small =
        "--set learning_starts=100 --set batch_size=8 --set horizon=2 --set eval_episodes=2";
    Program::new(PROGRAM).train_whole_and_killed(&format!(
        "train dreamer CartPole-v1 --device cpu --steps 200 --seed 0 {small}"
    ));
}

#[test]
#[ignore = "a long study"]
fn release_check_it_learns_to_balance_in_imagination() {
    let program = Program::new(PROGRAM);
    program.run("train dreamer CartPole-v1 --seed 0 --out run");
    // A random policy gets about 22.
    let summary = program.summary("run");
    assert!(summary["eval_return_mean"].as_f64() > Some(200.0), "{summary}");
}
