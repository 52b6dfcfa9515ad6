//! PPO's schedule of work, its checks, and that it learns.

use burn::module::Module;
use burn::tensor::Device;
use stoke_agents::{Decay, Error, Ppo, PpoConfig};
use stoke_envs::{Env, Observation, Registry, Step, SyncVecEnv};
use stoke_rng::Rng;
use stoke_rollout::{Collector, evaluate};
use stoke_spaces::{Sample, Space};

fn config(change: impl FnOnce(&mut PpoConfig)) -> PpoConfig {
    let mut config = PpoConfig::default();
    (config.num_envs, config.rollout_steps, config.batch_size) = (2, 10, 8);
    (config.steps, config.update_epochs) = (50, 2);
    change(&mut config);
    config
}

fn cart_pole(config: PpoConfig) -> Result<Ppo, Error> {
    let envs = Registry::builtin().make_vec("CartPole-v1", 2).unwrap();
    Ppo::new(config, envs, &Device::flex().autodiff(), Rng::new(0))
}

#[test]
fn steps_round_up_to_whole_rollouts_and_the_rate_stops_at_zero() {
    let mut agent = cart_pole(config(|config| (config.lr, config.lr_decay) = (1.0, Decay::Linear)));
    let agent = agent.as_mut().unwrap();
    let rates: Vec<_> =
        std::iter::from_fn(|| (!agent.is_finished()).then(|| agent.step().unwrap().lr)).collect();
    assert_eq!(rates, [0.6, 0.2, 0.0]);
    // Three rollouts, two passes over each, and minibatches of 8, 8 and 4.
    assert_eq!((agent.steps(), agent.updates()), (60, 18));
}

#[test]
fn a_target_kl_ends_the_updates_early() {
    let mut agent =
        cart_pole(config(|config| (config.target_kl, config.lr) = (Some(1e-5), 0.1))).unwrap();
    agent.step().unwrap();
    assert_eq!(agent.updates(), 1);
}

#[test]
fn an_impossible_setting_is_named() {
    let cases = [
        ("gamma", config(|config| config.gamma = 1.5)),
        ("lr", config(|config| config.lr = f64::NAN)),
        ("batch_size", config(|config| config.batch_size = 0)),
        ("num_envs", config(|config| config.num_envs = 3)),
        ("policy.hidden", config(|config| config.policy.hidden = Some(vec![0]))),
    ];
    for (key, config) in cases {
        let message = cart_pole(config).unwrap_err().to_string();
        assert!(message.starts_with(&format!("`{key}` must be")), "{message}");
    }
}

/// One step, whose reward is a function of a continuous action.
#[derive(Clone)]
struct Bandit(fn(f32) -> f32);

impl Env for Bandit {
    fn observation_space(&self) -> Space {
        Space::uniform_box(0f32, 1.0, &[1]).unwrap()
    }

    fn action_space(&self) -> Space {
        Space::uniform_box(-1f32, 1.0, &[1]).unwrap()
    }

    fn reset(&mut self, _: Option<u64>, out: &mut Observation) -> stoke_envs::Result<()> {
        out.set(&[1f32])
    }

    fn step(&mut self, action: &Sample, _: &mut Observation) -> stoke_envs::Result<Step> {
        Ok(Step::new(self.0(action.as_slice()?[0]).into()).with_terminated(true))
    }
}

fn bandits(reward: fn(f32) -> f32) -> Box<SyncVecEnv> {
    Box::new(SyncVecEnv::new(vec![Bandit(reward); 2]).unwrap())
}

#[test]
fn a_continuous_action_finds_the_best_reward() {
    let (device, reward) = (Device::flex().autodiff(), |action: f32| -(action - 0.5).abs());
    let config = config(|config| {
        (config.steps, config.rollout_steps, config.batch_size) = (5120, 128, 128);
        (config.lr, config.lr_decay, config.policy.initial_std) = (3e-3, Decay::Linear, 0.3);
    });
    let mut agent = Ppo::new(config, bandits(reward), &device, Rng::new(0)).unwrap();
    while !agent.is_finished() {
        agent.step().unwrap();
    }
    let collector = Collector::new(bandits(reward), &device, 0).unwrap();
    let episodes = evaluate(&agent.policy().valid(), collector, 1).unwrap();
    assert!(episodes[0].total_reward > -0.1, "{episodes:?}");
}

#[test]
fn a_loss_that_is_not_finite_is_an_error() {
    let device = Device::flex().autodiff();
    let mut agent = Ppo::new(config(|_| {}), bandits(|_| 1e30), &device, Rng::new(0)).unwrap();
    assert!(matches!(agent.step(), Err(Error::NotFinite { step: 20, .. })));
    let mut agent = Ppo::new(config(|_| {}), bandits(|_| f32::NAN), &device, Rng::new(0)).unwrap();
    assert!(
        agent.step().unwrap_err().to_string().starts_with("env 0 gave a reward of NaN at step ")
    );
}
