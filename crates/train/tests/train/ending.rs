//! The best policy, early stopping, and callbacks.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::Value;
use stoke_envs::{Call, Env, Observation, Step};
use stoke_log::JsonLines;
use stoke_spaces::{Sample, Space};
use stoke_train::{
    AgentResult, Catalog, ErrorKind, Layers, Outcome, Run, Shutdown, TrainedPolicy, Visit, World,
    best_checkpoint,
};

/// An episode is one step, which pays `wage`.
struct Job {
    wage: f64,
}

impl Env for Job {
    fn observation_space(&self) -> Space {
        Space::discrete(1).unwrap()
    }

    fn action_space(&self) -> Space {
        Space::discrete(2).unwrap()
    }

    fn reset(&mut self, _: Option<u64>, _: &mut Observation) -> stoke_envs::Result<()> {
        Ok(())
    }

    fn step(&mut self, action: &Sample, _: &mut Observation) -> stoke_envs::Result<Step> {
        Ok(Step::new(self.wage.max(action.as_discrete()? as f64)).with_terminated(true))
    }

    fn call(&mut self, call: &Call) -> stoke_envs::Result<Value> {
        match call {
            Call::Set { name, value } if name == "wage" => self.wage = value.as_f64().unwrap(),
            _ => return Err(stoke_envs::Error::no_such_name(call)),
        }
        Ok(Value::Null)
    }
}

/// Runs whose evaluations return these numbers in turn, which are all above 1.
struct Script {
    catalog: Catalog,
    folder: tempfile::TempDir,
}

impl Script {
    fn new(returns: &'static [f64]) -> Self {
        let (mut catalog, played) = (Catalog::builtin(), Arc::new(AtomicUsize::new(0)));
        let make = move |config: &stoke_envs::EnvConfig| {
            Ok(Job {
                wage: if config.evaluation { returns[played.fetch_add(1, SeqCst)] } else { 0.0 },
            })
        };
        catalog.envs_mut().register_with("Job-v0", make).unwrap();
        Self { catalog, folder: tempfile::tempdir().unwrap() }
    }

    fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A run of five rollouts of 8 steps, with a row after each.
    fn start(&self, yaml: &str) -> stoke_train::Result<Run> {
        let shared = "{algo: ppo, env: Job-v0, seed: 0, device: cpu, steps: 40, rollout_steps: 8, update_epochs: 1,
            run_epochs: 5, log_every: 8, eval_episodes: 1, policy: {hidden: [4]}}";
        let mut layers = Layers::new();
        layers.text("shared", shared).unwrap().text("own", yaml).unwrap();
        Run::new(self.catalog.settings(&layers)?, self.path(), &World::single())
    }

    fn resume(&self, yaml: &str) -> stoke_train::Result<Run> {
        Run::resume(
            &self.catalog,
            self.path(),
            Layers::new().text("own", yaml).unwrap(),
            &World::single(),
        )
    }

    fn summary(&self) -> Value {
        serde_json::from_slice(&fs::read(self.path().join("summary.json")).unwrap()).unwrap()
    }

    fn logged(&self, key: &str) -> Vec<f64> {
        let rows = JsonLines::read(self.path().join("metrics.jsonl")).unwrap();
        rows.iter().filter_map(|row| Some(row.get(key)?.value())).collect()
    }

    /// The bytes of a checkpoint's policy.
    fn weights(&self, checkpoint: impl AsRef<Path>) -> Vec<u8> {
        let out = self.path().join("weights.safetensors");
        TrainedPolicy::load(&self.catalog, checkpoint).unwrap().export(&out).unwrap();
        fs::read(out).unwrap()
    }
}

fn finish(run: stoke_train::Result<Run>) {
    assert!(matches!(run.unwrap().train(&Shutdown::new(), |_| {}).unwrap(), Outcome::Finished(_)));
}

#[test]
fn the_best_policy_is_kept_apart_from_the_last_even_across_a_resume() {
    let script = Script::new(&[20.0, 497.0, 30.0, 497.0, 50.0, 394.0]);
    let shutdown = Shutdown::new();
    let stop_at_16 = |visit: &mut Visit| {
        if visit.row().step() == 16 {
            shutdown.request();
        }
        Ok(())
    };
    script.start("eval_every: 8").unwrap().train_with(&shutdown, |_| {}, stop_at_16).unwrap();
    finish(script.resume(""));

    let summary = script.summary();
    assert_eq!(summary["eval_return_mean"], 394.0);
    assert_eq!(summary["best_eval_return_mean"], 497.0);
    assert_eq!((&summary["best_step"], summary.get("ended_by")), (&16.into(), None));
    let best = script.weights(best_checkpoint(script.path()).unwrap());
    let second = script.path().join("checkpoints/agent_versions/agent_epoch_00002.safetensors");
    assert!(best == script.weights(second) && best != script.weights(script.path()));
}

#[test]
fn the_final_policy_can_be_the_best_and_a_run_without_evaluations_has_none() {
    let script = Script::new(&[20.0, 30.0]);
    finish(script.start("eval_every: 24"));
    assert_eq!(script.summary()["best_step"], 40);
    assert!(
        script.weights(best_checkpoint(script.path()).unwrap()) == script.weights(script.path())
    );

    let script = Script::new(&[20.0]);
    finish(script.start(""));
    assert_eq!(script.summary().get("best_step"), None);
    assert!(best_checkpoint(script.path()).unwrap_err().to_string().contains("eval_every"));
}

#[test]
fn a_run_ends_at_a_return_or_without_gain_and_is_complete() {
    for (yaml, cause, steps) in [
        ("{eval_every: 8, stop_at_return: 30}", "stop_at_return", 16),
        ("{eval_every: 8, stop_patience: 2}", "stop_patience", 32),
    ] {
        let script = Script::new(&[20.0, 30.0, 30.0, 10.0, 10.0]);
        finish(script.start(yaml));
        assert_eq!(script.summary()["ended_by"], cause);
        assert_eq!(script.summary()["steps"], steps);
        assert!(script.path().join("plots").read_dir().unwrap().next().is_some());
        for again in ["", "steps: 40", "steps: 8"] {
            assert_eq!(script.resume(again).unwrap_err().kind(), ErrorKind::Over);
        }
    }
    let refusal = Script::new(&[]).start("stop_patience: 2").unwrap_err();
    assert!(refusal.to_string().contains("need `eval_every`"), "{refusal}");
}

#[test]
fn a_callback_logs_calls_the_envs_and_ends_a_run_which_can_go_on() {
    let script = Script::new(&[2.0, 2.0]);
    let callback = |visit: &mut Visit| -> AgentResult<()> {
        let step = visit.row().step() as f64;
        visit.log("mine", step / 8.0);
        visit.call_envs(&Call::set("wage", step))?;
        if step == 24.0 {
            visit.end();
        }
        Ok(())
    };
    script.start("").unwrap().train_with(&Shutdown::new(), |_| {}, callback).unwrap();
    assert_eq!(script.summary()["ended_by"], "callback");
    assert_eq!(script.logged("mine"), [1.0, 2.0, 3.0]);
    assert_eq!(script.logged("charts/episodic_return")[1..], [8.0, 16.0]);

    finish(script.resume("steps: 32"));
    assert_eq!((&script.summary()["steps"], script.summary().get("ended_by")), (&32.into(), None));
}

#[test]
fn a_callback_that_fails_loses_no_step() {
    let script = Script::new(&[2.0]);
    let callback = |visit: &mut Visit| Ok(visit.call_envs(&Call::get("rent")).map(drop)?);
    let run = script.start("run_epochs: 1").unwrap();
    let error = run.train_with(&Shutdown::new(), |_| {}, callback).unwrap_err().to_string();
    assert!(error.contains("in the callback") && error.contains("no attribute rent"), "{error}");

    let mut steps = Vec::new();
    let note = |visit: &mut Visit| {
        steps.push(visit.row().step());
        Ok(())
    };
    script.resume("").unwrap().train_with(&Shutdown::new(), |_| {}, note).unwrap();
    assert_eq!(steps, [16, 24, 32, 40]);
}
