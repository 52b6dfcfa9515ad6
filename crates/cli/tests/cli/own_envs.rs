//! What the command makes of researchers' own envs, and what it tells them.

use std::fs;

use crate::{Sandbox, text};

const SHORT: &str = "--device cpu --seed 0 --steps 32 --set num_envs=1 --set rollout_steps=32 --set update_epochs=1 \
    --set eval_episodes=3 --set run_epochs=1";

/// Its module `toy` has the env `Toy-v0`, whose spaces are spelt by its arguments, and the tests' other envs are in `habits`.
fn sandbox() -> Sandbox {
    const TOY: &str = "\
import gymnasium as gym, numpy as np
from gymnasium.spaces import *
class Toy(gym.Env):
    def __init__(self, seen='Discrete(2)', done='Discrete(2)', **_):
        self.observation_space, self.action_space = eval(seen), eval(done)
    def reset(self, seed=None, options=None):
        return self.observation_space.sample(), {}
    def step(self, action):
        return self.observation_space.sample(), float(np.sum(action)), True, False, {}
gym.register('Toy-v0', entry_point=Toy)
class Switches(Toy):
    def action_masks(self):
        return [1, 0, 1, 1, 0, 1]
    def step(self, action):
        return 0, float(action[0] == 0 and action[2] == 1), True, False, {}
class Lucky(Toy):
    count = 0
    def step(self, action):
        self.count += 1
        return 0, 0.0, True, False, {'always': 2} | ({'won': 1} if self.count % 4 == 0 else {})
";
    let sandbox = Sandbox::new();
    fs::write(sandbox.path().join("toy.py"), TOY).unwrap();
    fs::write(sandbox.path().join("habits.py"), include_str!("../../../envs/tests/envs/habits.py"))
        .unwrap();
    fs::write(sandbox.path().join("teams.py"), include_str!("../../../envs/tests/envs/teams.py"))
        .unwrap();
    sandbox
}

fn warnings(sandbox: &Sandbox, args: &str) -> String {
    let output = sandbox.output(args);
    assert!(output.status.success(), "{}", text(&output.stderr));
    text(&output.stderr).lines().filter(|line| line.to_lowercase().contains("warn")).collect()
}

#[test]
#[ignore = "needs Python"]
fn what_may_be_mistaken_gets_a_warning() {
    let sandbox = sandbox();
    for (run, (setting, expected)) in [
        ("seen=Box(0,255,(2,36,36,3),np.uint8)", "an image has two or three dimensions"),
        ("seen=Box(0,255,(3,36,36))", "floats from 0 to 1"),
        ("seen=Box(0,1,(3,36,36))", ""),
    ]
    .into_iter()
    .enumerate()
    {
        let found = warnings(
            &sandbox,
            &format!("train ppo gym:toy:Toy-v0 {SHORT} --set env_kwargs.{setting} --out {run}"),
        );
        assert!(
            found.contains(expected) && found.is_empty() == expected.is_empty(),
            "{setting}: {found}"
        );
    }
    let wide = "train sac gym:toy:Toy-v0 --device cpu --steps 1 --set env_kwargs.done=Box(-1e30,1e30,(1,)) --out wide";
    assert!(warnings(&sandbox, wide).contains("as good as unbounded"));
}

#[test]
#[ignore = "needs Python"]
fn bytes_that_are_no_image_are_normalised_except_in_a_run_that_was_stored_without() {
    let sandbox = sandbox();
    let train = |out: &str, more: &str| {
        let bytes =
            "--set env_kwargs.seen=Box(0,255,(3,3),np.uint8) --set normalize_observations=true";
        sandbox.run(&format!("train ppo gym:toy:Toy-v0 {SHORT} {bytes} {more} --out {out}"));
    };
    let is_normalised = |run: &str| {
        let checkpoint = stoke_ckpt::Checkpoint::open(
            sandbox.path().join(run).join("checkpoints/state.safetensors"),
        );
        let statistics: stoke_envs::Normalization =
            checkpoint.unwrap().part("normalization", 1).unwrap().value().unwrap();
        statistics.observation_moments("").is_some()
    };
    train("new", "");
    train("old", "--set normalize_bytes=false");
    let stored = sandbox.read("old/config.yaml").replace("normalize_bytes: false\n", "");
    fs::write(sandbox.path().join("old/config.yaml"), stored).unwrap();
    sandbox.run("resume old --steps 64");
    assert_eq!([is_normalised("new"), is_normalised("old")], [true, false]);
}

#[test]
fn a_task_has_its_preset_with_either_id_and_a_stored_run_keeps_its_own() {
    let catalog = stoke_train::Catalog::builtin();
    let settings = |text: &str| {
        catalog.stored_settings(stoke_config::Layers::new().text("test", text).unwrap())
    };
    let yaml = |algo: &str, env: &str| {
        settings(&format!("algo: {algo}\nenv: {env}")).unwrap().to_yaml().unwrap()
    };
    for (algo, env, expected) in [
        ("ppo", "gym:CartPole-v1", "gamma: 0.98"),
        ("dqn", "gym:CartPole-v1", "n_steps: 5"),
        ("sac", "gym:Pendulum-v1", "batch_size: 100"),
        ("ppo", "gym:Hopper-v5", "vf_coef: 0.25"),
        ("ppo", "gym:LunarLander-v3", "num_envs: 16"),
        ("sac", "gym:BipedalWalker-v3", "tau: 0.02"),
    ] {
        assert!(yaml(algo, env).contains(expected), "{algo} {env}");
    }
    let released = include_str!("../released/0.1.0/stopped/config.yaml");
    let id = released.lines().find_map(|line| line.strip_prefix("env: ")).unwrap();
    let on = |env: &str| {
        settings(&released.replace(id, env)).unwrap().to_yaml().unwrap().replace(env, "")
    };
    assert_eq!(on("gym:Hopper-v4"), on("gym:Unknown-v0"));
}

#[test]
fn atari_settings_apply_or_are_refused() {
    let sandbox = Sandbox::new();
    sandbox.fails(
        "train ppo gym:Pong-v4 --set atari.frame_stack=2",
        2,
        "would have no effect on gym:Pong-v4",
    );
    sandbox.fails(
        "train ppo gym:ALE/Pong-v5 --set atari.frame_stack=2 --set atari.preprocess=false",
        2,
        "no effect",
    );
    sandbox.fails(
        "train ppo CartPole-v1 --set eval_sample=true --set eval_epsilon=0.1",
        2,
        "not both",
    );
}

#[test]
#[ignore = "needs Python"]
fn evaluation_can_draw_its_actions_and_says_so() {
    let sandbox = sandbox();
    sandbox.run(&format!(
        "train ppo gym:toy:Toy-v0 {SHORT} --set eval_sample=true --set lr=0 --out run"
    ));
    assert_eq!(sandbox.summary("run")["eval_actions"], "sampled");
    for (flag, actions) in [("--sample", "sampled"), ("--epsilon 1", "epsilon-greedy 1")] {
        let found: serde_json::Value =
            serde_json::from_str(&sandbox.run(&format!("eval run --episodes 400 --json {flag}")))
                .unwrap();
        // A fair coin, whose mean has a deviation of 0.025.
        assert!((found["eval_return_mean"].as_f64().unwrap() - 0.5).abs() < 0.1, "{found}");
        assert_eq!(found["eval_actions"], actions);
    }
}

#[test]
#[ignore = "needs Python"]
fn agents_that_are_out_of_the_game_neither_act_nor_count() {
    let sandbox = sandbox();
    // The last never plays.
    let team = "pettingzoo:habits --set env_kwargs.spans=[[0,1],[0,3],[1,2],[9,9]] --set env_kwargs.widths=[2,2,2,2]";
    let settings =
        "--device cpu --seed 0 --steps 1000 --set num_envs=2 --set eval_episodes=8 --set lr=0.01";
    for (algo, own) in [
        ("ppo", "--set rollout_steps=30 --set normalize_returns=true"),
        ("dqn", "--set target_update_every=20"),
    ] {
        sandbox.run(&format!("train {algo} {team} {settings} {own} --out {algo}"));
        let episodes = sandbox.read(&format!("{algo}/episodes.csv"));
        let lengths = episodes
            .lines()
            .skip(1)
            .map(|line| line.rsplit(',').next().unwrap().parse::<u64>().unwrap());
        let summary = sandbox.summary(algo);
        // The steps of the games that are still going on are in no episode.
        assert!(summary["steps"].as_u64().unwrap() - lengths.sum::<u64>() <= 4);
        // At best, the three that play earn 2, 6 and 2. Two envs need two games each for their 4 episodes.
        assert_eq!(summary["eval_episodes"], 12);
        assert!(
            (summary["eval_return_mean"].as_f64().unwrap() - 10.0 / 3.0).abs() < 1e-9,
            "{summary}"
        );
    }
}

#[test]
#[ignore = "needs Python"]
fn evaluation_counts_whole_games() {
    let sandbox = sandbox();
    // A runner's return is the step at which it finishes, or at which its game is cut.
    let race = format!("train ppo pettingzoo:teams {SHORT} --set env_kwargs.ends=[1,2,3,6]");
    for (run, (settings, expected)) in [
        ("", [4.0, 3.0, 0.0]),
        ("--set eval_episodes=45", [48.0, 3.0, 0.0]),
        ("--set eval_episodes=45 --set eval_max_steps=2", [48.0, 1.75, 24.0]),
    ]
    .into_iter()
    .enumerate()
    {
        sandbox.run(&format!("{race} {settings} --out {run}"));
        let summary = sandbox.summary(&run.to_string());
        let keys = ["eval_episodes", "eval_return_mean", "eval_episodes_cut"];
        let found = keys.map(|key| summary[key].as_f64().unwrap_or(0.0));
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{summary}");
    }
}

#[test]
#[ignore = "needs Python"]
fn ppo_keeps_to_the_mask_of_a_multi_binary() {
    let sandbox = sandbox();
    sandbox.run(&format!(
        "train ppo gym:toy:Switches {SHORT} --set env_kwargs.done=MultiBinary(3) --out run"
    ));
    assert_eq!(sandbox.read("run/episodes.csv").matches(",1,1\n").count(), 32);
    let summary = sandbox.summary("run");
    assert!(summary["eval_return_mean"] == 1.0 && summary["compiled"] == true, "{summary}");
    // Only the middle switch is free, and it starts as a fair coin.
    let entropy = sandbox.metrics("run")[0]["losses/entropy"].as_f64().unwrap();
    assert!((entropy - 2f64.ln()).abs() < 1e-3, "{entropy}");
}

#[test]
#[ignore = "needs Python"]
fn an_info_key_that_only_some_episodes_have_is_logged_with_their_share() {
    let sandbox = sandbox();
    sandbox.run(&format!("train ppo gym:toy:Lucky {SHORT} --out run"));
    let row = &sandbox.metrics("run")[0];
    let keys = ["info/always", "info/won", "info_share/won", "info_where_given/won"];
    assert_eq!(keys.map(|key| row[key].as_f64()), [Some(2.0), None, Some(0.25), Some(1.0)]);
}

#[test]
#[ignore = "needs Python"]
fn an_env_of_the_old_gym_is_refused_as_such() {
    let sandbox = Sandbox::new();
    let old =
        "import types\nclass Env: pass\nenvs = types.SimpleNamespace(registry={'Old-v0': None})\n";
    fs::write(sandbox.path().join("gym.py"), old).unwrap();
    fs::write(sandbox.path().join("legacy.py"), "import gym\nclass Hall(gym.Env): pass\n").unwrap();
    sandbox.fails("train ppo gym:legacy:Old-v0", 2, "in the old gym's registry");
    sandbox.fails("train ppo gym:legacy:Hall", 2, "an Env of the old gym");
}

#[test]
#[ignore = "needs Python"]
fn what_a_new_run_is_refused_a_stored_one_keeps() {
    let (sandbox, wrapper) = (sandbox(), "[gymnasium.wrappers.NormalizeReward]");
    let train = format!("train ppo gym:toy:Toy-v0 {SHORT} --out run");
    sandbox.fails(&format!("{train} --set env_wrappers={wrapper}"), 2, "normalize_returns");
    sandbox.run(&train);
    let stored = sandbox.read("run/config.yaml");
    let stored = stored.replace("env_wrappers: []", &format!("env_wrappers: {wrapper}"));
    fs::write(sandbox.path().join("run/config.yaml"), stored).unwrap();
    assert!(warnings(&sandbox, "resume run --steps 64").contains("are not saved"));
    assert_eq!(sandbox.summary("run")["steps"], 64);
}
