//! What both vector envs must do alike, on any number of threads.

use std::collections::HashSet;

use stoke_envs::{EnvConfig, Error, Registry, SyncVecEnv, ThreadedVecEnv, VecEnv};
use stoke_rng::Rng;
use stoke_spaces::{Batch, Discrete, Space};

use crate::support::{Script, reloaded};

fn both(envs: Vec<Script>) -> [Box<dyn VecEnv>; 2] {
    [
        Box::new(SyncVecEnv::new(envs.clone()).unwrap()),
        Box::new(ThreadedVecEnv::new(envs, 2).unwrap()),
    ]
}

fn actions(values: &[i64]) -> Batch {
    let mut batch = Batch::zeros(&Space::discrete(2).unwrap(), values.len());
    batch.set(values).unwrap();
    batch
}

/// Envs with 1, 0 and 2 tasks of two steps.
fn finite() -> Vec<Script> {
    [1, 0, 2].map(|tasks| Script { tasks, length: 2, ..Script::counter() }).into()
}

#[test]
fn threads_give_the_same_steps_and_saved_state_as_one() {
    let registry = Registry::builtin();
    for (id, workers) in registry.ids().zip([2, 3, 5, 9, 4]) {
        let mut config = EnvConfig::new(id).with_kwarg("max_episode_steps", 25);
        let mut one = registry.make_vec_with(&config, 5).unwrap();
        config.workers = Some(workers);
        let mut several = registry.make_vec_with(&config, 5).unwrap();
        one.reset(3).unwrap();
        several.reset(3).unwrap();
        let mut rng = Rng::new(0);
        for step in 0..80 {
            let mut batch = Batch::new(one.action_space());
            (0..5).for_each(|_| batch.push(&one.action_space().sample(&mut rng)).unwrap());
            let (expected, found) = (one.step(&batch).unwrap(), several.step(&batch).unwrap());
            assert_eq!(format!("{expected:?}"), format!("{found:?}"));
            if step == 40 {
                assert_eq!(one.save(), several.save());
                several = registry.make_vec_with(&config, 5).unwrap();
                assert!(several.restore(&reloaded(&one.save())).unwrap());
            }
        }
        assert!(one.render(4).unwrap() == several.render(4).unwrap());
    }
}

#[test]
fn only_several_workers_leave_the_callers_thread() {
    let mut registry = Registry::empty();
    let factory = || {
        let write = |_, _: Option<&_>, out: &mut stoke_envs::Observation| {
            let name = std::thread::current().name().map(|name| name.starts_with("stoke-env"));
            out.set(&[i64::from(name == Some(true))])
        };
        Ok(Script::new(Space::discrete(2)?, write))
    };
    registry.register("Where-v0", factory).unwrap();
    let mut config = EnvConfig::new("Where-v0");
    for (workers, expected) in [(None, 0), (Some(1), 0), (Some(2), 1)] {
        config.workers = workers;
        let mut envs = registry.make_vec_with(&config, 2).unwrap();
        assert_eq!(envs.reset(0).unwrap().observations().as_slice::<i64>().unwrap(), [expected; 2]);
    }
    for workers in [0, usize::MAX] {
        config.workers = Some(workers);
        assert!(matches!(registry.make_vec_with(&config, 2), Err(Error::InvalidConfig(_))));
    }
}

#[test]
fn steps_reuse_their_buffers() {
    for mut envs in both(vec![Script::counter(); 3]) {
        envs.reset(0).unwrap();
        let address =
            |_| envs.step(&actions(&[0; 3])).unwrap().observations().as_bytes().unwrap().as_ptr();
        assert_eq!((0..10).map(address).collect::<HashSet<_>>().len(), 1);
    }
}

#[test]
fn a_panic_is_an_error_that_names_the_first_env() {
    let fragile = Script::new(Space::discrete(1).unwrap(), |count, action, _| {
        assert!(action.is_none_or(|action| action.as_discrete().unwrap() == 0), "broke at {count}");
        Ok(())
    });
    for mut envs in both(vec![fragile; 4]) {
        for (pushes, env) in [([0, 1, 0, 1], 1), ([0, 0, 0, 1], 3)] {
            envs.reset(0).unwrap();
            let error = envs.step(&actions(&pushes)).unwrap_err();
            assert_eq!(error.to_string(), format!("env {env}: panicked: broke at 1"));
            assert!(matches!(envs.step(&actions(&[0; 4])), Err(Error::NeedsReset)));
        }
    }
}

#[test]
fn an_env_with_no_tasks_left_pauses_and_keeps_its_last_transition() {
    for mut envs in both(finite()) {
        let paused = |envs: &dyn VecEnv| [0, 1, 2].map(|env| envs.last_step().is_paused(env));
        for _ in 0..2 {
            envs.reset(0).unwrap();
            assert_eq!(paused(&envs), [false, true, false]);
            let error = envs.step(&actions(&[0, 0, 9])).unwrap_err().to_string();
            assert!(error.starts_with("env 2: invalid action"), "{error}");
            envs.step(&actions(&[0, 9, 0])).unwrap();

            let step = envs.step(&actions(&[0, 9, 0])).unwrap();
            assert_eq!(step.rewards(), [1.0, 0.0, 1.0]);
            assert_eq!(step.terminated(), [true, false, true]);
            assert!(step.episodes().iter().map(|e| (e.env, e.length)).eq([(0, 2), (2, 2)]));
            assert_eq!(step.final_observations().as_slice::<f32>().unwrap(), [2.0, 2.0]);
            assert_eq!((step.info(0).get("count"), step.action_mask(0)), (Some(2.0), None));
            assert_eq!(paused(&envs), [true, true, false]);

            let step = envs.step(&actions(&[9, 9, 0])).unwrap();
            assert_eq!(
                (step.rewards(), step.terminated()),
                (&[0.0, 0.0, 1.0][..], &[false; 3][..])
            );
            assert!(step.episodes().is_empty() && step.info(0).get("count").is_none());
            assert_eq!(envs.step(&actions(&[9, 9, 0])).unwrap().num_paused(), 3);
            assert_eq!(envs.step(&actions(&[9; 3])).unwrap().rewards(), [0.0; 3]);
        }
    }
}

#[test]
fn pauses_are_saved() {
    for (mut envs, mut copy) in both(finite()).into_iter().zip(both(finite()).into_iter().rev()) {
        envs.reset(0).unwrap();
        for _ in 0..3 {
            envs.step(&actions(&[0; 3])).unwrap();
        }
        assert!(copy.restore(&reloaded(&envs.save())).unwrap());
        assert_eq!(copy.last_step().num_paused(), 2);
        let [expected, found] =
            [&mut envs, &mut copy].map(|envs| envs.step(&actions(&[0; 3])).unwrap());
        assert_eq!(found.episodes(), expected.episodes());
        assert_eq!((found.observations(), found.num_paused()), (expected.observations(), 3));
    }
}

#[test]
fn an_env_that_never_starts_has_an_observation_in_its_space() {
    let space = Space::from(Discrete::with_start(3, 5).unwrap());
    let idle = Script { tasks: 0, ..Script::new(space.clone(), |_, _, _| Ok(())) };
    for mut envs in both(vec![idle; 2]) {
        space.check_batch(envs.reset(0).unwrap().observations()).unwrap();
    }
}
