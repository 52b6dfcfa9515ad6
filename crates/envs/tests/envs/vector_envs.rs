//! Envs that are vectors already.

use stoke_envs::{EnvConfig, Registry};
use stoke_rng::derive_seed;

use crate::gym_support::{assert_mentions, choose, make_vec, stateful};

const STEPS: usize = 60;

/// The first transitions of each of three envs, whose actions follow from its own count of steps.
fn transitions(config: &EnvConfig) -> [Vec<String>; 3] {
    let (mut envs, mut found) = (make_vec(config, 3), [const { Vec::new() }; 3]);
    let mut last = envs.reset(4).unwrap().clone();
    while found.iter().any(|own| own.len() < STEPS) {
        let actions = [0, 1, 2].map(|env| ((found[env].len() / (env + 1)) % 2) as i64);
        let step = envs.step(&choose(&*envs, &actions)).unwrap().clone();
        for env in (0..3).filter(|&env| !last.is_paused(env)) {
            let next = match step.episodes().iter().position(|episode| episode.env == env) {
                Some(at) => (step.final_observations().to_sample(at), Some(step.episodes()[at])),
                None => (step.observations().to_sample(env), None),
            };
            let seen = (last.observations().to_sample(env), last.action_mask(env));
            let outcome = (step.rewards()[env], step.terminated()[env], step.truncated()[env]);
            let info = ["time", "fell"].map(|name| step.info(env).get(name));
            found[env].push(format!("{seen:?} {outcome:?} {info:?} {next:?}"));
        }
        last = step;
    }
    found.map(|own| own[..STEPS].to_vec())
}

fn assert_has_both_ends(transitions: &[Vec<String>; 3]) {
    let all = transitions.concat().concat();
    assert!(all.contains("true, false)") && all.contains("false, true)"));
}

#[test]
#[ignore = "needs Python"]
fn each_mode_gives_the_transitions_of_the_envs_one_by_one() {
    let expected = transitions(&stateful("gym", "Walk"));
    assert_has_both_ends(&expected);
    for (mode, workers) in [("NextStep", 1), ("NextStep", 2), ("SameStep", 1), ("Disabled", 1)] {
        let mut config = stateful("vector", "walks").with_kwarg("mode", mode);
        config.workers = Some(workers);
        assert_eq!(transitions(&config), expected, "{mode}");
    }
}

#[test]
#[ignore = "needs Python"]
fn envpool_gives_the_transitions_that_it_does_when_it_resets_by_itself() {
    let own = stateful("vector", "pool").with_kwarg("seed", derive_seed(4, 0) % (1 << 30));
    let config = EnvConfig::new("envpool:CartPole-v1").with_kwarg("max_episode_steps", 12);
    let found = transitions(&config);
    assert!(found.concat().concat().contains("false, true)"));
    assert_eq!(found, transitions(&own));
}

#[test]
#[ignore = "needs Python"]
fn the_vector_env_of_atari_ends_its_games_alike_in_both_modes() {
    let config = |mode: &str| {
        (EnvConfig::new("vector:ALE/Pong-v5").with_kwarg("autoreset_mode", mode))
            .with_kwarg("max_num_frames_per_episode", 120)
            .with_kwarg("img_height", 16)
            .with_kwarg("img_width", 16)
    };
    let expected = transitions(&config("NextStep"));
    assert!(expected.concat().concat().contains("false, true)"));
    assert!(transitions(&config("SameStep")) == expected);
}

#[test]
#[ignore = "needs Python"]
fn what_is_no_usable_vector_env_is_refused() {
    let error = |config: EnvConfig| Registry::builtin().make_vec_with(&config, 2).unwrap_err();
    assert_mentions(&error(stateful("vector", "silent")), &["autoreset_mode"]);
    assert_mentions(&error(EnvConfig::new("envpool:Pnog-v5")), &["no such task"]);
    let asynchronous = EnvConfig::new("envpool:CartPole-v1").with_kwarg("batch_size", 1);
    assert_mentions(&error(asynchronous), &["batch_size"]);
    let single = Registry::builtin().make("vector:CartPole-v1").unwrap_err();
    assert_mentions(&single, &["several envs"]);
}
