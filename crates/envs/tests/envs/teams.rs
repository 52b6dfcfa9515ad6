//! PettingZoo's games: where they come from, and where they end.

use serde_json::json;
use stoke_envs::{EnvConfig, Registry};

use crate::gym_support::{assert_mentions, choose, make_vec};

fn race() -> EnvConfig {
    EnvConfig::new("pettingzoo:tests.envs.teams").with_kwarg("ends", json!([3, 6]))
}

/// The lengths of the episodes that end within `steps`, and the steps that end a game.
fn play(config: &EnvConfig, steps: u64) -> (Vec<u64>, Vec<u64>) {
    let mut envs = make_vec(config, 1);
    let (seats, mut lengths, mut ends) = (envs.num_envs(), Vec::new(), Vec::new());
    envs.reset(0).unwrap();
    for time in 1..=steps {
        let step = envs.step(&choose(&*envs, &vec![0; seats])).unwrap();
        lengths.extend(step.episodes().iter().map(|episode| episode.length));
        ends.extend(step.ends_game(0..seats).then_some(time));
    }
    (lengths, ends)
}

#[test]
#[ignore = "needs Python"]
fn a_finished_agent_that_stays_listed_does_not_enter_again() {
    assert_eq!(play(&race(), 12), (vec![3, 6, 3, 6], vec![6, 12]));

    let mut envs = make_vec(&race().with_kwarg("asks_all", true), 1);
    envs.reset(0).unwrap();
    let error = (0..4).find_map(|_| envs.step(&choose(&*envs, &[0, 0])).err()).unwrap();
    assert_mentions(&error, &["runner_0 has finished", "still in it"]);
}

#[test]
#[ignore = "needs Python"]
fn a_game_goes_on_when_one_agent_hands_over_to_another() {
    let relay = EnvConfig::new("pettingzoo:tests.envs.habits");
    let relay = relay.with_kwarg("spans", json!([[0, 1], [1, 3]]));
    assert_eq!(play(&relay, 6), (vec![1, 2, 1, 2], vec![3, 6]));
}

#[test]
#[ignore = "needs Python"]
fn a_time_limit_truncates_those_who_still_play() {
    let limited = race().with_kwarg("max_episode_steps", 4);
    assert_eq!(play(&limited, 8), (vec![3, 4, 3, 4], vec![4, 8]));

    let mut envs = make_vec(&race().with_kwarg("max_episode_steps", 1), 1);
    envs.reset(0).unwrap();
    let step = envs.step(&choose(&*envs, &[0, 0])).unwrap();
    assert_eq!((step.terminated(), step.truncated()), (&[false; 2][..], &[true; 2][..]));

    let error = Registry::builtin().make_vec_with(&race().with_kwarg("max_episode_steps", 0), 1);
    assert_mentions(&error.unwrap_err(), &["max_episode_steps must be a positive integer"]);
}

#[test]
#[ignore = "needs Python"]
fn the_ids_of_pettingzoos_registry_serve() {
    let rounds = EnvConfig::new("pettingzoo:classic/rps-v2").with_kwarg("max_cycles", 2);
    assert_eq!(play(&rounds, 2), (vec![2, 2], vec![2]));
    assert_eq!(make_vec(&EnvConfig::new("pettingzoo:mpe/simple_spread-v4"), 1).agents().len(), 3);
    for (id, expected) in [("classic/tictactoe-v3", "take turns"), ("classic/rsp-v2", "rsp")] {
        let error = Registry::builtin().make_vec(&format!("pettingzoo:{id}"), 1).unwrap_err();
        assert!(matches!(error, stoke_envs::Error::InvalidConfig(_)), "{error}");
        assert_mentions(&error, &[expected]);
    }
}
