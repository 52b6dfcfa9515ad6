//! Collection and evaluation.

use burn::tensor::{Device, Tensor};
use stoke_envs::Pendulum;
use stoke_nn::distribution::Gaussian;
use stoke_rng::Rng;
use stoke_rollout::{
    ActionChoice, Policy, PolicyInput, PolicyOutput, Result, RolloutStorage, evaluate,
};

use crate::{Biased, Corridor, collector};

#[test]
fn actions_follow_the_policy_and_are_stored_with_their_log_probability() {
    let mut collector = collector([Corridor::new(5); 100]);
    let (mut storage, mut rng) = (RolloutStorage::new(collector.envs()), Rng::new(0));
    for _ in 0..40 {
        collector.step(&Biased, ActionChoice::Sample(&mut rng), &mut [&mut storage]).unwrap();
    }
    assert_eq!((collector.steps(), storage.len()), (4000, 4000));
    let rollout = storage.finish(&Biased, &Device::flex(), 1.0, 1.0).unwrap();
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
        Ok(PolicyOutput::new(Gaussian::new(zeros.clone() + 50.0, zeros.clone())?, zeros))
    }
}

#[test]
fn the_env_gets_a_clipped_action_and_the_storage_the_drawn_one() {
    let mut collector = collector([Pendulum::new()]);
    let mut storage = RolloutStorage::new(collector.envs());
    collector.step(&Shove, ActionChoice::Mode, &mut [&mut storage]).unwrap();
    let rollout = storage.finish(&Shove, &Device::flex(), 1.0, 1.0).unwrap();
    assert_eq!(rollout.minibatch(&[0], false).unwrap().actions.into_scalar::<f32>(), 50.0);
}

#[test]
fn evaluation_does_not_favour_short_episodes() {
    let episodes = evaluate(&Biased, collector([Corridor::new(1), Corridor::new(10)]), 4).unwrap();
    assert_eq!(episodes.iter().map(|episode| episode.length).collect::<Vec<_>>(), [1, 1, 10, 10]);
}
