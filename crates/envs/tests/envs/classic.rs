use std::f64::consts::PI;

use serde::Deserialize;
use serde_json::{Value, json};
use stoke_envs::{
    Acrobot, CartPole, Env, EnvConfig, Error, MountainCar, MountainCarContinuous, Observation,
    Pendulum, Registry, TimeLimit,
};
use stoke_rng::Rng;
use stoke_spaces::{Sample, Space};

const CART_POLE: &str = include_str!("../fixtures/CartPole-v1.jsonl");
const ACROBOT: &str = include_str!("../fixtures/Acrobot-v1.jsonl");
const CAR: &str = include_str!("../fixtures/MountainCar-v0.jsonl");
const CONTINUOUS_CAR: &str = include_str!("../fixtures/MountainCarContinuous-v0.jsonl");
const PENDULUM: &str = include_str!("../fixtures/Pendulum-v1.jsonl");

#[derive(Deserialize)]
struct Header {
    observation_space: Space,
    action_space: Space,
    time_limit: u64,
}

#[derive(Deserialize)]
struct Transition {
    state: Vec<f64>,
    action: [f64; 1],
    observation: Vec<f32>,
    reward: f64,
    terminated: bool,
    truncated: bool,
}

fn header(fixture: &str) -> Header {
    serde_json::from_str(fixture.lines().next().unwrap()).unwrap()
}

/// Takes each of Gymnasium's steps from its state, and returns the number of episodes.
fn replay<E: Env>(fixture: &str, env: E, prepare: impl Fn(&mut E, &Transition) -> Sample) -> usize {
    let header = header(fixture);
    assert_eq!(env.observation_space(), header.observation_space);
    assert_eq!(env.action_space(), header.action_space);
    let mut env = TimeLimit::new(env, header.time_limit).unwrap();
    let mut seen = Observation::new(&header.observation_space);
    env.reset(None, &mut seen).unwrap();

    let mut episodes = 0;
    for line in fixture.lines().skip(1) {
        let expected: Transition = serde_json::from_str(line).unwrap();
        let action = prepare(env.inner_mut(), &expected);
        let step = env.step(&action, &mut seen).unwrap();
        for (ours, theirs) in
            seen.sample().as_slice::<f32>().unwrap().iter().zip(&expected.observation)
        {
            assert!((ours - theirs).abs() < 1e-5, "{seen:?} at {line}");
        }
        assert!((step.reward - expected.reward).abs() < 1e-5, "{step:?} at {line}");
        assert_eq!((step.terminated, step.truncated), (expected.terminated, expected.truncated));
        if step.is_done() {
            episodes += 1;
            assert!(matches!(env.step(&action, &mut seen), Err(Error::NeedsReset)));
            env.reset(None, &mut seen).unwrap();
        }
    }
    episodes
}

#[test]
fn cart_pole_steps_as_gymnasium() {
    let episodes = replay(CART_POLE, CartPole::new(), |env, transition| {
        env.set_state(transition.state[..].try_into().unwrap());
        Sample::discrete(transition.action[0] as i64)
    });
    assert_eq!(episodes, 4);
}

#[test]
fn pendulum_steps_as_gymnasium() {
    let episodes = replay(PENDULUM, Pendulum::new(), |env, transition| {
        env.set_state(transition.state[..].try_into().unwrap());
        Sample::vector(&[transition.action[0] as f32])
    });
    assert_eq!(episodes, 1);
}

#[test]
fn acrobot_steps_as_gymnasium() {
    let episodes = replay(ACROBOT, Acrobot::new(), |env, transition| {
        env.set_state(transition.state[..].try_into().unwrap());
        Sample::discrete(transition.action[0] as i64)
    });
    assert_eq!(episodes, 6);
}

#[test]
fn mountain_cars_step_as_gymnasium() {
    let episodes = replay(CAR, MountainCar::new(), |env, transition| {
        env.set_state(transition.state[..].try_into().unwrap());
        Sample::discrete(transition.action[0] as i64)
    });
    assert_eq!(episodes, 3);
    let episodes = replay(CONTINUOUS_CAR, MountainCarContinuous::new(), |env, transition| {
        env.set_state(transition.state[..].try_into().unwrap());
        Sample::vector(&[transition.action[0] as f32])
    });
    assert_eq!(episodes, 2);
}

#[test]
fn keyword_arguments_act_as_gymnasiums() {
    let cases: [(&str, Value, &str); 4] = [
        (
            "CartPole-v1",
            json!({"sutton_barto_reward": true}),
            include_str!("../fixtures/CartPole-v1-kwargs.jsonl"),
        ),
        ("Pendulum-v1", json!({"g": 3.7}), include_str!("../fixtures/Pendulum-v1-kwargs.jsonl")),
        (
            "MountainCar-v0",
            json!({"goal_velocity": 0.02}),
            include_str!("../fixtures/MountainCar-v0-kwargs.jsonl"),
        ),
        (
            "MountainCarContinuous-v0",
            json!({"goal_velocity": 0.02}),
            include_str!("../fixtures/MountainCarContinuous-v0-kwargs.jsonl"),
        ),
    ];
    for (id, kwargs, fixture) in cases {
        let mut config = EnvConfig::new(id);
        config.kwargs = serde_json::from_value(kwargs).unwrap();
        let env = Registry::builtin().make_with(&config.with_kwarg("max_episode_steps", -1));
        let episodes = replay(fixture, env.unwrap(), |env, transition| {
            let mut saved = env.save().unwrap();
            saved[0] = json!(transition.state);
            env.restore(&saved).unwrap();
            match env.action_space() {
                Space::Discrete(_) => Sample::discrete(transition.action[0] as i64),
                _ => Sample::vector(&[transition.action[0] as f32]),
            }
        });
        assert_eq!(episodes, 1, "{id}");
    }
}

#[test]
fn every_env_renders_its_state_at_gymnasiums_size() {
    let registry = Registry::builtin();
    let sizes = [(500, 500), (600, 400), (600, 400), (600, 400), (500, 500)];
    for (id, size) in registry.ids().zip(sizes) {
        let mut env = registry.make(id).unwrap();
        let mut seen = Observation::new(&env.observation_space());
        assert!(matches!(env.render(), Err(Error::NeedsReset)));
        env.reset(Some(0), &mut seen).unwrap();
        let first = env.render().unwrap().unwrap();
        assert_eq!(
            (first.width, first.height, first.rgb.len()),
            (size.0, size.1, 3 * size.0 * size.1)
        );
        let action = env.action_space().sample(&mut Rng::new(0));
        for _ in 0..5 {
            env.step(&action, &mut seen).unwrap();
        }
        assert_ne!(env.render().unwrap().unwrap(), first, "{id}");
    }
}

#[test]
fn an_upright_pendulum_is_drawn_above_its_hinge() {
    let mut env = Pendulum::new();
    env.set_state([0.0, 0.0]);
    let frame = env.render().unwrap().unwrap();
    let is_white = |x: usize, y: usize| frame.rgb[3 * (y * frame.width + x)..][..3] == [255; 3];
    assert_eq!([is_white(250, 180), is_white(250, 320), is_white(180, 250)], [false, true, true]);
}

#[test]
fn a_state_far_off_the_picture_renders() {
    let mut env = CartPole::new();
    for x in [1e300, -1e300, f64::NAN, f64::INFINITY] {
        env.set_state([x; 4]);
        assert_eq!(env.render().unwrap().unwrap().rgb.len(), 3 * 600 * 400);
    }
}

#[test]
fn built_in_ids_have_gymnasiums_time_limits() {
    type Policy = fn(&[f32]) -> Sample;
    let balance: Policy =
        |x| Sample::discrete((0.02 * x[0] + 0.1 * x[1] + x[2] + 0.3 * x[3] > 0.0).into());
    let rest: Policy = |_| Sample::vector(&[0.0_f32]);
    let coast: Policy = |_| Sample::discrete(1);
    for (id, fixture, policy) in [
        ("CartPole-v1", CART_POLE, balance),
        ("Pendulum-v1", PENDULUM, rest),
        ("Acrobot-v1", ACROBOT, coast),
        ("MountainCar-v0", CAR, coast),
        ("MountainCarContinuous-v0", CONTINUOUS_CAR, rest),
    ] {
        let mut env = Registry::builtin().make(id).unwrap();
        let mut seen = Observation::new(&env.observation_space());
        let limit = header(fixture).time_limit;
        for seed in 0..2 {
            env.reset(Some(seed), &mut seen).unwrap();
            for length in 1..=limit {
                let action = policy(seen.sample().as_slice().unwrap());
                let step = env.step(&action, &mut seen).unwrap();
                assert_eq!((step.terminated, step.truncated), (false, length == limit), "{id}");
            }
        }
    }
}

#[test]
fn start_states_fill_gymnasiums_ranges() {
    fn check<E: Env, const N: usize>(
        mut env: E,
        state: fn(&E) -> Option<[f64; N]>,
        high: [f64; N],
    ) {
        let mut seen = Observation::new(&env.observation_space());
        let starts: Vec<_> = (0..2000)
            .map(|_| env.reset(None, &mut seen).map(|()| state(&env).unwrap()).unwrap())
            .collect();
        for i in 0..N {
            let scaled = || starts.iter().map(|start| start[i] / high[i]);
            assert!((0.98..=1.0).contains(&scaled().fold(0.0, f64::max)));
            assert!((-1.0..=-0.98).contains(&scaled().fold(0.0, f64::min)));
        }
    }
    check(CartPole::new(), CartPole::state, [0.05; 4]);
    check(Pendulum::new(), Pendulum::state, [PI, 1.0]);
    check(Acrobot::new(), Acrobot::state, [0.1; 4]);
    check(MountainCar::new(), |env| env.state().map(|[x, _]| [x + 0.5]), [0.1]);
}

#[test]
fn an_invalid_action_is_an_error_and_moves_nothing() {
    fn check<E: Env + std::fmt::Debug>(mut env: E, actions: &[Sample]) {
        let mut seen = Observation::new(&env.observation_space());
        env.reset(Some(0), &mut seen).unwrap();
        let before = format!("{env:?}");
        for action in actions {
            let result = env.step(action, &mut seen);
            assert!(matches!(result, Err(Error::InvalidAction(_))), "{action:?}");
            assert_eq!(format!("{env:?}"), before);
        }
    }
    let (one, vector) = (Sample::discrete(1), Sample::vector::<f32>);
    check(CartPole::new(), &[Sample::discrete(2), Sample::discrete(-1), vector(&[1.0])]);
    check(Acrobot::new(), &[Sample::discrete(3)]);
    check(MountainCar::new(), &[Sample::discrete(3)]);
    check(MountainCarContinuous::new(), &[vector(&[f32::NAN]), Sample::discrete(0)]);
    check(
        Pendulum::new(),
        &[vector(&[f32::NAN]), vector(&[0.0; 2]), Sample::vector(&[0.0_f64]), one],
    );
}

#[test]
fn stepping_outside_an_episode_is_an_error() {
    let mut pendulum = Pendulum::new();
    let mut seen = Observation::new(&pendulum.observation_space());
    let result = pendulum.step(&Sample::vector(&[0.0_f32]), &mut seen);
    assert!(matches!(result, Err(Error::NeedsReset)));

    let (mut env, push) = (CartPole::new(), Sample::discrete(0));
    let mut seen = Observation::new(&env.observation_space());
    assert!(matches!(env.step(&push, &mut seen), Err(Error::NeedsReset)));
    env.set_state([3.0, 0.0, 0.0, 0.0]);
    assert!(env.step(&push, &mut seen).unwrap().terminated);
    assert!(matches!(env.step(&push, &mut seen), Err(Error::NeedsReset)));
}
