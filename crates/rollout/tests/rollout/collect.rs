//! Collection and evaluation.

use burn::tensor::{Device, Tensor};
use stoke_envs::Pendulum;
use stoke_nn::distribution::{Categorical, Gaussian};
use stoke_rng::Rng;
use stoke_rollout::{
    ActionChoice, Interval, Policy, PolicyInput, PolicyOutput, Result, RolloutStorage, evaluate,
};

use crate::{Biased, Corridor, collector};

#[test]
fn actions_follow_the_policy_and_are_stored_with_their_log_probability() {
    let mut collector = collector([Corridor::new(5); 100]);
    let (mut storage, mut rng) = (RolloutStorage::new(&collector), Rng::new(0));
    for _ in 0..40 {
        collector.step(&Biased, ActionChoice::Sample(&mut rng), &mut [&mut storage]).unwrap();
    }
    assert_eq!((collector.steps(), storage.len()), (4000, 4000));
    let rollout = storage.finish(&Biased, 1.0, 1.0).unwrap();
    let batch = rollout.minibatch(&(0..4000).collect::<Vec<_>>(), false).unwrap();
    let actions = batch.actions.try_into_vec_as::<f32>().unwrap();
    // Four standard errors.
    assert!((actions.iter().sum::<f32>() / 4000.0 - 0.75).abs() < 0.028);
    for (action, log_prob) in actions.iter().zip(batch.log_probs.try_into_vec_as::<f32>().unwrap())
    {
        assert!((log_prob.exp() - (0.25 + 0.5 * action)).abs() < 1e-6);
    }
}

/// Pushes far harder than a pendulum allows.
struct Shove;

impl Policy for Shove {
    fn forward(&self, input: &PolicyInput) -> Result<PolicyOutput> {
        let zeros = Tensor::zeros([input.observations().dims()[0], 1], &Device::flex());
        Ok(PolicyOutput::new(Gaussian::new(zeros.clone() + 50.0, zeros.clone())?).with_value(zeros))
    }
}

#[test]
fn the_env_gets_a_clipped_action_and_the_storage_the_drawn_one() {
    let mut collector = collector([Pendulum::new()]);
    let mut storage = RolloutStorage::new(&collector);
    collector.step(&Shove, ActionChoice::Mode, &mut [&mut storage]).unwrap();
    let rollout = storage.finish(&Shove, 1.0, 1.0).unwrap();
    assert_eq!(rollout.minibatch(&[0], false).unwrap().actions.into_scalar::<f32>(), 50.0);
}

#[test]
fn evaluation_does_not_favour_short_episodes() {
    let episodes = evaluate(&Biased, collector([Corridor::new(1), Corridor::new(10)]), 4).unwrap();
    assert_eq!(episodes.iter().map(|episode| episode.length).collect::<Vec<_>>(), [1, 1, 10, 10]);
}

#[test]
fn given_actions_get_the_log_probability_of_the_wrapped_distribution() {
    let mut collector = collector([Corridor::new(5); 2]);
    let [mut first, mut second] = [(); 2].map(|()| RolloutStorage::new(&collector));
    let uniform = |_| Ok(Categorical::new(Tensor::zeros([2, 2], &Device::flex()))?.into());
    collector
        .step_through(
            &Biased,
            uniform,
            ActionChoice::Given(&[1.0, 0.0]),
            &mut [&mut first, &mut second],
        )
        .unwrap();
    for storage in [first, second] {
        let batch = storage.finish(&Biased, 1.0, 1.0).unwrap().minibatch(&[0, 1], false).unwrap();
        assert_eq!(batch.actions.try_into_vec_as::<f32>().unwrap(), [1.0, 0.0]);
        assert_eq!(batch.log_probs.try_into_vec_as::<f32>().unwrap(), [0.5f32.ln(); 2]);
    }
    for bad in [&[1.0][..], &[0.5, 0.0], &[f32::NAN, 0.0], &[2.0, 0.0]] {
        assert!(collector.step(&Biased, ActionChoice::Given(bad), &mut []).is_err(), "{bad:?}");
    }
}

#[test]
fn preprocessors_run_in_order_for_acting_and_for_training() {
    let mut collector =
        collector([Corridor::new(5)]).with_preprocessor(|x| x + 1.0).with_preprocessor(|x| x * 3.0);
    let mut storage = RolloutStorage::new(&collector);
    collector.step(&Biased, ActionChoice::Mode, &mut [&mut storage]).unwrap();
    let rollout = storage.finish(&Biased, 1.0, 1.0).unwrap();
    assert_eq!(rollout.values(), [3.0]);
    assert_eq!(
        rollout.minibatch(&[0], false).unwrap().input.observations().into_scalar::<f32>(),
        3.0
    );
}

#[test]
fn intervals_are_independent_of_each_other() {
    let (train, target) = (Interval::new(4).unwrap(), Interval::new(10).unwrap());
    let due = |every: Interval, steps: std::ops::RangeInclusive<u64>| -> Vec<u64> {
        steps.filter(|&step| every.times_due(step - 1..step) == 1).collect()
    };
    assert_eq!(due(train, 1..=13), [4, 8, 12]);
    // As if the run resumed at step 13.
    assert_eq!([due(target, 1..=13), due(target, 14..=30)].concat(), [10, 20, 30]);
    assert_eq!((train.times_due(3..16), Interval::new(0)), (4, None));
}
