use burn::tensor::Tensor;
use stoke_ckpt::digest;
use stoke_rollout::ReplayBatch;

use super::*;
use crate::fixture::{Fixture, device, one_env};

/// An agent in the fixture's state, and the fixture's batch.
fn agent(sb3: &Fixture, double: bool) -> (Dqn, ReplayBatch) {
    let mut config = DqnConfig { lr: 1e-2, max_grad_norm: 0.1, double, ..DqnConfig::default() };
    config.policy.hidden = Some(vec![8, 8]);
    let mut agent = Dqn::new(config, one_env("CartPole-v1"), &device(), Rng::new(0)).unwrap();
    agent.step().unwrap();
    let mut batch = agent.experience.sample().unwrap();
    sb3.fill(&mut batch);
    sb3.warm_up("policy", &mut agent.learner.policy.0, &mut agent.learner.optimizer);
    sb3.load("target", &mut agent.learner.target);
    (agent, batch)
}

/// The loss and its gradients, which are compiled.
fn update(agent: &mut Dqn, batch: ReplayBatch) -> (Tensor<1>, stoke_backend::Grads) {
    let (modules, inputs) = (
        (&mut agent.learner.policy.0, &agent.learner.target),
        (batch, None, 2, agent.config.double),
    );
    let ((loss, ..), grads) = agent.learner.loss.try_loss(modules, inputs).unwrap();
    assert_eq!(*agent.compile_status(), Status::Compiled);
    (loss, grads)
}

#[test]
fn an_update_equals_sb3s() {
    let sb3 = Fixture::new("dqn");
    let (mut agent, batch) = agent(&sb3, false);
    let (loss, grads) = update(&mut agent, batch);
    sb3.check_number("loss", loss.into_scalar());
    sb3.check_grads("policy", &grads);
    assert!(grads.norm() > agent.config.max_grad_norm);
    agent.learner.optimizer.step(&mut agent.learner.policy.0, grads).unwrap();
    sb3.check_weights("policy", &agent.learner.policy.0);
}

#[test]
fn a_double_target_values_the_online_networks_choice() {
    let (mut agent, batch) = agent(&Fixture::new("dqn"), true);
    let floats = |tensor: &Tensor<2>| tensor.try_to_vec_as::<f32>().unwrap();
    let values = |network: &QNetwork, x: &Tensor<2>| floats(&network.values(x.clone()).unwrap());
    let now = values(&agent.learner.policy.0, &batch.observations);
    let [online, target] = [&agent.learner.policy.0, &agent.learner.target]
        .map(|network| values(network, &batch.next_observations));
    let [actions, rewards, discounts] =
        [&batch.actions, &batch.rewards, &batch.discounts].map(floats);

    let best =
        |values: &[f32], row: usize| 2 * row + usize::from(values[2 * row + 1] > values[2 * row]);
    assert!((0..16).any(|row| best(&online, row) != best(&target, row) && discounts[row] > 0.0));
    let term = |row: usize| {
        let goal = rewards[row] + discounts[row] * target[best(&online, row)];
        let error = (now[2 * row + actions[row] as usize] - goal).abs();
        if error < 1.0 { error * error / 2.0 } else { error - 0.5 }
    };
    let found: f32 = update(&mut agent, batch).0.into_scalar();
    assert!((found - (0..16).map(term).sum::<f32>() / 16.0).abs() < 1e-6);
}

#[test]
fn a_target_values_only_allowed_actions_and_losses_take_their_weights() {
    for double in [false, true] {
        let (mut agent, mut batch) = agent(&Fixture::new("dqn"), double);
        let floats = |tensor: &Tensor<2>| tensor.try_to_vec_as::<f32>().unwrap();
        let now = floats(&agent.learner.policy.0.values(batch.observations.clone()).unwrap());
        let next = floats(&agent.learner.target.values(batch.next_observations.clone()).unwrap());
        let [actions, rewards, discounts] =
            [&batch.actions, &batch.rewards, &batch.discounts].map(floats);
        let error = |row: usize| {
            now[2 * row + actions[row] as usize]
                - rewards[row]
                - discounts[row] * next[2 * row + row % 2]
        };
        let term = |row: usize| {
            row as f32
                * if error(row).abs() < 1.0 {
                    error(row).powi(2) / 2.0
                } else {
                    error(row).abs() - 0.5
                }
        };

        let device = batch.rewards.device();
        batch.next_action_masks =
            Some(Tensor::<2>::eye(2, &device).repeat_dim(0, 8).greater_elem(0.5));
        let weights = Tensor::arange(0..16, &device).float().reshape([16, 1]);
        let modules = (&mut agent.learner.policy.0, &agent.learner.target);
        let ((loss, _, errors), _) =
            agent.learner.loss.try_loss(modules, (batch, Some(weights), 2, double)).unwrap();
        assert_eq!(*agent.compile_status(), Status::Compiled);
        assert!((loss.into_scalar::<f32>() - (0..16).map(term).sum::<f32>() / 16.0).abs() < 1e-5);
        assert!(
            floats(&errors)
                .into_iter()
                .enumerate()
                .all(|(row, found)| (found - error(row)).abs() < 1e-5)
        );
    }
}

#[test]
fn the_target_keeps_a_beat_of_its_own() {
    let config = DqnConfig {
        learning_starts: 0,
        train_every: 4,
        target_update_every: 10,
        ..DqnConfig::default()
    };
    let mut agent = Dqn::new(config, one_env("CartPole-v1"), &device(), Rng::new(0)).unwrap();
    let mut moves = Vec::new();
    while agent.steps() < 40 {
        let before = digest(&agent.learner.target).unwrap();
        agent.step().unwrap();
        moves.extend((digest(&agent.learner.target).unwrap() != before).then(|| agent.steps()));
    }
    // The rounds of four steps in which 10, 20, 30 and 40 fall.
    assert_eq!(moves, [12, 20, 32, 40]);
}
