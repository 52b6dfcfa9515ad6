use serde::Deserialize;
use serde_json::json;
use stoke_envs::{CartPole, EnvConfig, EnvPair, Error, Pendulum, Registry, TimeLimit};
use stoke_spaces::Batch;

use crate::support::Script;

#[test]
fn an_unknown_id_lists_the_known_and_names_the_nearest() {
    let message = |id| Registry::builtin().make(id).unwrap_err().to_string();
    for typo in ["cartpole", "CartPole-v0", "CARTPOLE-V1", "CartPol-v1", "CartPole-v1 "] {
        assert!(message(typo).contains(r#"did you mean "CartPole-v1"?"#), "{}", message(typo));
    }
    let known = "Acrobot-v1, CartPole-v1, MountainCar-v0, MountainCarContinuous-v0, Pendulum-v1";
    assert_eq!(message("Ant"), format!(r#"unknown env "Ant"; the known envs are {known}"#));
    assert!(Registry::empty().make("").unwrap_err().to_string().contains("no envs are registered"));
}

#[test]
fn users_add_envs_but_cannot_replace_them() {
    let mut registry = Registry::builtin();
    registry.register("Endless-v0", || Ok(Pendulum::new())).unwrap();
    let again = registry.register("Endless-v0", || Ok(CartPole::new()));
    assert!(matches!(again, Err(Error::DuplicateId(_))));
    assert!(registry.ids().skip(1).take(3).eq(["CartPole-v1", "Endless-v0", "MountainCar-v0"]));
    assert!(registry.register("gym:Mine-v0", || Ok(CartPole::new())).is_err());
    assert_eq!(registry.make("Endless-v0").unwrap().observation_space().flat_size(), 3);
}

#[test]
fn a_factorys_error_reaches_the_caller() {
    let mut registry = Registry::empty();
    registry.register("Instant-v0", || TimeLimit::new(CartPole::new(), 0)).unwrap();
    let error = registry.make_vec("Instant-v0", 2).unwrap_err();
    assert_eq!(error.to_string(), "a time limit must be at least 1 step");
}

#[test]
fn an_impossible_number_of_envs_is_refused_at_once() {
    for count in [0, usize::MAX] {
        let result = Registry::builtin().make_vec("CartPole-v1", count);
        assert!(matches!(result, Err(Error::InvalidConfig(_))));
    }
}

#[test]
fn a_bad_keyword_argument_is_named() {
    let mut registry = Registry::builtin();
    registry.register("Plain-v0", || Ok(CartPole::new())).unwrap();
    let unknown = registry.ids().map(|id| (id, "gravity", json!(1)));
    for (id, name, value) in unknown.chain([
        ("Pendulum-v1", "g", json!("high")),
        ("CartPole-v1", "render_mode", json!("human")),
        ("CartPole-v1", "max_episode_steps", json!(0)),
        ("CartPole-v1", "max_episode_steps", json!(2.5)),
    ]) {
        let error = registry.make_with(&EnvConfig::new(id).with_kwarg(name, value)).unwrap_err();
        let message = error.to_string();
        let (_, problem) = message.split_once(id).unwrap();
        assert!(
            problem.contains(&format!(" {name}")) || problem.contains("`gravity`"),
            "{message}"
        );
    }
}

#[test]
fn factories_see_their_settings_and_the_registry_applies_the_limit() {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Kwargs {
        reward: f64,
    }
    let mut registry = Registry::builtin();
    let factory = |config: &EnvConfig| {
        Ok(Script { reward: config.parse_kwargs::<Kwargs>()?.reward, ..Script::counter() })
    };
    registry.register_with("Script-v0", factory).unwrap();
    for (config, total) in [
        (EnvConfig::new("Script-v0").with_kwarg("reward", 7), 14.0),
        (EnvConfig::new("MountainCar-v0").with_kwarg("render_mode", "rgb_array"), -2.0),
    ] {
        let config = config.with_kwarg("max_episode_steps", 2);
        let mut envs = registry.make_vec_with(&config, 1).unwrap();
        let actions = Batch::zeros(envs.action_space(), 1);
        envs.reset(0).unwrap();
        envs.step(&actions).unwrap();
        let step = envs.step(&actions).unwrap();
        assert_eq!((step.truncated()[0], step.episodes()[0].total_reward), (true, total));
    }
}

#[test]
fn training_and_evaluation_envs_have_separate_seeds() {
    let starts = |seed| {
        let pair = EnvPair::new(&Registry::builtin(), &EnvConfig::new("CartPole-v1"), 4, seed);
        let pair = pair.unwrap();
        let mut starts = pair.training.last_step().observations().clone();
        starts.append(pair.evaluation.last_step().observations()).unwrap();
        starts.as_slice::<f32>().unwrap().to_vec()
    };
    assert_eq!(starts(0), starts(0));
    let mut all = [starts(0), starts(1)].concat();
    all.sort_by(f32::total_cmp);
    all.dedup();
    assert_eq!(all.len(), 2 * 5 * 4);
}

#[test]
fn a_factory_learns_which_env_is_for_evaluation() {
    let factory = |config: &EnvConfig| {
        let length = 1 + u64::from(config.evaluation) + 2 * u64::from(config.render);
        Ok(Script { length, ..Script::counter() })
    };
    let mut pair = EnvPair::from_factory(factory, &EnvConfig::default(), 2, 0).unwrap();
    assert_eq!(pair.training.render(1).unwrap().unwrap().width, 1);
    assert_eq!(pair.evaluation.render(0).unwrap().unwrap().width, 4);
    assert!(pair.evaluation.render(1).unwrap_err().to_string().contains("cannot render env 1"));
}
