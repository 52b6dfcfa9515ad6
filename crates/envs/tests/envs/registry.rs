use stoke_envs::{CartPole, EnvError, Pendulum, Registry, TimeLimit};

#[test]
fn an_unknown_id_lists_the_known_and_names_the_nearest() {
    let message = |id| Registry::builtin().make(id).unwrap_err().to_string();
    for typo in ["cartpole", "CartPole-v0", "CARTPOLE-V1", "CartPol-v1", "CartPole-v1 "] {
        assert!(message(typo).contains(r#"did you mean "CartPole-v1"?"#), "{}", message(typo));
    }
    assert_eq!(message("Ant"), r#"unknown env "Ant"; the known envs are CartPole-v1, Pendulum-v1"#);
    assert!(Registry::empty().make("").unwrap_err().to_string().contains("no envs are registered"));
}

#[test]
fn users_add_envs_but_cannot_replace_them() {
    let mut registry = Registry::builtin();
    registry.register("Endless-v0", || Ok(Pendulum::new())).unwrap();
    let again = registry.register("Endless-v0", || Ok(CartPole::new()));
    assert!(matches!(again, Err(EnvError::DuplicateId(_))));
    assert!(registry.ids().eq(["CartPole-v1", "Endless-v0", "Pendulum-v1"]));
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
        assert!(matches!(result, Err(EnvError::InvalidConfig(_))));
    }
}
