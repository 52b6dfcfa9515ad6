//! SAC's and DQN's schedules of work, their checks, and that they train a user's own networks.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use stoke_agents::{Critics, Dqn, DqnConfig, Error, Sac, SacConfig};
use stoke_envs::{Env, Observation, Registry, Step, SyncVecEnv};
use stoke_nn::distribution::SquashedGaussian;
use stoke_nn::{Mlp, MlpConfig, ops};
use stoke_rng::Rng;
use stoke_rollout::{Collector, Policy, PolicyInput, PolicyOutput, evaluate};
use stoke_spaces::{Sample, Space};

fn device() -> Device {
    Device::flex().autodiff()
}

fn dqn(env: &str, change: impl FnOnce(&mut DqnConfig)) -> Result<Dqn, Error> {
    let mut config = DqnConfig::default();
    change(&mut config);
    let envs = Registry::builtin().make_vec(env, config.num_envs).unwrap();
    Dqn::new(config, envs, &device(), Rng::new(0))
}

fn sac(env: &str, change: impl FnOnce(&mut SacConfig)) -> Result<Sac, Error> {
    let mut config = SacConfig::preset("Pendulum-v1");
    change(&mut config);
    Sac::new(config, Registry::builtin().make_vec(env, 1).unwrap(), &Device::flex(), Rng::new(0))
}

#[test]
fn updates_follow_the_environment_steps_however_many_envs_take_them() {
    for num_envs in [1, 2, 8] {
        let mut agent = dqn("CartPole-v1", |config| {
            (config.num_envs, config.steps, config.learning_starts) = (num_envs, 80, 16);
            (config.train_every, config.gradient_steps, config.exploration_fraction) = (4, 3, 0.5);
        });
        let agent = agent.as_mut().unwrap();
        while !agent.is_finished() {
            let stats = agent.step().unwrap();
            let fallen = (agent.steps() as f64 / 40.0).min(1.0);
            assert!((stats.get("charts/epsilon").unwrap() - (1.0 - 0.95 * fallen)).abs() < 1e-12);
            assert_eq!(stats.get("losses/td_loss").is_some(), agent.steps() > 16);
        }
        assert_eq!((agent.steps(), agent.updates()), (80, (80 - 16) / 4 * 3));
    }
}

#[test]
fn an_impossible_setting_or_space_is_named() {
    let cases = [
        ("action space", sac("CartPole-v1", |_| {}).err()),
        ("action space", dqn("Pendulum-v1", |_| {}).err()),
        ("tau", sac("Pendulum-v1", |config| config.tau = 2.0).err()),
        ("ent_coef", sac("Pendulum-v1", |config| config.ent_coef = 0.0).err()),
        ("n_steps", dqn("CartPole-v1", |config| config.n_steps = 0).err()),
        ("buffer_size", dqn("CartPole-v1", |config| config.buffer_size = 0).err()),
        ("final_epsilon", dqn("CartPole-v1", |config| config.final_epsilon = f64::NAN).err()),
    ];
    for (key, error) in cases {
        let message = error.unwrap().to_string();
        assert!(message.starts_with(&format!("`{key}` must be")), "{message}");
    }
}

#[test]
fn divergence_is_an_error() {
    let mut sac =
        sac("Pendulum-v1", |config| (config.lr, config.learning_starts) = (1e30, 0)).unwrap();
    assert!(matches!((0..9).find_map(|_| sac.step().err()), Some(Error::NotFinite { .. })));
    let mut dqn =
        dqn("CartPole-v1", |config| (config.lr, config.learning_starts) = (1e30, 0)).unwrap();
    assert!(matches!((0..9).find_map(|_| dqn.step().err()), Some(Error::NotFinite { .. })));
}

#[test]
fn dqn_with_priorities_and_normalisation_resumes_to_the_same_bits() {
    let agent = || {
        let agent = dqn("CartPole-v1", |config| {
            (config.prioritized_replay, config.normalize_observations, config.policy.layer_norm) =
                (true, true, true);
            (config.num_envs, config.buffer_size, config.learning_starts, config.n_steps) =
                (2, 50, 8, 3);
        });
        agent.unwrap()
    };
    let (mut whole, mut resumed, folder) = (agent(), agent(), tempfile::tempdir().unwrap());
    (0..20).for_each(|_| drop(whole.step().unwrap()));
    let (path, mut writer) = (folder.path().join("state"), stoke_ckpt::Writer::new());
    whole.save(&mut writer).unwrap();
    writer.save(&path).unwrap();
    resumed.restore(&stoke_ckpt::Checkpoint::open(&path).unwrap()).unwrap();
    for _ in 0..10 {
        assert_eq!(resumed.step().unwrap(), whole.step().unwrap());
    }
    assert!(resumed.envs().normalization().is_some());
    assert!(
        stoke_backend::members(resumed.policy()).iter().any(|member| member.owner == "LayerNorm")
    );
}

#[test]
fn weight_decay_shrinks_the_weights() {
    let norms = [0.0, 100.0].map(|decay| {
        let mut agent =
            sac("Pendulum-v1", |config| (config.weight_decay, config.learning_starts) = (decay, 0))
                .unwrap();
        (0..10).for_each(|_| drop(agent.step().unwrap()));
        let state = stoke_backend::Stateful::state_dict(agent.policy());
        let weights = state.iter().filter(|(path, _)| path.ends_with("weight"));
        weights
            .map(|(_, it)| {
                it.as_tensor().unwrap().clone().flat().square().sum().into_scalar::<f64>()
            })
            .sum::<f64>()
            .sqrt()
    });
    // Each of ten steps takes off lr times the decay, which is a tenth.
    assert!((norms[1] / norms[0] - 0.9f64.powi(10)).abs() < 0.02, "{norms:?}");
}

/// One step, whose reward is higher the nearer the action is to 13. Discrete actions from 13 on are masked.
#[derive(Clone)]
struct Bandit(Space);

impl Env for Bandit {
    fn observation_space(&self) -> Space {
        Space::uniform_box(0f32, 1.0, &[1]).unwrap()
    }

    fn action_space(&self) -> Space {
        self.0.clone()
    }

    fn reset(&mut self, _: Option<u64>, out: &mut Observation) -> stoke_envs::Result<()> {
        if matches!(self.0, Space::Discrete(_)) {
            out.set_action_mask(&[true, true, true, false, false]);
        }
        out.set(&[1f32])
    }

    fn step(&mut self, action: &Sample, _: &mut Observation) -> stoke_envs::Result<Step> {
        let action = action.squash()[0];
        assert!(action >= 10.0 && (action < 13.0 || !matches!(self.0, Space::Discrete(_))));
        Ok(Step::new(-f64::from(action - 13.0).abs()).with_terminated(true))
    }
}

fn bandit(actions: &Space) -> Box<SyncVecEnv> {
    Box::new(SyncVecEnv::new(vec![Bandit(actions.clone())]).unwrap())
}

fn reward(policy: &impl Policy, actions: &Space) -> f64 {
    evaluate(policy, Collector::new(bandit(actions), &device(), 0).unwrap(), 1).unwrap()[0]
        .total_reward
}

#[derive(Module, Debug)]
struct Own {
    network: Mlp,
}

impl Policy for Own {
    fn forward(&self, input: &PolicyInput) -> stoke_rollout::Result<PolicyOutput> {
        Ok(PolicyOutput::new(SquashedGaussian::from_output(
            self.network.forward(input.observations()),
        )?))
    }
}

impl Critics for Own {
    fn values(&self, observations: Tensor<2>, actions: Tensor<2>) -> Result<Vec<Tensor<2>>, Error> {
        Ok(vec![self.network.forward(ops::concat(observations, actions))])
    }
}

fn mlp(inputs: usize, outputs: usize) -> Mlp {
    MlpConfig::new(inputs, outputs).with_hidden([32]).init(&device(), &mut Rng::new(1)).unwrap()
}

#[test]
fn sac_trains_your_networks_within_the_envs_bounds() {
    let (actions, mut config) =
        (Space::uniform_box(10f32, 14.0, &[1]).unwrap(), SacConfig::default());
    (config.steps, config.batch_size, config.lr, config.ent_coef) = (600, 32, 1e-2, 0.1);
    let (actor, critic) = (Own { network: mlp(1, 2) }, Own { network: mlp(2, 1) });
    let agent = Sac::with_networks(config, actor, critic, bandit(&actions), &device(), Rng::new(0));
    let mut agent = agent.unwrap();
    while !agent.is_finished() {
        agent.step().unwrap();
    }
    assert!(reward(&agent.policy().valid(), &actions) > -0.2);
}

#[test]
fn dqn_trains_your_network_and_keeps_to_a_mask() {
    let actions = stoke_spaces::Discrete::with_start(5, 10).unwrap().into();
    let mut config = DqnConfig::default();
    (config.steps, config.lr) = (400, 1e-2);
    let agent =
        Dqn::with_network(config.clone(), mlp(1, 5), bandit(&actions), &device(), Rng::new(0));
    let mut agent = agent.unwrap();
    while !agent.is_finished() {
        agent.step().unwrap();
    }
    assert_eq!(reward(&agent.policy().valid(), &actions), -1.0);

    let too_few = Dqn::with_network(config, mlp(1, 4), bandit(&actions), &device(), Rng::new(0));
    assert!(too_few.unwrap().step().is_err());
}
