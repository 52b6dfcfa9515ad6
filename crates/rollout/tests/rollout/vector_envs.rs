//! Collecting from envs that are vectors already.

use burn::tensor::Device;
use serde_json::json;
use stoke_envs::{EnvConfig, Registry};
use stoke_nn::distribution::Categorical;
use stoke_rollout::{
    ActionChoice, Collector, Policy, PolicyInput, PolicyOutput, Result, Storage, Transitions,
    evaluate,
};

const ENVS: usize = 3;
const STEPS: usize = 100;

/// Pushes the cart towards where it is, which topples the pole sooner or later.
struct Pusher;

impl Policy for Pusher {
    fn forward(&self, input: &PolicyInput) -> Result<PolicyOutput> {
        Ok(PolicyOutput::new(Categorical::new(input.observations().narrow(1, 1, 2))?))
    }
}

/// Each env's transitions, as text.
#[derive(Default)]
struct Record([Vec<String>; ENVS]);

impl Storage for Record {
    fn push(&mut self, new: &Transitions) -> Result<()> {
        for (row, &env) in new.envs.iter().enumerate() {
            let step = new.outcome;
            let next = match step.episodes().iter().position(|episode| episode.env == env) {
                Some(at) => step.final_observations().row::<f32>(at)?,
                None => step.observations().row(env)?,
            };
            let before = (new.starts[row], new.observations.row::<f32>(row)?, new.actions[row]);
            let outcome = (step.rewards()[env], step.terminated()[env], step.truncated()[env]);
            self.0[env].push(format!("{before:?} {outcome:?} {next:?}"));
        }
        Ok(())
    }
}

fn collector(mode: Option<&str>, max_steps: u64) -> Collector {
    let config = match mode {
        None => EnvConfig::new("gym:CartPole-v1"),
        Some(mode) => EnvConfig::new("vector:CartPole-v1")
            .with_kwarg("vectorization_mode", "sync")
            .with_kwarg("vector_kwargs", json!({ "autoreset_mode": mode })),
    };
    let config = config.with_kwarg("max_episode_steps", max_steps);
    let envs = Registry::builtin().make_vec_with(&config, ENVS).unwrap();
    Collector::new(envs, &Device::flex(), 0).unwrap()
}

fn stored(mode: Option<&str>, max_steps: u64) -> [Vec<String>; ENVS] {
    let (mut collector, mut record) = (collector(mode, max_steps), Record::default());
    while record.0.iter().any(|own| own.len() < STEPS) {
        collector.step(&Pusher, ActionChoice::Mode, &mut [&mut record]).unwrap();
    }
    record.0.map(|own| own[..STEPS].to_vec())
}

#[test]
#[ignore = "needs Python"]
fn storage_gets_the_transitions_of_the_envs_one_by_one_in_each_mode() {
    // With the first limit all envs end together, and with the second each in its own time.
    for (max_steps, end) in [(5, "(1.0, false, true)"), (500, "(1.0, true, false)")] {
        let expected = stored(None, max_steps);
        assert!(expected.concat().concat().contains(end));
        for mode in ["NextStep", "SameStep", "Disabled"] {
            assert_eq!(stored(Some(mode), max_steps), expected, "{mode}");
        }
    }
}

#[test]
#[ignore = "needs Python"]
fn evaluation_waits_for_an_env_that_takes_a_step_to_reset() {
    let played = |mode| {
        let mut episodes = evaluate(&Pusher, collector(mode, 500), 10).unwrap();
        episodes.sort_by_key(|episode| episode.env);
        episodes
    };
    assert_eq!(played(Some("NextStep")), played(None));
}
