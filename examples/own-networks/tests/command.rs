//! Networks of one's own learn, are scored as they trained, export, and resume.

#[path = "../../ddpg/tests/support/mod.rs"]
mod support;

use support::Program;

const PROGRAM: &str = env!("CARGO_BIN_EXE_stoke-own-networks");
const RESIDUAL: &str =
    "train residual-sac Pendulum-v1 --device cpu --seed 0 --set normalize_observations=true";

#[test]
fn sac_with_residual_networks_and_resets() {
    let (program, short) = (
        Program::new(PROGRAM),
        "--steps 300 --set learning_starts=50 --set batch_size=8 --set eval_episodes=2",
    );
    program.train_whole_and_killed(&format!(
        "{RESIDUAL} {short} --set reset_every=120 --set policy.width=8"
    ));
    let config = std::fs::read_to_string(program.folder().join("whole/config.yaml")).unwrap();
    assert!(config.contains("policy:\n  width: 8\n  blocks: 1\n"), "{config}");
}

#[test]
fn ppo_with_a_gru() {
    let settings =
        "--steps 8000 --set sequence_length=4 --set update_epochs=8 --set eval_episodes=10";
    let train = format!(
        "train gru-ppo CartPole-v1 --device cpu --seed 0 --set normalize_observations=true {settings}"
    );
    // A random policy gets about 22.
    assert!(Program::new(PROGRAM).train_whole_and_killed(&train) > 60.0);
}

#[test]
#[ignore = "a long study"]
fn release_check_residual_sac_is_scored_as_it_trained() {
    let score = Program::new(PROGRAM)
        .train_whole_and_killed(&format!("{RESIDUAL} --steps 15000 --set reset_every=5000"));
    assert!(score > -200.0, "{score}");
}
