//! Tiny envs whose values are known: each algorithm must discount, stop at a termination, and bootstrap
//! through a truncation.

use burn::module::Module;
use burn::tensor::{Device, Tensor};
use stoke_agents::{Critics, Decay, Dqn, DqnConfig, Ppo, PpoConfig, QFunction, Sac, SacConfig};
use stoke_envs::{Env, Error, Observation, Step, SyncVecEnv};
use stoke_rng::Rng;
use stoke_rollout::{Policy, PolicyInput};
use stoke_spaces::{Sample, Space};

const GAMMA: f64 = 0.5;

/// Two states in turn, whatever the action. Leaving the second pays 1, and ends the episode back in the first.
#[derive(Clone)]
struct Probe {
    actions: Space,
    terminates: bool,
    is_in_second: bool,
}

impl Env for Probe {
    fn observation_space(&self) -> Space {
        Space::uniform_box(-1f32, 1.0, &[1]).unwrap()
    }

    fn action_space(&self) -> Space {
        self.actions.clone()
    }

    fn reset(&mut self, _: Option<u64>, out: &mut Observation) -> Result<(), Error> {
        self.is_in_second = false;
        out.set(&[-1f32])
    }

    fn step(&mut self, _: &Sample, out: &mut Observation) -> Result<Step, Error> {
        let ends = self.is_in_second;
        self.is_in_second = !ends;
        out.set(&[if ends { -1f32 } else { 1.0 }])?;
        let step = Step::new(ends.into()).with_terminated(ends && self.terminates);
        Ok(step.with_truncated(ends && !self.terminates))
    }
}

/// `learn` trains on the envs, and returns its values of the given states.
fn assert_values(actions: Space, learn: impl Fn(Box<SyncVecEnv>, Tensor<2>) -> Tensor<2>) {
    // Cut short, the second state is worth v = 1 + gamma^2 v.
    for (terminates, second) in [(true, 1.0), (false, 1.0 / (1.0 - GAMMA * GAMMA))] {
        let probe = Probe { actions: actions.clone(), terminates, is_in_second: false };
        let states = Tensor::from_floats([[-1.0], [1.0]], &Device::flex());
        let values = learn(Box::new(SyncVecEnv::new(vec![probe]).unwrap()), states);
        let (width, values) = (values.dims()[1], values.try_into_vec_as::<f64>().unwrap());
        for (row, expected) in values.chunks(width).zip([GAMMA * second, second]) {
            let is_close = row.iter().all(|value| (value - expected).abs() < 0.03);
            assert!(is_close, "{values:?}, expected {expected}; terminates: {terminates}");
        }
    }
}

#[test]
fn ppo_finds_the_values() {
    assert_values(Space::discrete(2).unwrap(), |envs, states| {
        let mut config = PpoConfig::default();
        (config.steps, config.rollout_steps, config.update_epochs) = (480, 16, 8);
        (config.gamma, config.lr, config.lr_decay) = (GAMMA, 1e-2, Decay::Linear);
        config.policy.hidden = Some(vec![8]);
        let mut agent = Ppo::new(config, envs, &Device::flex().autodiff(), Rng::new(0)).unwrap();
        while !agent.is_finished() {
            agent.step().unwrap();
        }
        agent.policy().valid().value(&PolicyInput::new(states)).unwrap()
    });
}

#[test]
fn dqn_finds_the_values() {
    for (n_steps, double) in [(1, false), (3, true)] {
        assert_values(Space::discrete(2).unwrap(), |envs, states| {
            let mut config = DqnConfig::default();
            (config.steps, config.train_every, config.target_update_every) = (400, 1, 20);
            (config.gamma, config.lr, config.lr_decay) = (GAMMA, 2e-2, Decay::Linear);
            (config.n_steps, config.double, config.policy.hidden) =
                (n_steps, double, Some(vec![16]));
            let mut agent =
                Dqn::new(config, envs, &Device::flex().autodiff(), Rng::new(0)).unwrap();
            while !agent.is_finished() {
                agent.step().unwrap();
            }
            agent.algorithm().online.0.values(states).unwrap()
        });
    }
}

#[test]
fn sac_finds_the_values() {
    assert_values(Space::uniform_box(-1f32, 1.0, &[1]).unwrap(), |envs, states| {
        let mut config = SacConfig::default();
        (config.steps, config.batch_size, config.tau) = (500, 32, 0.1);
        (config.gamma, config.lr, config.lr_decay) = (GAMMA, 2e-2, Decay::Linear);
        (config.ent_coef, config.learn_ent_coef, config.policy.hidden) =
            (0.0, false, Some(vec![16]));
        let mut agent = Sac::new(config, envs, &Device::flex().autodiff(), Rng::new(0)).unwrap();
        while !agent.is_finished() {
            agent.step().unwrap();
        }
        let actions = states.zeros_like();
        Tensor::cat(agent.algorithm().critics.values(states, actions).unwrap(), 1)
    });
}
