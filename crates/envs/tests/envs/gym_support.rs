//! What the tests of the bridge and of the Atari pipeline share.

use std::io::Write;
use std::process::{Command, Stdio};

use serde::Serialize;
use serde_json::json;
use stoke_envs::{EnvConfig, Registry, Step, VecEnv};
use stoke_rng::Rng;
use stoke_spaces::Batch;

/// The env `Counter-v0` of `gym_envs.py`, whose action 1 causes `trouble`.
pub(crate) fn counter(trouble: &str, workers: usize) -> EnvConfig {
    let mut config = EnvConfig::new("gym:tests.envs.gym_envs:Counter-v0");
    config.workers = Some(workers);
    config.with_kwarg("trouble", trouble)
}

/// An env of `stateful.py`.
pub(crate) fn stateful(kind: &str, name: &str) -> EnvConfig {
    let mut config = EnvConfig::new(format!("{kind}:tests.envs.stateful:{name}"));
    config.workers = Some(1);
    config
}

/// Takes steps with the random actions of `seed`, and returns all that each showed but its info.
pub(crate) fn play(envs: &mut dyn VecEnv, steps: usize, seed: u64) -> Vec<String> {
    let (mut rng, space, count) = (Rng::new(seed), envs.action_space().clone(), envs.num_envs());
    let step = |_| {
        let actions: Vec<_> = (0..count).map(|_| space.sample(&mut rng)).collect();
        let step = envs.step(&Batch::stack(&actions).unwrap()).unwrap();
        let ends = (step.episodes(), step.terminated(), step.final_observations());
        format!("{} {:?} {ends:?}", step.save(), step.rewards())
    };
    (0..steps).map(step).collect()
}

pub(crate) fn make_vec(config: &EnvConfig, count: usize) -> Box<dyn VecEnv> {
    Registry::builtin().make_vec_with(config, count).unwrap_or_else(|error| panic!("{error}"))
}

pub(crate) fn choose(envs: &dyn VecEnv, actions: &[i64]) -> Batch {
    let mut batch = Batch::zeros(envs.action_space(), actions.len());
    batch.set(actions).unwrap();
    batch
}

#[track_caller]
pub(crate) fn assert_mentions(error: &impl ToString, parts: &[&str]) {
    let message = error.to_string();
    parts.iter().for_each(|part| assert!(message.contains(part), "no {part:?} in: {message}"));
}

/// What Gymnasium gives for each reset and step, with observations of `bytes` bytes.
pub(crate) fn oracle(
    id: &str,
    seed: u64,
    actions: &[impl Serialize],
    bytes: usize,
) -> std::vec::IntoIter<(Step, Vec<u8>)> {
    let mut python = Command::new(std::env::var_os("STOKE_PYTHON").unwrap_or("python3".into()))
        .arg("tests/envs/gym_oracle.py")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let request = json!({"id": id, "seed": seed, "actions": actions}).to_string();
    python.stdin.take().unwrap().write_all(request.as_bytes()).unwrap();
    let output = python.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(output.stdout.len() % (10 + bytes), 0);
    let read = |record: &[u8]| {
        let step = Step::new(f64::from_le_bytes(record[..8].try_into().unwrap()));
        (step.with_terminated(record[8] == 1).with_truncated(record[9] == 1), record[10..].to_vec())
    };
    output.stdout.chunks(10 + bytes).map(read).collect::<Vec<_>>().into_iter()
}
