//! A Python env is the one that its settings mean, or is refused by the cause.

use serde_json::{Value, json};
use stoke_envs::{EnvConfig, Error, Registry};
use stoke_spaces::{Batch, Space};

use crate::gym_support::{assert_mentions, choose, make_vec};

const ZOO_WRAPPER: &str = "stable_baselines3.common.atari_wrappers.AtariWrapper";

fn own(class: &str) -> EnvConfig {
    EnvConfig::new(format!("gym:tests.envs.meant:{class}"))
}

fn wrapped(mut config: EnvConfig, wrappers: Value) -> EnvConfig {
    config.wrappers = serde_json::from_value(wrappers).unwrap();
    config
}

#[track_caller]
fn assert_refused(config: &EnvConfig, parts: &[&str]) {
    let error = Registry::builtin().make_vec_with(config, 1).unwrap_err();
    assert!(matches!(error, Error::InvalidConfig(_)), "{error}");
    assert_mentions(&error, parts);
}

#[test]
#[ignore = "needs Python"]
fn a_class_needs_no_id_and_takes_a_time_limit() {
    let mut envs = make_vec(&own("CartPole").with_kwarg("max_episode_steps", 1), 1);
    assert_eq!(envs.observation_space().flat_size(), 9 * 12 * 3);
    envs.reset(0).unwrap();
    assert_eq!(envs.step(&Batch::zeros(envs.action_space(), 1)).unwrap().truncated(), [true]);

    assert_refused(&own("Lazy/Hall-v0"), &["importing tests.envs.meant registered nothing"]);
    assert_refused(&own("normalized"), &["no subclass of gymnasium.Env"]);
    assert_refused(&own("Switches"), &["missing 1 required", "'mask'"]);
}

#[test]
#[ignore = "needs Python"]
fn gymnasiums_wrappers_get_tuples_and_arrays_for_lists() {
    let wrappers = json!([
        {"gymnasium.wrappers.ResizeObservation": {"shape": [4, 6]}},
        {"gymnasium.wrappers.RescaleAction": {"min_action": [-1, 0], "max_action": [1, 1]}},
    ]);
    let mut envs = make_vec(&wrapped(own("CartPole"), wrappers), 1);
    assert_eq!(envs.observation_space(), &Space::uniform_box(0_u8, 255, &[4, 6, 3]).unwrap());
    envs.reset(0).unwrap();
    // Zero is the middle of the first element's range, and the low end of the second's.
    assert_eq!(envs.step(&Batch::zeros(envs.action_space(), 1)).unwrap().rewards(), [5.0]);
}

#[test]
#[ignore = "needs Python"]
fn each_of_pythons_values_has_a_spelling_and_its_own_is_refused() {
    let picky = |expected: &str| own("Picky").with_kwarg("expected", expected);
    let spelt = json!([
        {"python/tuple": [1, "-inf"]}, {"numpy/array": [2]}, {"python/str": "None"}, {"a": [3]}
    ]);
    let all = picky("[(3, 4), [(1, -inf), array([2]), 'None', {'a': [3]}]]");
    make_vec(&all.with_kwarg("pair", json!([3, 4])).with_kwarg("more", spelt), 1);

    for (text, advice) in [("None", "write null"), ("(3,4)", "python/tuple"), ("np.inf", ".inf")] {
        let mut config = picky(&format!("[None, '{text}']")).with_kwarg("goal", text);
        assert_refused(&config, &["goal is the text", advice]);
        config.lenient = true;
        make_vec(&config, 1);
    }
}

#[test]
fn an_env_in_rust_takes_a_tuple_as_a_list() {
    let mut registry = Registry::empty();
    let factory = |config: &EnvConfig| {
        assert_eq!(config.kwargs["size"], json!([[3, 4]]));
        Ok(stoke_envs::CartPole::new())
    };
    registry.register_with("Mine", factory).unwrap();
    let size = json!({"python/tuple": [{"python/tuple": [3, 4]}]});
    registry.make_with(&EnvConfig::new("Mine").with_kwarg("size", size)).unwrap();
}

#[test]
#[ignore = "needs Python"]
fn a_wrapper_whose_statistics_would_be_lost_is_refused() {
    for (wrapper, setting) in [
        ("gymnasium.wrappers.NormalizeObservation", "normalize_observations"),
        ("gymnasium.wrappers.NormalizeReward", "normalize_returns"),
        ("tests.envs.meant.normalized", "normalize_observations"),
    ] {
        assert_refused(&wrapped(own("CartPole"), json!([wrapper])), &["not saved", setting]);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_multi_binary_has_two_entries_of_a_mask_for_each_element() {
    let switches = |mask: Value| own("Switches").with_kwarg("mask", mask);
    for key in ["other", "action_mask"] {
        let mut envs = make_vec(&switches(json!([1, 0, 1, 1])).with_kwarg("key", key), 1);
        assert_eq!(envs.reset(0).unwrap().action_mask(0), Some(&[true, false, true, true][..]));
    }
    let error = make_vec(&switches(json!([1, 1, 0, 0])), 1).reset(0).map(drop).unwrap_err();
    assert_mentions(&error, &["env 0", "allows no action"]);
    let short = switches(json!([1, 1])).with_kwarg("key", "action_mask");
    assert_refused(&short, &["has 2 entries", "one of 4"]);
}

#[test]
#[ignore = "needs Python"]
fn atari_is_preprocessed_once() {
    let pong = || EnvConfig::new("gym:ALE/Pong-v5");
    for wrapper in [
        "gymnasium.wrappers.AtariPreprocessing",
        "gymnasium.wrappers.GrayscaleObservation",
        "tests.envs.meant.skipping",
    ] {
        assert_refused(&wrapped(pong(), json!([wrapper])), &[wrapper, "atari.preprocess=false"]);
    }
    let mut raw = wrapped(pong(), json!(["tests.envs.meant.skipping"]));
    raw.atari.preprocess = false;
    assert_refused(&raw, &["so does the emulator", "frameskip is 4"]);

    let mut bare = EnvConfig::new("gym:Pong-v4");
    assert_refused(&bare, &["ALE/", "atari.preprocess=false"]);
    bare.atari.preprocess = false;
    assert_eq!(make_vec(&bare, 1).observation_space().flat_size(), 210 * 160 * 3);
}

/// Stable-Baselines3 scores by a `Monitor` beneath its wrapper, and so does this.
#[test]
#[ignore = "needs Python"]
fn evaluation_sees_through_the_lives_and_the_clipping_of_rl_zoos_wrapper() {
    let wrappers = json!(["stable_baselines3.common.monitor.Monitor", ZOO_WRAPPER]);
    let mut config = wrapped(EnvConfig::new("gym:SpaceInvadersNoFrameskip-v4"), wrappers);
    (config.atari.preprocess, config.evaluation) = (false, true);
    let mut envs = make_vec(&config, 1);
    envs.reset(0).unwrap();
    while envs.step(&choose(&*envs, &[1])).unwrap().episodes().is_empty() {}
    let (info, episode) = (envs.last_step().info(0), envs.last_step().episodes()[0]);
    assert!(episode.total_reward > 0.0);
    assert_eq!(info.get("episode.r"), Some(episode.total_reward));
}
