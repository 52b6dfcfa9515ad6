//! The Atari pipeline, on the real emulator.

use std::collections::BTreeSet;

use rand::RngExt;
use stoke_envs::{AtariConfig, EnvConfig, Observation, Registry, VecEnv};
use stoke_rng::{Rng, derive_seed};
use stoke_spaces::{Sample, Space};

use crate::gym_support::{assert_mentions, choose, make_vec, oracle};

const IMAGE: usize = 84 * 84;

/// A game without no-ops or FIRE, but for what `change` sets.
fn plain(game: &str, change: impl FnOnce(&mut AtariConfig)) -> EnvConfig {
    let mut config = EnvConfig::new(format!("gym:ALE/{game}-v5"));
    (config.atari.noop_max, config.atari.fire_on_reset, config.workers) = (0, false, Some(1));
    change(&mut config.atari);
    config
}

fn info(envs: &dyn VecEnv, name: &str) -> Option<f64> {
    envs.last_step().info(0).get(name)
}

fn pixels(envs: &dyn VecEnv) -> Vec<u8> {
    envs.last_step().observations().row::<u8>(0).unwrap().to_vec()
}

fn assert_same_as_gymnasium(game: &str, action_count: i64) {
    let mut rng = Rng::new(4);
    let actions: Vec<_> = (0..2000).map(|_| rng.random_range(0..action_count)).collect();
    let mut expected = oracle(&format!("ALE/{game}-v5"), derive_seed(1, 0), &actions, IMAGE);
    let mut envs = make_vec(&plain(game, |_| {}), 1);
    assert_eq!(envs.observation_space(), &Space::uniform_box(0_u8, 255, &[4, 84, 84]).unwrap());
    let near = |own: &[u8], theirs: &[u8]| own.iter().zip(theirs).all(|(a, b)| a.abs_diff(*b) <= 1);

    envs.reset(1).unwrap();
    assert!(near(&pixels(&envs), &expected.next().unwrap().1.repeat(4)));
    let mut games = 0;
    for (t, action) in actions.into_iter().enumerate() {
        let (before, (theirs, image)) = (pixels(&envs), expected.next().unwrap());
        let step = envs.step(&choose(&envs, &[action])).unwrap();
        let own = (step.rewards()[0].into(), step.terminated()[0], step.truncated()[0]);
        assert_eq!(own, (theirs.reward, theirs.terminated, theirs.truncated), "step {t}");
        let mut stack = step.observations().as_slice::<u8>().unwrap();
        if let [episode] = step.episodes() {
            games += 1;
            assert!(near(stack, &expected.next().unwrap().1.repeat(4)), "reset at {t}");
            assert_eq!(step.info(0).get("game_return"), Some(episode.total_reward));
            assert_eq!(step.info(0).get("game_length"), Some(episode.length as f64));
            stack = step.final_observations().as_slice().unwrap();
        } else {
            assert!(near(&stack[3 * IMAGE..], &image), "step {t}");
        }
        assert!(stack[..3 * IMAGE] == before[IMAGE..], "stack at {t}");
    }
    assert!(games > 0 && expected.len() == 0);
}

#[test]
#[ignore = "needs Python"]
fn pong_matches_gymnasium() {
    assert_same_as_gymnasium("Pong", 6);
}

#[test]
#[ignore = "needs Python"]
fn breakout_matches_gymnasium() {
    assert_same_as_gymnasium("Breakout", 4);
}

#[test]
#[ignore = "needs Python"]
fn a_game_starts_with_a_seeded_number_of_noops() {
    let config = plain("Breakout", |atari| atari.noop_max = 3);
    let mut env = Registry::builtin().make_with(&config).unwrap();
    let mut seen = Observation::new(&env.observation_space());
    let mut noops = |game| {
        env.reset((game == 0).then_some(2), &mut seen).unwrap();
        seen.info().get("episode_frame_number").unwrap() as u32
    };
    let counts: Vec<_> = (0..30).map(&mut noops).collect();
    assert_eq!(BTreeSet::from_iter(counts.clone()), [1, 2, 3].into());
    assert_eq!((0..30).map(noops).collect::<Vec<_>>(), counts);
}

#[test]
#[ignore = "needs Python"]
fn fire_is_pressed_only_where_the_game_has_it() {
    // Breakout's ball stays out of play until FIRE, so only then can idling lose a life.
    for (fire, lives) in [(false, 5.0), (true, 4.0)] {
        let mut envs = make_vec(&plain("Breakout", |atari| atari.fire_on_reset = fire), 1);
        envs.reset(0).unwrap();
        (0..60).for_each(|_| _ = envs.step(&choose(&envs, &[0])).unwrap());
        assert_eq!(info(&envs, "lives"), Some(lives));
    }
    let all_actions =
        |atari: &mut AtariConfig| (atari.fire_on_reset, atari.full_action_space) = (true, true);
    let mut envs = make_vec(&plain("Freeway", all_actions), 1);
    envs.reset(0).unwrap();
    assert_eq!(
        (info(&envs, "episode_frame_number"), envs.action_space().flat_size()),
        (Some(0.0), 18)
    );
}

/// Plays one game of Space Invaders, firing. Returns its episodes' returns, and its own.
fn invade(evaluation: bool) -> (Vec<f64>, f64) {
    let mut config = EnvConfig::new("gym:SpaceInvadersNoFrameskip-v4");
    (config.atari, config.evaluation) = (AtariConfig::atari100k(), evaluation);
    config.atari.screen_size = 8;
    let mut envs = make_vec(&config, 1);
    envs.reset(0).unwrap();
    let (mut returns, mut frame) = (Vec::new(), 0.0);
    for length in 1..5000 {
        let step = envs.step(&choose(&envs, &[1])).unwrap();
        assert!(evaluation || [0.0, 1.0].contains(&step.rewards()[0]));
        returns.extend(step.episodes().iter().map(|episode| episode.total_reward));
        let before = std::mem::replace(&mut frame, info(&envs, "episode_frame_number").unwrap());
        assert!(frame > before, "the game started again");
        let reported: Vec<_> =
            envs.last_step().reported_episodes().map(|it| (it.total_reward, it.length)).collect();
        assert_eq!(
            reported,
            Vec::from_iter(info(&envs, "game_return").map(|score| (score, length as u64)))
        );
        if let Some(game_return) = info(&envs, "game_return") {
            assert_eq!(info(&envs, "game_length"), Some(length.into()));
            envs.step(&choose(&envs, &[0])).unwrap();
            assert_eq!(info(&envs, "lives"), Some(3.0));
            return (returns, game_return);
        }
    }
    panic!("the game never ended");
}

#[test]
#[ignore = "needs Python"]
fn a_lost_life_ends_a_training_episode_but_not_the_game() {
    let (returns, game_return) = invade(false);
    assert_eq!(returns.len(), 3);
    // An invader is worth at least 5 points, and counts 1 when clipped.
    let hits: f64 = returns.iter().sum();
    assert!(hits > 0.0 && game_return >= 5.0 * hits);
}

#[test]
#[ignore = "needs Python"]
fn evaluation_plays_whole_games_with_raw_rewards() {
    let (returns, game_return) = invade(true);
    assert!(game_return > 0.0 && returns == [game_return]);
}

#[test]
#[ignore = "needs Python"]
fn evaluation_serves_again_after_a_lost_life() {
    let mut config = EnvConfig::new("gym:ALE/Breakout-v5");
    (config.evaluation, config.atari.screen_size, config.atari.max_frames) = (true, 8, 2000);
    let mut envs = make_vec(&config, 1);
    envs.reset(0).unwrap();
    while envs.step(&choose(&envs, &[0])).unwrap().episodes().is_empty() {}
    assert_eq!((envs.last_step().terminated()[0], info(&envs, "lives")), (true, Some(0.0)));
}

#[test]
#[ignore = "needs Python"]
fn sticky_actions_repeat_the_action_before() {
    let play = |sticky, action| {
        let mut envs = make_vec(&plain("Breakout", |atari| atari.sticky_actions = sticky), 1);
        envs.reset(0).unwrap();
        (0..5).for_each(|_| _ = envs.step(&choose(&envs, &[action])).unwrap());
        pixels(&envs)
    };
    // Always repeating, the emulator never gets past the no-op that it starts with.
    let idle = play(0.0, 0);
    assert!(play(1.0, 2) == idle && play(0.0, 2) != idle);
}

#[test]
#[ignore = "needs Python"]
fn a_game_that_ends_mid_skip_shows_its_last_two_frames() {
    let last_image = |skip| {
        let settings = |atari: &mut AtariConfig| (atari.frame_skip, atari.max_frames) = (skip, 9);
        let mut envs = make_vec(&plain("Breakout", settings), 1);
        envs.reset(0).unwrap();
        (0..3).for_each(|_| _ = envs.step(&choose(&envs, &[3])).unwrap());
        assert_eq!(envs.last_step().truncated(), [true]);
        let stack = envs.last_step().final_observations().as_slice::<u8>().unwrap();
        assert!(stack[2 * IMAGE..3 * IMAGE] != stack[3 * IMAGE..], "the paddle is moving");
        stack[3 * IMAGE..].to_vec()
    };
    // Frame 9 ends a skip of 3, and begins one of 4.
    assert!(last_image(4) == last_image(3));
}

#[test]
#[ignore = "needs Python"]
fn channels_can_come_last_and_be_scaled() {
    let play = |change: fn(&mut AtariConfig)| {
        let mut config = plain("Breakout", change);
        (config.atari.screen_size, config.atari.frame_stack, config.render) = (64, 3, true);
        let mut env = Registry::builtin().make_with(&config).unwrap();
        let mut seen = Observation::new(&env.observation_space());
        env.reset(Some(0), &mut seen).unwrap();
        (0..3).for_each(|_| _ = env.step(&Sample::discrete(3), &mut seen).unwrap());
        let frame = env.render().unwrap().unwrap();
        assert_eq!((frame.width, frame.height), (160, 210));
        seen.sample().clone()
    };
    let (first, last) = (play(|_| {}), play(|a| (a.channels_first, a.scale) = (false, true)));
    assert_eq!((first.shape(), last.shape()), (&[3, 64, 64][..], &[64, 64, 3][..]));
    let first = first.as_slice::<u8>().unwrap();
    for (i, scaled) in last.as_slice::<f32>().unwrap().iter().enumerate() {
        assert_eq!(*scaled, f32::from(first[i % 3 * 64 * 64 + i / 3]) / 255.0);
    }
}

#[test]
#[ignore = "needs Python"]
fn the_emulators_own_settings_need_the_pipeline_off() {
    let mut config = plain("Pong", |_| {}).with_kwarg("obs_type", "ram");
    let error = Registry::builtin().make_with(&config).unwrap_err();
    assert_mentions(&error, &["obs_type", "atari.preprocess"]);
    config.atari.preprocess = false;
    assert_eq!(make_vec(&config, 1).observation_space().flat_size(), 128);
}

#[test]
fn bad_settings_are_refused_by_name() {
    let error = |change| Registry::builtin().make_with(&plain("Pong", change)).unwrap_err();
    let skip: fn(&mut AtariConfig) = |atari| atari.frame_skip = 0;
    assert_mentions(&error(skip), &["atari.frame_skip must be from 1"]);
    assert_mentions(&error(|atari| atari.sticky_actions = f64::NAN), &["atari.sticky_actions"]);
    let misspelt = serde_json::from_str::<AtariConfig>(r#"{"frameskip": 2}"#).unwrap_err();
    assert_mentions(&misspelt, &["frameskip", "frame_skip"]);
}
