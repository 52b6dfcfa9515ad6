//! Runs in Python envs that are killed at random instants.

use crate::resume::{kill_in, train};
use crate::{Sandbox, text};

fn survives_kills(recipe: &str, steps: u64, kills: usize) {
    // Python's start takes much of a short run, so the kills come late.
    let train = |out: &str| format!("{} --set eval_episodes=1", train(recipe, steps, out));
    kill_in(&Sandbox::with_research_envs(), train, 0.2..0.7, kills);
}

const CHEETAH: &str = "ppo gym:HalfCheetah-v5 --set env_kwargs.max_episode_steps=150";
const BREAKOUT: &str = "ppo gym:ALE/Breakout-v5 --set atari.sticky_actions=0.25 \
    --set atari.screen_size=36 --set atari.max_frames=900";
const HOPPER: &str = "sac gym:Hopper-v5";
const MAZE: &str = "dqn gym:research:Maze";
const SPREAD: &str = "ppo pettingzoo:mpe2.simple_spread_v4";

#[test]
#[ignore = "needs Python"]
fn mujoco_and_atari_end_with_the_same_bits() {
    survives_kills(CHEETAH, 2000, 2);
    survives_kills(HOPPER, 2000, 2);
    survives_kills(BREAKOUT, 1000, 2);
}

#[test]
#[ignore = "needs Python"]
fn a_users_env_and_a_team_end_with_the_same_bits() {
    survives_kills(MAZE, 3000, 2);
    survives_kills(SPREAD, 3000, 2);
}

#[test]
#[ignore = "a long study that needs Python"]
fn release_check_100_kills_in_python_envs() {
    for recipe in [CHEETAH, BREAKOUT, HOPPER, MAZE, SPREAD] {
        survives_kills(recipe, 10_000, 20);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_replay_that_differs_is_told_of_and_the_run_goes_on() {
    let sandbox = Sandbox::with_research_envs();
    for (run, setting, reason) in [
        ("haunted", "env_kwargs.is_haunted=true", "its replay differed in the observation"),
        ("robot", "env_replay_steps=0", "replay is off"),
    ] {
        let recipe = "ppo gym:research:Maze --set policy.lstm=4 --set sequence_length=4";
        sandbox.run(&train(&format!("{recipe} --set {setting}"), 64, run));
        let message = text(&sandbox.output(&format!("resume {run} --steps 128")).stderr);
        assert!(message.contains("in 4 of 4 envs") && message.contains(reason), "{message}");
        assert_eq!(sandbox.summary(run)["steps"], 128);
    }
}
