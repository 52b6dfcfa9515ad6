use burn::tensor::{Tensor, TensorData};
use stoke_rollout::PolicyInput;

use super::*;
use crate::fixture::{Fixture, device, one_env};

#[test]
fn an_update_equals_sb3s() {
    let cases = [("ppo_discrete", "CartPole-v1"), ("ppo_continuous", "Pendulum-v1")];
    for ((case, env), compile) in cases.into_iter().flat_map(|case| [(case, true), (case, false)]) {
        let base = PpoConfig { rollout_steps: 1, compile, ..PpoConfig::default() };
        let mut config = PpoConfig { lr: 1e-2, ent_coef: 0.05, clip_range_vf: Some(0.3), ..base };
        config.policy.hidden = Some(vec![8, 8]);
        let mut agent = Ppo::new(config, one_env(env), &device(), Rng::new(0)).unwrap();
        agent.collect().unwrap();
        let rollout = agent.storage.finish(&agent.learner.policy.valid(), 1.0, 1.0).unwrap();

        let (sb3, mut batch) = (Fixture::new(case), rollout.minibatch(&[0], false).unwrap());
        let mut advantages = sb3.tensor::<1>("batch.advantages").try_into_vec_as().unwrap();
        stoke_metrics::normalize_advantages(&mut advantages);
        batch.advantages = Tensor::from_data(TensorData::new(advantages, [16]), &device());
        batch.input = PolicyInput::new(sb3.tensor("batch.observations"));
        batch.actions = sb3.tensor("batch.actions");
        batch.log_probs = sb3.tensor("batch.old_log_prob");
        batch.values = sb3.tensor::<1>("batch.old_values").unsqueeze_dim(1);
        batch.returns = sb3.tensor::<1>("batch.returns").unsqueeze_dim(1);
        sb3.warm_up("policy", &mut agent.learner.policy, &mut agent.learner.optimizer);

        let objective = Objective {
            clip_range: Tensor::full([1], 0.2, &device()),
            clip_range_vf: Some(0.3),
            vf_coef: 0.5,
            ent_coef: 0.05,
        };
        let ((total, report), grads) =
            agent.learner.loss.try_loss(&mut agent.learner.policy, (batch, objective)).unwrap();
        assert_eq!(
            *agent.compile_status() == Status::Compiled,
            compile,
            "{}",
            agent.compile_status()
        );
        let [policy, value, entropy, approx_kl, clip_fraction] =
            [0, 1, 2, 3, 4].map(|at| report.clone().narrow(0, at, 1).into_scalar::<f64>());
        sb3.check_number("loss", total.into_scalar());
        sb3.check_number("policy_gradient_loss", policy);
        sb3.check_number("value_loss", value);
        sb3.check_number("entropy_loss", -entropy);
        sb3.check_number("approx_kl", approx_kl);
        sb3.check_number("clip_fraction", clip_fraction);

        sb3.check_grads("policy", &grads);
        assert!(grads.norm() > agent.config.max_grad_norm && clip_fraction > 0.0);
        agent.learner.optimizer.step(&mut agent.learner.policy, grads).unwrap();
        sb3.check_weights("policy", &agent.learner.policy);
    }
}
