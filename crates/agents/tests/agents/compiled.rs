//! Which updates compile, and that they resume.

use burn::tensor::Device;
use stoke_agents::{Dqn, DqnConfig, Ppo, PpoConfig, Sac, SacConfig};
use stoke_compile::Status;
use stoke_envs::{Registry, VecEnv};
use stoke_learner::check_agent;
use stoke_nn::Activation;
use stoke_rng::Rng;

fn envs(id: &str) -> Box<dyn VecEnv> {
    Registry::builtin().make_vec(id, 1).unwrap()
}

fn ppo_status(env: &str, change: impl Fn(&mut PpoConfig)) -> String {
    let mut config = PpoConfig::default();
    (config.rollout_steps, config.update_epochs, config.sequence_length) = (8, 2, 4);
    config.policy.hidden = Some(vec![8]);
    change(&mut config);
    let mut agent = Ppo::new(config, envs(env), &Device::flex().autodiff(), Rng::new(0)).unwrap();
    agent.step().unwrap();
    agent.compile_status().to_string()
}

#[test]
fn ppo_compiles_with_every_option() {
    let changes: [fn(&mut PpoConfig); 5] = [
        |config| config.policy.critic_dropout = 0.1,
        |config| (config.ent_coef, config.clip_range_vf) = (0.01, Some(0.2)),
        |config| (config.target_kl, config.normalize_advantage) = (Some(0.1), false),
        |config| config.policy.activation = Activation::Gelu,
        |config| config.policy.lstm = Some(4),
    ];
    for env in ["CartPole-v1", "Pendulum-v1"] {
        changes.iter().for_each(|change| assert_eq!(ppo_status(env, change), "is compiled"));
    }
    assert!(ppo_status("CartPole-v1", |it| it.compile = false).contains("turned off"));
}

#[test]
fn spectral_critics_compile() {
    let mut config = SacConfig::default();
    (config.learning_starts, config.batch_size) = (2, 8);
    (config.policy.hidden, config.policy.spectral_critics) = (Some(vec![8, 8]), true);
    let device = Device::flex().autodiff();
    let mut agent = Sac::new(config, envs("Pendulum-v1"), &device, Rng::new(0)).unwrap();
    while agent.updates() < 3 {
        agent.step().unwrap();
    }
    assert_eq!(*agent.compile_status(), Status::Compiled);
}

#[test]
fn each_agent_saves_all_that_it_depends_on() {
    let (envs, device) = (&Registry::builtin(), &Device::flex().autodiff());
    let mut ppo = PpoConfig::preset("CartPole-v1");
    (ppo.steps, ppo.update_epochs, ppo.reset_every, ppo.normalize_returns) =
        (1024, 1, Some(768), true);
    check_agent::<Ppo>(&ppo, envs, "CartPole-v1", device).unwrap();

    let mut sac = SacConfig::preset("Pendulum-v1");
    (sac.steps, sac.learning_starts, sac.batch_size, sac.reset_every) = (60, 10, 8, Some(40));
    (sac.prioritized_replay, sac.policy.spectral_critics) = (true, true);
    check_agent::<Sac>(&sac, envs, "Pendulum-v1", device).unwrap();

    let mut dqn = DqnConfig::preset("CartPole-v1");
    (dqn.steps, dqn.learning_starts, dqn.target_update_every) = (120, 10, 25);
    check_agent::<Dqn>(&dqn, envs, "CartPole-v1", device).unwrap();
}
