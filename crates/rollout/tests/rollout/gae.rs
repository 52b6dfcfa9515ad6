//! Advantages, worked out from their definition.

use stoke_rollout::{ActionChoice, RolloutStorage};

use crate::{Biased, Corridor, collector};

fn storage(envs: &[Corridor], steps: usize) -> RolloutStorage {
    let mut collector = collector(envs);
    let mut storage = RolloutStorage::new(&collector);
    let mut keeping = storage.clone().with_values_from_acting();
    for _ in 0..steps {
        collector.step(&Biased, ActionChoice::Mode, &mut [&mut storage, &mut keeping]).unwrap();
    }
    let values = |it: &RolloutStorage| it.finish(&Biased, 0.5, 1.0).unwrap().values().to_vec();
    assert_eq!(values(&keeping), values(&storage));
    storage
}

fn advantages(envs: &[Corridor], lambda: f64) -> Vec<f32> {
    storage(envs, 3).finish(&Biased, 0.5, lambda).unwrap().advantages().to_vec()
}

#[test]
fn only_a_truncated_episode_bootstraps() {
    let ends = |terminates, truncates| Corridor { terminates, truncates, ..Corridor::new(2) };
    assert_eq!(advantages(&[ends(false, true)], 1.0), [4.0, 6.0, 1.0]);
    assert_eq!(advantages(&[ends(true, false)], 1.0), [1.5, 1.0, 1.0]);
    assert_eq!(advantages(&[ends(true, true)], 1.0), [1.5, 1.0, 1.0]);
    assert_eq!(advantages(&[ends(false, true)], 0.5), [2.5, 6.0, 1.0]);
    let both = advantages(&[ends(true, false), ends(false, true)], 1.0);
    assert_eq!(both, [1.5, 4.0, 1.0, 6.0, 1.0, 1.0]);
}

#[test]
fn the_end_of_a_rollout_bootstraps_from_the_next_observation() {
    let endless = Corridor { terminates: false, ..Corridor::new(3) };
    assert_eq!(advantages(&[endless], 1.0), [3.0, 4.0, 6.0]);
}

#[test]
fn a_minibatch_holds_the_rows_asked_for() {
    let storage = storage(&[Corridor { terminates: false, ..Corridor::new(3) }], 3);
    let rollout = storage.finish(&Biased, 0.5, 1.0).unwrap();
    let batch = rollout.minibatch(&[2, 0], true).unwrap();
    assert_eq!(batch.returns.try_into_vec_as::<f32>().unwrap(), [6.0, 3.0]);
    let advantages = batch.advantages.try_into_vec_as::<f32>().unwrap();
    assert!((advantages[0] - 0.5f32.sqrt()).abs() < 1e-6 && advantages[1] == -advantages[0]);
    assert!(rollout.minibatch(&[3], true).is_err());
    assert!(storage.finish(&Biased, 1.5, 1.0).is_err());
}
