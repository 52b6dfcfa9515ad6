//! A compiled policy acts as the policy itself does.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use burn::module::Module;
use burn::nn::{Linear, LinearConfig};
use burn::tensor::{Device, Tensor};
use stoke_compile::Status;
use stoke_envs::Registry;
use stoke_nn::distribution::{Categorical, Gaussian, SquashedGaussian};
use stoke_rng::Rng;
use stoke_rollout::{
    ActionChoice, ActionDistribution, Collector, CompiledPolicy, Policy, PolicyInput, PolicyOutput,
    Result, RolloutStorage,
};

#[derive(Clone, Copy, Debug)]
enum Kind {
    Categorical,
    Gaussian,
    Squashed,
    /// A Gaussian whose mean also depends on the step before.
    Recurrent,
}

#[derive(Module, Debug)]
struct Head {
    layer: Linear,
    #[module(skip)]
    kind: Kind,
}

impl Policy for Head {
    fn forward(&self, input: &PolicyInput) -> Result<PolicyOutput> {
        let output = self.layer.forward(input.observations()).tanh();
        let [first, second] = [0, 1].map(|at| output.clone().narrow(1, at, 1));
        let mean = input.memory().map_or(first.clone(), |memory| first.clone() + memory);
        let distribution: ActionDistribution = match self.kind {
            Kind::Categorical => Categorical::new(output)?.into(),
            Kind::Squashed => SquashedGaussian::from_output(output - 1.0)?.into(),
            Kind::Gaussian | Kind::Recurrent => Gaussian::new(mean, second.clone())?.into(),
        };
        let output = PolicyOutput::new(distribution).with_value(second);
        Ok(if self.memory_size() > 0 { output.with_memory(first) } else { output })
    }

    fn memory_size(&self) -> usize {
        matches!(self.kind, Kind::Recurrent).into()
    }
}

/// The actions, log-probabilities and returns of some steps with each way of choosing.
fn play(policy: &impl Policy, env: &str, is_preprocessed: bool) -> Vec<f32> {
    let envs = Registry::builtin().make_vec(env, 3).unwrap();
    let mut collector = Collector::new(envs, &Device::flex(), 0).unwrap();
    if is_preprocessed {
        collector = collector.with_preprocessor(|x| x * 3.0);
    }
    let (mut storage, mut rng) = (RolloutStorage::new(&collector), Rng::new(0));
    for step in 0..21 {
        let choice = match step % 3 {
            0 => ActionChoice::Sample(&mut rng),
            1 => ActionChoice::Mode,
            _ => ActionChoice::EpsilonGreedy(0.5, &mut rng),
        };
        collector.step(policy, choice, &mut [&mut storage]).unwrap();
    }
    let rollout = storage.finish(policy, 0.9, 0.9).unwrap();
    let batch = rollout.minibatch(&(0..63).collect::<Vec<_>>(), false).unwrap();
    let all = vec![batch.actions, batch.log_probs.unsqueeze_dim(1), batch.returns];
    Tensor::cat(all, 1).try_into_vec_as().unwrap()
}

#[test]
fn each_kind_of_policy_acts_alike_when_compiled() {
    for kind in [Kind::Categorical, Kind::Gaussian, Kind::Squashed, Kind::Recurrent] {
        let (env, width) = match kind {
            Kind::Categorical => ("CartPole-v1", 4),
            _ => ("Pendulum-v1", 3),
        };
        let mut layer = LinearConfig::new(width, 2).init(&Device::flex().autodiff());
        stoke_nn::Init::Uniform.apply(&mut layer, &mut Rng::new(0)).unwrap();
        let policy = Head { layer, kind };
        for (is_compiling, is_preprocessed) in [(true, false), (true, true), (false, false)] {
            let mut compiled = CompiledPolicy::new().with_compiling(is_compiling);
            let found = play(&compiled.bind(&policy), env, is_preprocessed);
            assert_eq!(*compiled.status() == Status::Compiled, is_compiling, "{compiled:?}");
            let expected = play(&policy.valid(), env, is_preprocessed);
            for (found, expected) in found.into_iter().zip(expected) {
                let is_close = (found - expected).abs() <= 1e-3 * expected.abs().max(1.0);
                assert!(is_close, "{kind:?}: {found}, expected {expected}");
            }
        }
    }
}

/// The action that [`Obedient`] prefers.
static ORDER: AtomicU32 = AtomicU32::new(0);

#[derive(Module, Debug)]
struct Obedient {
    layer: Linear,
}

impl Policy for Obedient {
    fn forward(&self, input: &PolicyInput) -> Result<PolicyOutput> {
        let output = self.layer.forward(input.observations()).tanh();
        let [first, second] = [0, 1].map(|at| output.clone().narrow(1, at, 1));
        let lead = if ORDER.load(Relaxed) == 1 { 10.0 } else { -10.0 };
        let logits = Tensor::cat(vec![first.clone(), second + lead], 1);
        Ok(PolicyOutput::new(Categorical::new(logits)?).with_value(first))
    }
}

#[test]
fn what_a_bound_policy_reads_counts_at_every_step() {
    let envs = Registry::builtin().make_vec("CartPole-v1", 1).unwrap();
    let mut collector = Collector::new(envs, &Device::flex(), 0).unwrap();
    let policy = Obedient { layer: LinearConfig::new(4, 2).init(&Device::flex().autodiff()) };
    let (mut storage, mut compiled) = (RolloutStorage::new(&collector), CompiledPolicy::new());
    let (orders, bound) = ([0, 0, 1, 0, 1, 1, 0], compiled.bind(&policy));
    for order in orders {
        ORDER.store(order, Relaxed);
        collector.step(&bound, ActionChoice::Mode, &mut [&mut storage]).unwrap();
    }
    let rollout = storage.finish(&bound, 0.9, 0.9).unwrap();
    drop(bound);
    assert_eq!(*compiled.status(), Status::Compiled);
    let actions = rollout.minibatch(&[0, 1, 2, 3, 4, 5, 6], false).unwrap().actions;
    assert_eq!(actions.try_into_vec_as::<f32>().unwrap(), orders.map(|order| order as f32));
}
