//! Tests of the public API.

mod collect;
mod compiled;
mod evaluate;
mod gae;
mod joint;
mod memory;
mod own_data;
mod priorities;
mod replay;
mod returns;
mod vector_envs;

use burn::tensor::{Device, Tensor};
use stoke_envs::{Env, Error, Observation, Step, SyncVecEnv};
use stoke_nn::distribution::Categorical;
use stoke_rollout::{Collector, Policy, PolicyInput, PolicyOutput, Result};
use stoke_spaces::{Sample, Space};

/// Episodes of a fixed length with a reward of 1 a step. The observation is 10 after an episode's
/// last step, and 0 otherwise.
#[derive(Clone, Copy)]
struct Corridor {
    length: u64,
    terminates: bool,
    truncates: bool,
    steps: u64,
}

impl Corridor {
    fn new(length: u64) -> Self {
        Self { length, terminates: true, truncates: false, steps: 0 }
    }
}

impl Env for Corridor {
    fn observation_space(&self) -> Space {
        Space::uniform_box(0f32, 10.0, &[1]).unwrap()
    }

    fn action_space(&self) -> Space {
        Space::discrete(2).unwrap()
    }

    fn reset(&mut self, _: Option<u64>, out: &mut Observation) -> Result<(), Error> {
        self.steps = 0;
        out.set(&[0f32])
    }

    fn step(&mut self, _: &Sample, out: &mut Observation) -> Result<Step, Error> {
        self.steps += 1;
        let last = self.steps == self.length;
        out.set(&[if last { 10f32 } else { 0.0 }])?;
        let step = Step::new(1.0).with_terminated(last && self.terminates);
        Ok(step.with_truncated(last && self.truncates))
    }
}

/// Takes action 1 three times in four. The value of an observation is the observation.
struct Biased;

impl Policy for Biased {
    fn forward(&self, input: &PolicyInput) -> Result<PolicyOutput> {
        let value = input.observations();
        let logits = Tensor::<2>::from_floats([[0.0, 3f32.ln()]], &value.device());
        Ok(PolicyOutput::new(Categorical::new(logits.repeat_dim(0, value.dims()[0]))?)
            .with_value(value))
    }
}

/// An array that TorchRL gave.
fn torchrl<T: serde::de::DeserializeOwned>(name: &str) -> Vec<T> {
    let mut all: serde_json::Value =
        serde_json::from_str(include_str!("../data/torchrl.json")).unwrap();
    serde_json::from_value(all[name].take()).unwrap()
}

fn floats<const D: usize>(tensor: Tensor<D>) -> Vec<f32> {
    tensor.try_into_vec_as().unwrap()
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32]) {
    let is_close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5);
    assert!(is_close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

fn collector<E: Env + 'static>(envs: impl Into<Vec<E>>) -> Collector {
    Collector::new(Box::new(SyncVecEnv::new(envs.into()).unwrap()), &Device::flex(), 0).unwrap()
}
