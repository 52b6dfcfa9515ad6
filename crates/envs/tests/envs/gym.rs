//! What crosses the Gymnasium bridge.

use rand::RngExt;
use stoke_envs::{EnvConfig, Error, Frame, Observation, Registry};
use stoke_rng::{Rng, derive_seed};
use stoke_spaces::{Batch, BoxSpace, Discrete, MultiDiscrete, Sample, Space};

use crate::gym_support::{assert_mentions, choose, counter, make_vec, oracle};

#[test]
#[ignore = "needs Python"]
fn every_kind_of_space_crosses_both_ways_in_gymnasiums_order() {
    let bytes = Space::uniform_box(0_u8, 255, &[2]).unwrap();
    let space = Space::ordered_dict([
        ("z", Space::uniform_box(f64::NEG_INFINITY, f64::INFINITY, &[2, 3]).unwrap()),
        ("choice", Discrete::with_start(3, -1).unwrap().into()),
        ("pair", Space::tuple([Space::multi_binary(3).unwrap(), bytes]).unwrap()),
        ("dials", Space::MultiDiscrete(MultiDiscrete::new(&[2, 5], &[1, -2], &[2]).unwrap())),
        ("a", BoxSpace::new(&[-1.0_f32, 0.0], &[1.0, 2.0], &[2]).unwrap().into()),
    ])
    .unwrap();
    let config = EnvConfig::new("gym:tests.envs.gym_envs:Echo-v0");
    let mut envs = make_vec(&config, 3);
    assert_eq!((envs.observation_space(), envs.action_space()), (&space, &space));

    let mut rng = Rng::new(0);
    space.check_batch(envs.reset(0).unwrap().observations()).unwrap();
    for _ in 0..10 {
        let mut actions = Batch::new(&space);
        (0..3).for_each(|_| actions.push(&space.sample(&mut rng)).unwrap());
        assert_eq!(envs.step(&actions).unwrap().observations(), &actions);
    }

    // A sample with sorted keys is read by key.
    let action = space.sample(&mut rng);
    let parts =
        ["a", "choice", "dials", "pair", "z"].map(|key| (key, action.get(key).unwrap().clone()));
    let mut env = Registry::builtin().make_with(&config).unwrap();
    let mut seen = Observation::new(&space);
    env.reset(None, &mut seen).unwrap();
    env.step(&Sample::dict(parts).unwrap(), &mut seen).unwrap();
    assert_eq!(seen.sample(), &action);
}

#[test]
#[ignore = "needs Python"]
fn seeds_info_masks_resets_and_frames_cross() {
    let mut config = counter("", 2);
    config.render = true;
    let mut envs = make_vec(&config, 3);
    let actions = choose(&envs, &[0; 3]);
    assert!(matches!(envs.step(&actions), Err(Error::NeedsReset)));

    let first = envs.reset(9).unwrap();
    let number = |env, name| first.info(env).get(name).unwrap() as u64;
    for env in 0..3 {
        let seed = number(env, "seed.high") << 32 | number(env, "seed.low");
        assert_eq!(seed, derive_seed(9, env as u64) & u64::from(u32::MAX));
        assert_eq!(first.action_mask(env), Some(&[true, false][..]));
    }
    assert!(number(0, "pid") != number(1, "pid") && number(1, "pid") == number(2, "pid"));
    assert!(matches!(envs.step(&choose(&envs, &[0, 0, 2])), Err(Error::InvalidAction(_))));
    assert!(matches!(envs.step(&choose(&envs, &[0])), Err(Error::ActionCount { .. })));

    for count in [1, 2, 0, 1, 2, 0, 1] {
        let step = envs.step(&actions).unwrap();
        assert_eq!(step.observations().as_slice::<u8>().unwrap(), [count; 6]);
        assert_eq!((step.rewards(), step.terminated()), (&[1.0; 3][..], &[count == 0; 3][..]));
        assert_eq!(step.info(2).iter().collect::<Vec<_>>(), [("half", 0.5), ("won", 1.0)]);
        assert_eq!(step.action_mask(1).is_some(), count == 0);
        if count == 0 {
            assert_eq!(step.final_observations().as_slice::<u8>().unwrap(), [3; 6]);
            let totals: Vec<_> =
                step.episodes().iter().map(|e| (e.total_reward, e.length)).collect();
            assert_eq!(totals, [(3.0, 3); 3]);
        }
    }
    assert_eq!(envs.render(2).unwrap(), Some(Frame::new(3, 2, (1..19).collect()).unwrap()));
    assert_mentions(&envs.render(3).unwrap_err(), &["no env 3"]);
    // Earlier releases saved nothing of Python envs.
    assert!(!envs.restore(&serde_json::Value::Null).unwrap());
}

#[test]
#[ignore = "needs Python"]
fn a_single_env_waits_for_its_reset() {
    let config = counter("", 1).with_kwarg("max_episode_steps", 2);
    let mut env = Registry::builtin().make_with(&config).unwrap();
    let (mut seen, action) = (Observation::new(&env.observation_space()), Sample::discrete(0));
    let mut misshapen = Observation::new(&Space::uniform_box(0_u8, 3, &[1, 2]).unwrap());
    assert!(matches!(env.reset(None, &mut misshapen), Err(Error::InvalidObservation(_))));

    env.reset(Some(5), &mut seen).unwrap();
    assert_eq!((seen.info().get("seed.low"), seen.action_mask().is_some()), (Some(5.0), true));
    assert!(!env.step(&action, &mut seen).unwrap().is_done());
    let last = env.step(&action, &mut seen).unwrap();
    assert!(last.truncated && !last.terminated);
    assert_eq!(seen.sample().as_slice::<u8>().unwrap(), [2, 2]);
    assert!(matches!(env.step(&action, &mut seen), Err(Error::NeedsReset)));
    assert_eq!((env.render().unwrap(), env.save()), (None, None));
}

/// Checks the last of two envs in one worker against Gymnasium, and returns the packages in use.
fn assert_same_as_gymnasium(id: &str, theirs: &str) -> Vec<String> {
    let mut config = EnvConfig::new(id);
    config.workers = Some(1);
    let mut envs = make_vec(&config, 2);
    let (width, mut rng) = (envs.action_space().flat_size(), Rng::new(1));
    assert_eq!(envs.action_space(), &Space::uniform_box(-1.0_f32, 1.0, &[width]).unwrap());
    let mut action = |_| (0..width).map(|_| rng.random_range(-8..=8) as f32 / 8.0).collect();
    let actions: Vec<Vec<f32>> = (0..20).map(&mut action).collect();
    let bytes = 8 * envs.observation_space().flat_size();

    let mut batch = Batch::zeros(envs.action_space(), 2);
    envs.reset(3).unwrap();
    let expected = oracle(theirs, derive_seed(3, 1) & u64::from(u32::MAX), &actions, bytes);
    assert_eq!(expected.len(), 21);
    for (t, (step, observation)) in expected.enumerate() {
        let seen = envs.last_step();
        let own = seen.observations().leaves().flat_map(|leaf| leaf.row::<f64>(1).unwrap());
        for (own, bytes) in own.zip(observation.chunks(8)) {
            assert!((own - f64::from_le_bytes(bytes.try_into().unwrap())).abs() < 1e-6, "{id} {t}");
        }
        assert!((f64::from(seen.rewards()[1]) - step.reward).abs() < 1e-5, "{id} {t}");
        if let Some(action) = actions.get(t) {
            batch.set(&action.repeat(2)).unwrap();
            envs.step(&batch).unwrap();
        }
    }
    let versions = envs.versions();
    assert!(versions.iter().all(|(_, version)| version.starts_with(|c: char| c.is_ascii_digit())));
    versions.into_iter().map(|(name, _)| name).collect()
}

#[test]
#[ignore = "needs Python"]
fn mujoco_gives_gymnasiums_numbers() {
    let packages = assert_same_as_gymnasium("gym:HalfCheetah-v5", "HalfCheetah-v5");
    assert_eq!(packages, ["python", "gymnasium", "numpy", "mujoco"]);
}

#[test]
#[ignore = "needs Python"]
fn dm_control_actions_are_rescaled() {
    // The quadruped's own bounds are not -1 and 1.
    let (id, theirs) = ("gym:dm_control/quadruped_walk", "dm_control/quadruped-walk-v0");
    let packages = assert_same_as_gymnasium(id, theirs);
    // Shimmy imports PettingZoo.
    assert_eq!(packages[3..], ["mujoco", "dm-control", "shimmy", "pettingzoo"]);
}

#[test]
#[ignore = "needs Python"]
fn dm_control_ids_split_at_the_longest_domain() {
    for (id, actions, features) in [
        ("gym:ball_in_cup_catch", 2, 8),
        ("gym:dm_control/point_mass-easy-v0", 2, 4),
        ("gym:dm_control/humanoid_CMU_run", 56, 137),
    ] {
        let mut envs = make_vec(&EnvConfig::new(id), 1);
        assert_eq!(envs.action_space(), &Space::uniform_box(-1.0_f32, 1.0, &[actions]).unwrap());
        assert_eq!(envs.observation_space().flat_size(), features);
        envs.reset(0).unwrap();
        envs.step(&Batch::zeros(envs.action_space(), 1)).unwrap();
    }
    let error = Registry::builtin().make("gym:point_mass_harder").unwrap_err();
    assert_mentions(&error, &["point_mass has no task 'harder'", "easy"]);
}

/// Short messages take the shared memory while their receiver polls, and the socket otherwise.
#[test]
#[ignore = "needs Python"]
fn no_step_is_lost_while_both_sides_change_between_polling_and_sleeping() {
    // A slot has room for 8,184 bytes. A request has one beside the action, and a reply 19.
    for size in [4, 8165, 8166, 8183, 8184] {
        let config = EnvConfig::new("gym:tests.envs.gym_envs:Dawdler-v0").with_kwarg("size", size);
        let cores = std::thread::available_parallelism().unwrap().get();
        let (mut envs, mut rng) = (make_vec(&config, cores), Rng::new(0));
        let space = envs.action_space().clone();
        envs.reset(0).unwrap();
        for step in 0..150 {
            let mut actions = Batch::new(&space);
            (0..cores).for_each(|_| actions.push(&space.sample(&mut rng)).unwrap());
            assert!(envs.step(&actions).unwrap().observations() == &actions, "{size}, {step}");
            std::thread::sleep(std::time::Duration::from_micros(step % 7 * 60));
        }
    }
}
