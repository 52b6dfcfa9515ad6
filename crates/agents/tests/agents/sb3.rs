//! One update of each algorithm against Stable-Baselines3's, and DQN's options against their formulas.

use burn::tensor::{Tensor, TensorData};
use stoke_agents::{Dqn, DqnConfig, Ppo, PpoConfig, QFunction, QNetwork, Sac, SacConfig};
use stoke_ckpt::digest;
use stoke_compile::Status;
use stoke_rng::Rng;
use stoke_rollout::{ActionChoice, Collector, Minibatch, PolicyInput, RolloutStorage};

use crate::fixture::{Fixture, Seen, device, one_env};

#[track_caller]
fn assert_compiled(status: &Status, compile: bool) {
    assert_eq!(*status == Status::Compiled, compile, "{status}");
}

fn minibatch(sb3: &Fixture, agent: &Ppo, env: &str) -> Minibatch {
    let mut collector = Collector::new(one_env(env), &device(), 0).unwrap();
    let (mut storage, policy) = (RolloutStorage::new(&collector), &*agent.algorithm().policy);
    collector.step(policy, ActionChoice::Mode, &mut [&mut storage]).unwrap();
    let mut batch = storage.finish(policy, 1.0, 1.0).unwrap().minibatch(&[0], false).unwrap();
    let mut advantages = sb3.tensor::<1>("batch.advantages").try_into_vec_as().unwrap();
    stoke_metrics::normalize_advantages(&mut advantages);
    batch.advantages = Tensor::from_data(TensorData::new(advantages, [16]), &device());
    batch.input = PolicyInput::new(sb3.tensor("batch.observations"));
    batch.actions = sb3.tensor("batch.actions");
    batch.log_probs = sb3.tensor("batch.old_log_prob");
    batch.values = sb3.tensor::<1>("batch.old_values").unsqueeze_dim(1);
    batch.returns = sb3.tensor::<1>("batch.returns").unsqueeze_dim(1);
    batch
}

#[test]
fn an_update_of_ppo() {
    let cases = [("ppo_discrete", "CartPole-v1"), ("ppo_continuous", "Pendulum-v1")];
    for ((case, env), compile) in cases.into_iter().flat_map(|case| [(case, true), (case, false)]) {
        let mut config = PpoConfig::default();
        (config.lr, config.ent_coef, config.clip_range_vf) = (1e-2, 0.05, Some(0.3));
        (config.compile, config.policy.hidden) = (compile, Some(vec![8, 8]));
        let mut agent = Ppo::new(config, one_env(env), &device(), Rng::new(0)).unwrap();
        let sb3 = Fixture::new(case);
        let grads = sb3.warm_up("policy", &mut agent.algorithm_mut().policy);

        let stats = agent.update_on(minibatch(&sb3, &agent, env), &[]).unwrap();
        assert_compiled(agent.compile_status(), compile);
        let [policy, value, entropy, approx_kl, clip_fraction] =
            ["policy_loss", "value_loss", "entropy", "approx_kl", "clipfrac"]
                .map(|name| stats.get(&format!("losses/{name}")).unwrap());
        sb3.check_number("policy_gradient_loss", policy);
        sb3.check_number("value_loss", value);
        sb3.check_number("entropy_loss", -entropy);
        sb3.check_number("approx_kl", approx_kl);
        sb3.check_number("clip_fraction", clip_fraction);
        sb3.check_grads("policy", &grads);
        assert!(grads.lock().unwrap().norm() > agent.config().max_grad_norm && clip_fraction > 0.0);
        sb3.check_weights("policy", agent.policy());
    }
}

#[test]
fn an_update_of_sac() {
    for compile in [true, false] {
        let mut config = SacConfig::default();
        (config.lr, config.tau, config.compile, config.policy.hidden) =
            (1e-2, 0.1, compile, Some(vec![8, 8]));
        let mut agent = Sac::new(config, one_env("Pendulum-v1"), &device(), Rng::new(0)).unwrap();
        let (sb3, sac) = (Fixture::new("sac"), agent.algorithm_mut());
        let (of_actor, of_alpha) = (sb3.member("actor", 0), sb3.member("actor", 1));
        let actor_grads = of_actor.warm_up("actor", &mut sac.actor);
        let alpha_grads = of_alpha.warm_up("actor", &mut sac.log_alpha);
        let critic_grads = sb3.warm_up("critics", &mut sac.critics);
        sb3.load("target.before", &mut sac.target);

        let stats = agent
            .update_on(sb3.batch(), &["next_noise", "noise"].map(|key| sb3.tensor(key)))
            .unwrap();
        assert_compiled(agent.compile_status(), compile);
        for (theirs, ours) in
            [("critic_loss", "qf_loss"), ("actor_loss", "actor_loss"), ("ent_coef", "alpha")]
        {
            sb3.check_number(theirs, stats.get(&format!("losses/{ours}")).unwrap());
        }
        of_actor.check_grads("actor", &actor_grads);
        of_alpha.check_grads("actor", &alpha_grads);
        sb3.check_grads("critics", &critic_grads);
        let sac = agent.algorithm();
        of_actor.check_weights("actor", sac.actor.module());
        of_alpha.check_weights("actor", sac.log_alpha.module());
        sb3.check_weights("critics", sac.critics.module());
        sb3.check_weights("target", &sac.target);
    }
}

/// An agent in the fixture's state.
fn dqn(sb3: &Fixture, double: bool) -> (Dqn, Seen) {
    let mut config = DqnConfig::default();
    (config.lr, config.max_grad_norm, config.double, config.policy.hidden) =
        (1e-2, 0.1, double, Some(vec![8, 8]));
    let mut agent = Dqn::new(config, one_env("CartPole-v1"), &device(), Rng::new(0)).unwrap();
    let grads = sb3.warm_up("policy", &mut agent.algorithm_mut().online);
    sb3.load("target", &mut agent.algorithm_mut().target);
    (agent, grads)
}

#[test]
fn an_update_of_dqn() {
    let sb3 = Fixture::new("dqn");
    let (mut agent, grads) = dqn(&sb3, false);
    let stats = agent.update_on(sb3.batch(), &[]).unwrap();
    assert_compiled(agent.compile_status(), true);
    sb3.check_number("loss", stats.get("losses/td_loss").unwrap());
    sb3.check_grads("policy", &grads);
    assert!(grads.lock().unwrap().norm() > agent.config().max_grad_norm);
    sb3.check_weights("policy", agent.policy());
}

#[test]
fn dqns_target_values_the_best_allowed_action_of_the_network_that_chooses() {
    for (double, is_masked) in [(true, false), (true, true), (false, true)] {
        let sb3 = Fixture::new("dqn");
        let ((mut agent, _), mut batch) = (dqn(&sb3, double), sb3.batch());
        let floats = |tensor: &Tensor<2>| tensor.try_to_vec_as::<f32>().unwrap();
        let values =
            |network: &QNetwork, x: &Tensor<2>| floats(&network.values(x.clone()).unwrap());
        let (online, target) = (&agent.algorithm().online.0, &agent.algorithm().target.0);
        let now = values(online, &batch.observations);
        let [online, target] =
            [online, target].map(|network| values(network, &batch.next_observations));
        let [actions, rewards, discounts] =
            [&batch.actions, &batch.rewards, &batch.discounts].map(floats);

        let best = |values: &[f32], row: usize| usize::from(values[2 * row + 1] > values[2 * row]);
        assert!(
            (0..16).any(|row| best(&online, row) != best(&target, row) && discounts[row] > 0.0)
        );
        let term = |row: usize| {
            let next = if is_masked { row % 2 } else { best(&online, row) };
            let goal = rewards[row] + discounts[row] * target[2 * row + next];
            let error = (now[2 * row + actions[row] as usize] - goal).abs();
            if error < 1.0 { error * error / 2.0 } else { error - 0.5 }
        };
        let every_other = Tensor::<2>::eye(2, &device()).repeat_dim(0, 8).greater_elem(0.5);
        batch.next_action_masks = is_masked.then_some(every_other);
        let found = agent.update_on(batch, &[]).unwrap().get("losses/td_loss").unwrap();
        assert_compiled(agent.compile_status(), true);
        assert!((found as f32 - (0..16).map(term).sum::<f32>() / 16.0).abs() < 1e-6);
    }
}

#[test]
fn dqns_target_keeps_a_beat_of_its_own() {
    let mut config = DqnConfig::default();
    (config.learning_starts, config.train_every, config.target_update_every) = (0, 4, 10);
    let mut agent = Dqn::new(config, one_env("CartPole-v1"), &device(), Rng::new(0)).unwrap();
    let mut moves = Vec::new();
    while agent.steps() < 40 {
        let before = digest(&agent.algorithm().target).unwrap();
        agent.step().unwrap();
        moves.extend((digest(&agent.algorithm().target).unwrap() != before).then(|| agent.steps()));
    }
    // The rounds of four steps in which 10, 20, 30 and 40 fall.
    assert_eq!(moves, [12, 20, 32, 40]);
}
