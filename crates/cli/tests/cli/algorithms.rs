//! TD3, TQC, CrossQ, PQN and hindsight replay under the command.

#![expect(clippy::print_stdout, reason = "a study reports its figures")]

use crate::Sandbox;
use crate::resume::{kill_in, train};

/// SB3's env of the hindsight paper, in which a step costs 1 until the goal is reached.
const BITS: &str = "gym:stable_baselines3.common.envs:BitFlippingEnv";

#[test]
fn each_is_compiled_scored_again_and_exported() {
    let off_policy =
        "Pendulum-v1 --set learning_starts=20 --set batch_size=8 --set policy.critic_hidden=[8]";
    for (algo, rest) in [
        ("td3", off_policy),
        ("tqc", off_policy),
        ("crossq", off_policy),
        ("pqn", "CartPole-v1 --set num_envs=2 --set rollout_steps=8"),
    ] {
        let small = "--device cpu --steps 32 --set policy.hidden=[8] --set run_epochs=1 --set eval_episodes=2";
        Sandbox::new().train_score_and_export(&format!("{algo} {rest} {small}"));
    }
}

#[test]
#[ignore = "needs Python"]
fn hindsight_in_a_python_env_ends_with_the_same_bits_after_kills() {
    let recipe = "dqn gym:research:Reach";
    let train = |out: &str| {
        format!(
            "{} --set eval_episodes=1 --set hindsight_goals=4 --set n_steps=1",
            train(recipe, 1000, out)
        )
    };
    kill_in(&Sandbox::with_research_envs(), train, 0.2..0.7, 2);
}

#[test]
#[ignore = "a long study that needs Python"]
fn release_check_sparse_goals_are_reached_only_with_hindsight() {
    let [with, without] = [4, 0].map(|goals| {
        let sandbox = Sandbox::new();
        sandbox.run(&format!(
            "train dqn {BITS} --seed 0 --steps 60000 --out run --set hindsight_goals={goals} --set env_kwargs.n_bits=15 \
             --set lr=1e-3 --set batch_size=128 --set gamma=0.9 --set target_update_every=500 --set policy.hidden=[256] \
             --set eval_episodes=100"
        ));
        sandbox.summary("run")["eval_info"]["is_success"].as_f64().unwrap()
    });
    println!("success with hindsight {with}, and without {without}");
    assert!(with > 0.95 && without < 0.05);
}
