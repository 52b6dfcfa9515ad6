//! An env sees in a worker what it would under Stable-Baselines3.

use serde_json::json;
use stoke_envs::{EnvConfig, Error, Observation, PythonWrapper, Registry, Result, VecEnv};
use stoke_spaces::Batch;

use crate::gym_support::{assert_mentions, choose, make_vec};

fn env(name: &str) -> EnvConfig {
    let mut config = EnvConfig::new(format!("gym:tests.envs.habits:{name}-v0"));
    config.workers = Some(1);
    config
}

/// The reward of a first step with action 3.
fn reward(config: &EnvConfig) -> Result<f32> {
    let mut envs = Registry::builtin().make_vec_with(config, 1)?;
    envs.reset(0)?;
    Ok(envs.step(&choose(&*envs, &[3]))?.rewards()[0])
}

#[test]
#[ignore = "needs Python"]
fn the_global_generators_are_seeded_with_32_bits() {
    let mut config = env("Global");
    config.seed = Some(1);
    let draws = || {
        let mut env = Registry::builtin().make_with(&config).unwrap();
        let mut seen = Observation::new(&env.observation_space());
        env.reset(Some(7 << 32), &mut seen).unwrap();
        ["random", "numpy", "torch", "state", "layout"].map(|name| seen.info().get(name).unwrap())
    };
    let first = draws();
    // The first draw of each library after a seed of 0.
    for (found, expected) in first.iter().zip([0.844_421_85, 0.548_813_5, 0.496_256_6, 0.548_813_5])
    {
        assert!((found - expected).abs() < 1e-7, "{first:?}");
    }
    assert_eq!(draws(), first);
}

#[test]
#[ignore = "needs Python"]
fn an_action_has_the_type_of_a_sample() {
    let result = "0, float(type(action) is np.int64) + action.item(), False, False, {}";
    assert_eq!(reward(&env("Plain").with_kwarg("result", result)).unwrap(), 4.0);
}

#[test]
#[ignore = "needs Python"]
fn a_fork_dies_of_sigterm() {
    assert_eq!(reward(&env("Forking")).unwrap(), -15.0);
}

#[test]
#[ignore = "needs Python"]
fn a_bad_value_is_named_and_shown() {
    for (result, expected) in [
        ("0, None, False, False, {}", "bad reward, None"),
        ("0, np.zeros(2), False, False, {}", "bad reward, array([0., 0.])"),
        ("0, '1', False, False, {}", "bad reward, '1'"),
        ("0, 1, None, False, {}", "bad terminated, None"),
        ("None, 1, False, False, {}", "bad observation, None"),
        ("[1, [2]], 1, False, False, {}", "bad observation, [1, [2]]"),
        ("0, 1, False, False, None", "bad info, None"),
        ("0, 1, False, {}", "bad result of step, (0, 1, False, {})"),
        ("0, 1, False, False, {'action_mask': [0, 2, 1, 1]}", "bad action_mask, [0, 2, 1, 1]"),
    ] {
        let error = reward(&env("Plain").with_kwarg("result", result)).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("Traceback"), "{error}");
    }
}

#[test]
#[ignore = "needs Python"]
fn a_mask_is_found_in_each_place_and_form() {
    for (place, form) in [
        ("info", "[[0, 1], [True, True, False]]"),
        ("info", "(np.int8([0, 1]), np.int8([1, 1, 0]))"),
        ("method", "np.array([False, True, True, True, False])"),
        ("method", "(0, 1, 1, 1, 0)"),
        ("action_mask", "[0, 1, 1, 1, 0]"),
    ] {
        let mut envs =
            make_vec(&env("Masked").with_kwarg("place", place).with_kwarg("form", form), 1);
        let expected = Some(&[false, true, true, true, false][..]);
        assert_eq!(envs.reset(0).unwrap().action_mask(0), expected, "{place} {form}");
        let actions = Batch::zeros(envs.action_space(), 1);
        assert_eq!(envs.step(&actions).unwrap().action_mask(0), expected, "{place} {form}");
    }
}

#[test]
#[ignore = "needs Python"]
fn wrappers_apply_in_their_order() {
    let wrapped = |wrappers| {
        let mut config = env("Plain").with_kwarg("result", "0, 5.0, False, False, {}");
        config.wrappers = serde_json::from_value(wrappers).unwrap();
        reward(&config)
    };
    let clip = |low, high| json!({"gymnasium.wrappers.ClipReward": {"min_reward": low, "max_reward": high}});
    assert_eq!(
        wrapped(json!(["gymnasium.wrappers.FlattenObservation", clip(0, 1), clip(2, 3)])).unwrap(),
        2.0
    );
    for (wrapper, expected) in [
        (json!("ClipReward"), "needs its module"),
        (json!("gymnasium.wrappers.Clip"), "has no wrapper Clip"),
        (json!({"gymnasium.wrappers.ClipReward": {"low": 0}}), "unexpected keyword argument 'low'"),
    ] {
        assert_mentions(&wrapped(json!([wrapper])).unwrap_err(), &[expected]);
    }
}

#[test]
fn a_wrapper_is_a_name_or_a_map_of_one_and_needs_a_python_env() {
    for bad in [json!(3), json!({"a.B": 1}), json!({"a.B": {}, "c.D": {}})] {
        assert_mentions(
            &serde_json::from_value::<PythonWrapper>(bad).unwrap_err(),
            &["a wrapper is"],
        );
    }
    let mut config = EnvConfig::new("CartPole-v1");
    config.wrappers.push(PythonWrapper::new("a.B").with_kwarg("c", 1));
    assert_eq!(json!(config.wrappers), json!([{"a.B": {"c": 1}}]));
    assert_mentions(
        &Registry::builtin().make_vec_with(&config, 1).unwrap_err(),
        &["try gym:CartPole-v1"],
    );
}

fn relay() -> EnvConfig {
    EnvConfig::new("pettingzoo:tests.envs.habits")
        .with_kwarg("spans", json!([[0, 1], [0, 3], [1, 2]]))
}

#[test]
#[ignore = "needs Python"]
fn each_agent_is_a_row_that_pauses_while_it_is_out_of_the_game() {
    let mut envs = make_vec(&relay(), 2);
    assert_eq!(
        (envs.num_envs(), envs.agents()),
        (6, &["runner_0", "runner_1", "runner_2"].map(String::from)[..])
    );
    envs.reset(0).unwrap();
    for (paused, rewards, returns) in [
        ([false, false, true], [2.0, 1.0, 0.0], (3, 2.0, 1)),
        ([true, false, false], [0.0, 1.0, 2.0], (5, 2.0, 1)),
        ([true, false, true], [0.0, 1.0, 0.0], (4, 3.0, 3)),
    ]
    .repeat(2)
    {
        assert_eq!([3, 4, 5].map(|row| envs.last_step().is_paused(row)), paused);
        // What a paused row is given is not even checked.
        let actions = [0, 1, 2].map(|row| if paused[row] { 9 } else { [1, 0, 1][row] }).repeat(2);
        let step = envs.step(&choose(&*envs, &actions)).unwrap();
        assert_eq!(step.rewards()[3..], rewards);
        let [_, episode] = step.episodes() else { panic!("{:?}", step.episodes()) };
        assert_eq!((episode.env, episode.total_reward, episode.length), returns);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_team_needs_equal_spaces_and_a_vector_env() {
    let error = Registry::builtin()
        .make_vec_with(&relay().with_kwarg("widths", json!([2, 2, 3])), 1)
        .unwrap_err();
    assert!(matches!(error, Error::InvalidConfig(_)));
    assert_mentions(&error, &["runner_0 are Discrete(2)", "runner_2 are Discrete(3)"]);
    assert_mentions(&Registry::builtin().make_with(&relay()).err().unwrap(), &["several agents"]);
    assert_mentions(
        &Registry::builtin().make_vec("pettingzoo:json", 1).unwrap_err(),
        &["parallel_env"],
    );
}
