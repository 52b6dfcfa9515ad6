//! One update of TD3, TQC and CrossQ against SB3's and sb3-contrib's, and of the others against their papers' formulas.

use std::path::PathBuf;

use burn::module::Module;
use burn::tensor::{Tensor, TensorData};
use stoke_agents::{
    Bc, BcConfig, CrossQ, CrossQConfig, Pqn, PqnConfig, Stats, Td3, Td3Bc, Td3BcConfig, Td3Config,
    Tqc, TqcConfig,
};
use stoke_ckpt::Weights;
use stoke_compile::Status;
use stoke_envs::{Env, Observation, Registry, Step, SyncVecEnv, TimeLimit};
use stoke_learner::check_agent;
use stoke_optim::Trained;
use stoke_rng::Rng;
use stoke_rollout::{
    ActionChoice, ActionDistribution, Collector, Policy, PolicyInput, RolloutStorage,
};
use stoke_spaces::{Sample, Space};
use tempfile::TempDir;

use crate::fixture::{Fixture, Seen, device, one_env};

/// The gradients and the new weights of a part.
#[track_caller]
fn check_step<M: Module + 'static>(
    torch: &Fixture,
    part: &str,
    grads: &Seen,
    trained: &Trained<M>,
) {
    torch.check_grads(part, grads);
    torch.check_weights(part, trained.module());
}

#[track_caller]
fn check_losses(torch: &Fixture, stats: &Stats) {
    torch.check_number("critic_loss", stats.get("losses/qf_loss").unwrap());
    torch.check_number("actor_loss", stats.get("losses/actor_loss").unwrap());
}

/// A data set of the fixture's batch.
fn dataset(torch: &Fixture, folder: &TempDir) -> Option<PathBuf> {
    let (mut file, path) = (Weights::default(), folder.path().join("data.safetensors"));
    for key in ["observations", "actions", "rewards", "next_observations"] {
        file.insert(key, torch.tensor::<2>(&format!("batch.{key}")).into_data()).unwrap();
    }
    file.insert("terminals", TensorData::new(vec![false; 16], [16])).unwrap();
    file.save(&path).unwrap();
    Some(path)
}

/// TD3 and TD3+BC have the same fields.
macro_rules! check_twins {
    ($torch:ident, $agent:ident) => {
        let own = $agent.algorithm_mut();
        let actor_grads = $torch.warm_up("actor", &mut own.actor);
        let critic_grads = $torch.warm_up("critics", &mut own.critics);
        $torch.load("actor_target.before", &mut own.actor_target);
        $torch.load("critic_targets.before", &mut own.critic_targets);

        check_losses(
            &$torch,
            &$agent.update_on($torch.batch(), &[$torch.tensor("noise")]).unwrap(),
        );
        assert_eq!(*$agent.compile_status(), Status::Compiled);
        let own = $agent.algorithm();
        check_step(&$torch, "actor", &actor_grads, &own.actor);
        check_step(&$torch, "critics", &critic_grads, &own.critics);
        $torch.check_weights("actor_target", &own.actor_target);
        $torch.check_weights("critic_targets", &own.critic_targets);
    };
}

/// So do TQC and CrossQ, but for the target.
macro_rules! check_soft {
    ($torch:ident, $agent:ident) => {
        let own = $agent.algorithm_mut();
        let actor_grads = $torch.warm_up("actor", &mut own.actor);
        let critic_grads = $torch.warm_up("critics", &mut own.critics);
        let alpha_grads = $torch.warm_up("alpha", &mut own.log_alpha);

        let noise = ["next_noise", "noise"].map(|key| $torch.tensor(key));
        check_losses(&$torch, &$agent.update_on($torch.batch(), &noise).unwrap());
        let own = $agent.algorithm();
        check_step(&$torch, "actor", &actor_grads, &own.actor);
        check_step(&$torch, "critics", &critic_grads, &own.critics);
        check_step(&$torch, "alpha", &alpha_grads, &own.log_alpha);
        let status = $agent.compile_status();
        assert_eq!(*status == Status::Compiled, $agent.config().compile, "{status}");
    };
}

#[test]
fn an_update_of_td3() {
    let (torch, mut config) = (Fixture::new("td3"), Td3Config::default());
    (config.lr, config.tau, config.policy_delay, config.policy_noise) = (1e-2, 0.1, 1, 0.6);
    config.policy.hidden = Some(vec![8, 8]);
    let mut agent = Td3::new(config, one_env("Pendulum-v1"), &device(), Rng::new(0)).unwrap();
    check_twins!(torch, agent);
}

#[test]
fn an_update_of_td3_bc() {
    let (torch, folder, mut config) =
        (Fixture::new("td3_bc"), TempDir::new().unwrap(), Td3BcConfig::default());
    (config.lr, config.tau, config.policy_delay, config.policy_noise) = (1e-2, 0.1, 1, 0.6);
    (config.dataset, config.policy.hidden) = (dataset(&torch, &folder), Some(vec![8, 8]));
    let mut agent = Td3Bc::new(config, one_env("Pendulum-v1"), &device(), Rng::new(0)).unwrap();
    check_twins!(torch, agent);
}

#[test]
fn an_update_of_tqc() {
    for compile in [true, false] {
        let (torch, mut config) = (Fixture::new("tqc"), TqcConfig::default());
        (config.lr, config.tau, config.n_critics, config.n_quantiles) = (1e-2, 0.1, 3, 5);
        (config.compile, config.policy.hidden) = (compile, Some(vec![8, 8]));
        let mut agent = Tqc::new(config, one_env("Pendulum-v1"), &device(), Rng::new(0)).unwrap();
        torch.load("target.before", &mut agent.algorithm_mut().target);
        check_soft!(torch, agent);
        torch.check_weights("target", &agent.algorithm().target);
    }
}

#[test]
fn an_update_of_crossq() {
    for compile in [true, false] {
        let (torch, mut config) = (Fixture::new("crossq"), CrossQConfig::default());
        (config.lr, config.policy_delay, config.compile) = (1e-2, 1, compile);
        (config.policy.hidden, config.policy.critic_hidden) = (vec![8, 8], vec![8, 8]);
        let mut agent =
            CrossQ::new(config, one_env("Pendulum-v1"), &device(), Rng::new(0)).unwrap();
        check_soft!(torch, agent);
    }
}

#[test]
fn an_update_of_bc() {
    for (case, env) in [("bc_discrete", "CartPole-v1"), ("bc_continuous", "Pendulum-v1")] {
        let (torch, folder, mut config) =
            (Fixture::new(case), TempDir::new().unwrap(), BcConfig::default());
        (config.lr, config.dataset, config.policy.hidden) =
            (1e-2, dataset(&torch, &folder), vec![8]);
        let mut agent = Bc::new(config, one_env(env), &device(), Rng::new(0)).unwrap();
        let grads = torch.warm_up("policy", &mut agent.algorithm_mut().policy);
        let stats = agent.update_on(torch.batch(), &[]).unwrap();
        assert_eq!(*agent.compile_status(), Status::Compiled);
        torch.check_number("loss", stats.get("losses/actor_loss").unwrap());
        check_step(&torch, "policy", &grads, &agent.algorithm().policy);
    }
}

fn small_pqn() -> PqnConfig {
    let mut config = PqnConfig::default();
    (config.num_envs, config.lr, config.policy.hidden) = (1, 1e-2, Some(vec![8]));
    config
}

#[test]
fn an_update_of_pqn() {
    let torch = Fixture::new("pqn");
    let mut agent = Pqn::new(small_pqn(), one_env("CartPole-v1"), &device(), Rng::new(0)).unwrap();
    let grads = torch.warm_up("policy", &mut agent.algorithm_mut().policy);

    let mut collector = Collector::new(one_env("CartPole-v1"), &device(), 0).unwrap();
    let (mut storage, policy) = (RolloutStorage::new(&collector), &*agent.algorithm().policy);
    collector.step(policy, ActionChoice::Mode, &mut [&mut storage]).unwrap();
    let mut batch = storage.finish(policy, 1.0, 1.0).unwrap().minibatch(&[0; 16], false).unwrap();
    batch.input = PolicyInput::new(torch.tensor("batch.observations"));
    (batch.actions, batch.returns) = (torch.tensor("batch.actions"), torch.tensor("batch.rewards"));

    let stats = agent.update_on(batch, &[]).unwrap();
    assert_eq!(*agent.compile_status(), Status::Compiled);
    torch.check_number("loss", stats.get("losses/td_loss").unwrap());
    check_step(&torch, "policy", &grads, &agent.algorithm().policy);
}

/// It shows the number of its steps, pays 1 for each, and allows only the action of that number's parity.
#[derive(Clone)]
struct Alternating(u8);

impl Alternating {
    fn show(&self, out: &mut Observation) -> stoke_envs::Result<()> {
        out.set_action_mask(&[0, 1].map(|action| self.0 % 2 == action));
        out.set(&[f32::from(self.0)])
    }
}

impl Env for Alternating {
    fn observation_space(&self) -> Space {
        Space::uniform_box(0f32, 9.0, &[1]).unwrap()
    }

    fn action_space(&self) -> Space {
        Space::discrete(2).unwrap()
    }

    fn reset(&mut self, _: Option<u64>, out: &mut Observation) -> stoke_envs::Result<()> {
        self.0 = 0;
        self.show(out)
    }

    fn step(&mut self, _: &Sample, out: &mut Observation) -> stoke_envs::Result<Step> {
        self.0 += 1;
        self.show(out).map(|()| Step::new(1.0))
    }
}

#[test]
fn pqns_returns_are_pengs_over_the_allowed_actions() {
    let envs =
        || Box::new(SyncVecEnv::new(vec![TimeLimit::new(Alternating(0), 3).unwrap()]).unwrap());
    let agent = Pqn::new(small_pqn(), envs(), &device(), Rng::new(0)).unwrap();
    let policy = &*agent.algorithm().policy;
    let states = PolicyInput::new(Tensor::from_floats([[0.0], [1.0], [2.0], [3.0]], &device()));
    let ActionDistribution::Categorical(all) = policy.distribution(&states).unwrap() else {
        panic!()
    };
    let q: Vec<f32> = all.logits().try_to_vec_as().unwrap();
    let allowed = |state: usize| q[2 * state + state % 2];
    assert!((1..4).any(|state| allowed(state) < q[2 * state + 1 - state % 2]));

    let (mut collector, rng) = (Collector::new(envs(), &device(), 0).unwrap(), &mut Rng::new(0));
    let mut storage = RolloutStorage::new(&collector);
    for _ in 0..4 {
        collector.step(policy, ActionChoice::EpsilonGreedy(0.5, rng), &mut [&mut storage]).unwrap();
    }
    // The third step is truncated, and the fourth starts another episode.
    let blend = |next: usize, later: f32| 1.0 + 0.9 * (0.4 * allowed(next) + 0.6 * later);
    let third = 1.0 + 0.9 * allowed(3);
    let expected = [blend(1, blend(2, third)), blend(2, third), third, 1.0 + 0.9 * allowed(1)];
    let rollout = storage.finish(policy, 0.9, 0.6).unwrap();
    assert!(
        rollout.returns().iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5),
        "{rollout:?}"
    );
}

#[test]
fn each_saves_all_that_it_depends_on() {
    let (envs, device, env) = (&Registry::builtin(), &device(), "Pendulum-v1");
    let mut td3 = Td3Config::preset(env);
    (td3.steps, td3.learning_starts, td3.batch_size, td3.prioritized_replay) = (42, 10, 8, true);
    check_agent::<Td3>(&td3, envs, env, device).unwrap();

    let mut tqc = TqcConfig::preset(env);
    (tqc.steps, tqc.learning_starts, tqc.batch_size, tqc.prioritized_replay) = (42, 10, 8, true);
    check_agent::<Tqc>(&tqc, envs, env, device).unwrap();

    let mut crossq = CrossQConfig::preset(env);
    (crossq.steps, crossq.learning_starts, crossq.batch_size) = (42, 10, 8);
    crossq.policy.renorm_warmup_steps = 15;
    check_agent::<CrossQ>(&crossq, envs, env, device).unwrap();

    let mut pqn = PqnConfig::preset("CartPole-v1");
    (pqn.steps, pqn.num_envs, pqn.rollout_steps) = (128, 4, 8);
    check_agent::<Pqn>(&pqn, envs, "CartPole-v1", device).unwrap();

    let folder = TempDir::new().unwrap();
    let (mut bc, mut td3_bc) = (BcConfig::preset(env), Td3BcConfig::preset(env));
    (bc.steps, bc.batch_size, bc.dataset) = (40, 8, dataset(&Fixture::new("td3_bc"), &folder));
    (td3_bc.steps, td3_bc.batch_size, td3_bc.dataset) = (40, 8, bc.dataset.clone());
    check_agent::<Bc>(&bc, envs, env, device).unwrap();
    check_agent::<Td3Bc>(&td3_bc, envs, env, device).unwrap();
}
