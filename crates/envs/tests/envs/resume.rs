//! Python envs go on after a restore as if they had never stopped.

use serde_json::{Value, json};
use stoke_envs::{AtariConfig, Call, EnvConfig, PythonWrapper, VecEnv};

use crate::gym_support::{assert_mentions, make_vec, play, stateful};

fn started(config: &EnvConfig, count: usize) -> Box<dyn VecEnv> {
    let mut envs = make_vec(config, count);
    envs.reset(1).unwrap();
    envs
}

/// Envs that have restored `state`, by way of its text.
fn restored(config: &EnvConfig, count: usize, state: &Value) -> Box<dyn VecEnv> {
    let mut envs = started(config, count);
    assert!(envs.restore(&serde_json::from_str(&state.to_string()).unwrap()).unwrap());
    envs
}

/// Stops after each of these numbers of steps, and goes on in new envs beside some that never stop.
#[track_caller]
fn assert_resumes(config: &EnvConfig, count: usize, stretches: &[usize]) {
    let (mut whole, mut stopped) = (started(config, count), started(config, count));
    for (seed, &steps) in (0..).zip(stretches) {
        let is_same = play(&mut *whole, steps, seed) == play(&mut *stopped, steps, seed);
        assert!(is_same, "{} differs in stretch {seed}", config.id);
        stopped = restored(config, count, &stopped.save());
        assert_eq!(stopped.last_step().restarted(), [0; 0], "{} after {seed}", config.id);
    }
    assert!(play(&mut *whole, 40, 9) == play(&mut *stopped, 40, 9), "{}", config.id);
}

#[test]
#[ignore = "needs Python"]
fn every_generator_and_counter_is_found() {
    for (source, count) in [("own", 3), ("deep", 3), ("global", 3), ("module", 1)] {
        assert_resumes(&stateful("gym", "Walk").with_kwarg("source", source), count, &[0, 2, 50]);
    }
}

#[test]
#[ignore = "needs Python"]
fn the_workers_change_nothing_even_for_global_generators() {
    let mut config = stateful("gym", "Walk").with_kwarg("source", "global");
    let mut whole = started(&config, 3);
    config.workers = Some(3);
    let mut apart = started(&config, 3);
    assert_eq!(play(&mut *whole, 50, 0), play(&mut *apart, 50, 0));
    config.workers = Some(2);
    assert_eq!(play(&mut *whole, 50, 1), play(&mut *restored(&config, 3, &apart.save()), 50, 1));
}

#[test]
#[ignore = "needs Python"]
fn simulators_resume() {
    assert_resumes(&EnvConfig::new("gym:Hopper-v5"), 2, &[70]);
    assert_resumes(&EnvConfig::new("gym:ball_in_cup_catch"), 1, &[1020]);
    assert_resumes(&EnvConfig::new("pettingzoo:mpe2.simple_spread_v4"), 2, &[25, 10]);
    let relay = EnvConfig::new("pettingzoo:tests.envs.habits");
    assert_resumes(&relay.with_kwarg("spans", json!([[0, 2], [1, 5]])), 2, &[3, 3]);
}

#[test]
#[ignore = "needs Python"]
fn atari_resumes_in_a_later_life_with_sticky_actions() {
    let mut config = EnvConfig::new("gym:ALE/Breakout-v5");
    config.atari = AtariConfig::atari100k();
    (config.atari.sticky_actions, config.atari.screen_size) = (0.6, 32);
    assert_resumes(&config, 2, &[60, 31, 150]);
    (config.atari.scale, config.atari.terminal_on_life_loss) = (true, false);
    config.replay.steps = 20;
    assert_resumes(&config, 1, &[70]);
}

#[test]
#[ignore = "needs Python"]
fn vector_envs_resume_in_each_mode() {
    for mode in ["NextStep", "SameStep", "Disabled"] {
        assert_resumes(&stateful("vector", "walks").with_kwarg("mode", mode), 3, &[9, 22]);
    }
    assert_resumes(&EnvConfig::new("envpool:CartPole-v1"), 3, &[60]);
}

#[test]
#[ignore = "needs Python"]
fn an_env_that_offers_its_state_resumes_past_the_limit_within_its_wrappers() {
    let mut config = stateful("gym", "Offering").with_kwarg("length", 1000);
    let stack = PythonWrapper::new("gymnasium.wrappers.FrameStackObservation");
    (config.wrappers, config.replay.steps) = (vec![stack.with_kwarg("stack_size", 4)], 10);
    assert_resumes(&config, 2, &[21, 35]);
    assert_resumes(&stateful("gym", "Offering"), 2, &[35]);
}

#[test]
#[ignore = "needs Python"]
fn data_that_outlasts_an_episode_comes_back() {
    let hoard = |envs: &mut dyn VecEnv| envs.call(&Call::method("hoard", [])).unwrap();
    let hoarder = stateful("gym", "Hoarder");
    let (shown, with_path) =
        (hoarder.clone().with_kwarg("shows", true), hoarder.clone().with_kwarg("files", true));
    for (config, restarted) in [(hoarder, 0), (shown, 2), (with_path, 2)] {
        let mut whole = started(&config, 2);
        play(&mut *whole, 150, 0);
        let mut envs = restored(&config, 2, &whole.save());
        assert_eq!(envs.last_step().restarted().len(), restarted);
        assert_eq!(hoard(&mut *envs), hoard(&mut *whole));
        assert_eq!(envs.call(&Call::get("file")).unwrap(), ["levels/0.txt"; 2]);
    }
}

#[test]
#[ignore = "needs Python"]
fn an_episode_that_cannot_be_replayed_starts_again() {
    let (mut endless, mut large) =
        (stateful("gym", "Walk").with_kwarg("length", 1000), stateful("gym", "Walk"));
    (endless.replay.steps, large.replay.bytes) = (10, 600);
    for config in [stateful("gym", "Walk").with_kwarg("source", "entropy"), endless, large] {
        let mut envs = started(&config, 2);
        play(&mut *envs, 14, 0);
        let mut envs = restored(&config, 2, &envs.save());
        assert_eq!(envs.last_step().restarted(), [0, 1]);
        play(&mut *envs, 1, 0);
        assert_eq!(envs.last_step().info(0).get("time"), Some(1.0));
        assert_eq!(envs.last_step().restarted(), [0; 0]);
    }
}

#[test]
#[ignore = "needs Python"]
fn without_replay_no_step_is_taken_twice_and_calls_still_hold() {
    let mut config = stateful("gym", "Robot");
    for (steps, moves) in [(100, "xxx"), (0, "")] {
        config.replay.steps = steps;
        let mut envs = started(&config, 1);
        envs.call(&Call::set("wind", 2.5)).unwrap();
        play(&mut *envs, 3, 0);
        let mut envs = restored(&config, 1, &envs.save());
        assert_eq!(envs.call(&Call::get("moves")).unwrap(), [moves]);
        assert_eq!(envs.call(&Call::get("wind")).unwrap(), [2.5]);
    }
}

#[test]
#[ignore = "needs Python"]
fn calls_are_made_again_at_their_steps() {
    let config = stateful("gym", "Walk");
    let mut whole = started(&config, 2);
    for round in 0..8 {
        whole.call(&Call::set("wind", f64::from(round))).unwrap();
        whole.call(&Call::set("goal", json!([round, 0.5]))).unwrap();
        whole.call(&Call::method("add_obstacle", [])).unwrap();
        play(&mut *whole, 3, 0);
    }
    let mut envs = restored(&config, 2, &whole.save());
    assert_eq!(envs.last_step().restarted(), [0; 0]);
    assert_eq!(play(&mut *envs, 20, 1), play(&mut *whole, 20, 1));
}

#[test]
#[ignore = "needs Python"]
fn a_stored_call_that_names_code_is_made_only_if_trusted() {
    let (mut config, call) = (stateful("gym", "Walk"), Call::set("obstacles", json!(["/etc/a"])));
    let mut envs = started(&config, 1);
    envs.call(&call).unwrap();
    let obstacles = |config: &EnvConfig| {
        restored(config, 1, &envs.save()).call(&Call::get("obstacles")).unwrap()
    };
    assert_eq!(obstacles(&config), [json!([])]);
    config.trusted_calls.push(call);
    assert_eq!(obstacles(&config), [json!(["/etc/a"])]);
}

#[test]
#[ignore = "needs Python"]
fn a_setting_that_was_changed_is_not_undone_and_other_envs_are_refused() {
    let mut envs = started(&stateful("gym", "Walk"), 1);
    play(&mut *envs, 30, 0);
    let longer = stateful("gym", "Walk").with_kwarg("length", 50);
    assert_eq!(restored(&longer, 1, &envs.save()).call(&Call::get("length")).unwrap(), [50]);

    assert_mentions(&started(&longer, 2).restore(&envs.save()).unwrap_err(), &["of 1 envs, not 2"]);
    let mut other = started(&EnvConfig::new("gym:CartPole-v1"), 1);
    assert_mentions(&other.restore(&envs.save()).unwrap_err(), &["other observations"]);
}
