//! Whatever befalls a run, it resumes to its end or is refused untouched.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

use rand::RngExt;
use rand::seq::IteratorRandom;
use serde_json::Value;
use stoke_envs::{Env, Error, Observation, Step, TimeLimit};
use stoke_rng::Rng;
use stoke_spaces::{Sample, Space};
use stoke_train::{
    Catalog, ErrorKind, Event, Layers, Outcome, Result, Run, Shutdown, TrainedPolicy, Visit, World,
};

/// The step of any env of a test at which a number goes bad, counting down, and which one.
#[derive(Default)]
struct Glitch {
    steps_left: AtomicI64,
    is_in_reward: AtomicBool,
}

struct Drift {
    position: f32,
    actions: Space,
    glitch: Arc<Glitch>,
}

impl Env for Drift {
    fn observation_space(&self) -> Space {
        Space::uniform_box(-9f32, 9.0, &[1]).unwrap()
    }

    fn action_space(&self) -> Space {
        self.actions.clone()
    }

    fn reset(&mut self, _: Option<u64>, out: &mut Observation) -> Result<(), Error> {
        self.position = 0.5;
        out.set(&[self.position])
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step, Error> {
        self.position += action
            .as_discrete()
            .map_or_else(|_| action.as_slice().unwrap()[0], |it| it as f32 - 0.5);
        let is_bad = self.glitch.steps_left.fetch_sub(1, SeqCst) == 1;
        let is_in_reward = self.glitch.is_in_reward.load(SeqCst);
        out.set(&[if is_bad && !is_in_reward { f32::INFINITY } else { self.position }])?;
        Ok(Step::new(if is_bad && is_in_reward {
            f64::NAN
        } else {
            -f64::from(self.position.abs())
        }))
    }

    fn save(&self) -> Option<Value> {
        Some(self.position.into())
    }

    fn restore(&mut self, state: &Value) -> Result<(), Error> {
        self.position = state.as_f64().unwrap() as f32;
        Ok(())
    }
}

const SHARED: &str = "{seed: 1, device: cpu, steps: 48, run_epochs: 4, log_every: 8, eval_every: 24, eval_episodes: 2,
    batch_size: 4, policy: {hidden: [4]}}";
const ALGORITHMS: [&str; 4] = [
    "{algo: ppo, env: Discrete, rollout_steps: 4, update_epochs: 1}",
    "{algo: ppo, env: Box, rollout_steps: 4, update_epochs: 1, normalize_observations: true, normalize_returns: true}",
    "{algo: sac, env: Box, learning_starts: 8, train_every: 4}",
    "{algo: dqn, env: Discrete, learning_starts: 8, train_every: 4}",
];

struct Lab {
    catalog: Catalog,
    glitch: Arc<Glitch>,
    folder: tempfile::TempDir,
}

impl Lab {
    fn new() -> Self {
        let (mut catalog, glitch) = (Catalog::builtin(), Arc::<Glitch>::default());
        for (id, actions) in
            [("Discrete", Space::discrete(2)), ("Box", Space::uniform_box(-1f32, 1.0, &[1]))]
        {
            let (actions, glitch) = (actions.unwrap(), glitch.clone());
            let make = move || {
                TimeLimit::new(
                    Drift { position: 0.0, actions: actions.clone(), glitch: glitch.clone() },
                    5,
                )
            };
            catalog.envs_mut().register(id, make).unwrap();
        }
        Self { catalog, glitch, folder: tempfile::tempdir().unwrap() }
    }

    /// A stop is requested at the event of this number, from 1.
    fn train(&self, layers: &[&str], stop_at: usize) -> Result<Outcome> {
        let mut all = Layers::new();
        for text in [SHARED].iter().chain(layers) {
            all.text("the test", text).unwrap();
        }
        let (shutdown, mut events) = (Shutdown::new(), 0);
        Run::new(self.catalog.settings(&all)?, self.folder.path(), &World::single())?.train(
            &shutdown,
            |_| {
                events += 1;
                if events == stop_at {
                    shutdown.request();
                }
            },
        )
    }

    fn resume(&self, overrides: &str) -> Result<Outcome> {
        let mut layers = Layers::new();
        let overrides = layers.text("the test", overrides).unwrap();
        Run::resume(&self.catalog, self.folder.path(), overrides, &World::single())?
            .train(&Shutdown::new(), |_| {})
    }

    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        fn gather(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
            let read = |path: PathBuf| {
                if path.is_dir() {
                    gather(&path)
                } else {
                    vec![(path.clone(), fs::read(path).unwrap())]
                }
            };
            fs::read_dir(folder).unwrap().flat_map(|entry| read(entry.unwrap().path())).collect()
        }
        gather(self.folder.path()).into_iter().collect()
    }

    /// The weights, and what was logged but the speed.
    fn result(&self) -> (Value, Vec<Value>, String) {
        let read = |file| fs::read_to_string(self.folder.path().join(file)).unwrap();
        let row = |line| {
            let mut row: Value = serde_json::from_str(line).unwrap();
            row["charts/SPS"] = Value::Null;
            row
        };
        let (summary, metrics) =
            (serde_json::from_str::<Value>(&read("summary.json")).unwrap(), read("metrics.jsonl"));
        (summary["weights_hash"].clone(), metrics.lines().map(row).collect(), read("episodes.csv"))
    }
}

#[test]
fn after_a_bad_value_a_stop_or_a_lost_file_a_run_ends_alike_or_is_refused() {
    let rng = &mut Rng::new(0);
    for algorithm in ALGORITHMS {
        let whole = Lab::new();
        let outcome = whole.train(&[algorithm], 0).unwrap();
        for fault in 0..6 {
            let lab = Lab::new();
            if fault < 2 {
                // Training takes 48 steps, and each of three evaluations 10.
                lab.glitch.steps_left.store(rng.random_range(1..=78), SeqCst);
                lab.glitch.is_in_reward.store(fault == 0, SeqCst);
                let error = lab.train(&[algorithm], 0).unwrap_err().to_string();
                let named = ["env ", ["reward of NaN", "observation"][fault]];
                assert!(named.iter().all(|words| error.contains(words)), "{error}");
            } else {
                // There is an event for the start, each of 12 steps, and each of 15 steps of evaluation.
                let stopped = lab.train(&[algorithm], rng.random_range(1..=28)).unwrap();
                assert!(matches!(stopped, Outcome::Stopped { .. }));
            }
            let lost = (fault >= 4).then(|| lab.files().into_keys().choose(rng).unwrap());
            lost.iter().for_each(|file| fs::remove_file(file).unwrap());

            let before = lab.files();
            match lab.resume("{}") {
                Ok(resumed) => assert_eq!(resumed, outcome, "{algorithm} without {lost:?}"),
                Err(error) => {
                    assert!(lost.is_some() && lab.files() == before, "{error}");
                    continue;
                }
            }
            let ((weights, rows, episodes), expected) = (lab.result(), whole.result());
            assert_eq!(weights, expected.0, "{algorithm} without {lost:?}");
            assert!(
                lost.is_some() || (rows, episodes) == (expected.1, expected.2),
                "{algorithm}, fault {fault}"
            );
            let is_stray = |file: &PathBuf| {
                file.to_string_lossy().contains("agent_epoch")
                    && file.extension() == Some("bk".as_ref())
            };
            assert!(!lab.files().keys().any(is_stray));
        }
    }
}

#[test]
fn a_diverged_run_saves_nothing_bad_and_goes_on_with_a_lower_rate() {
    for algorithm in ALGORITHMS {
        let lab = Lab::new();
        let error = lab.train(&[algorithm, "{lr: 1e39, run_epochs: 48}"], 0).unwrap_err();
        assert!(error.to_string().contains("training diverged"), "{error}");
        assert!(matches!(lab.resume("{lr: 0.001}").unwrap(), Outcome::Finished(_)));
    }
}

#[test]
fn a_run_that_lost_its_checkpoints_is_refused_and_a_setting_that_cannot_change_is_named() {
    let lab = Lab::new();
    lab.train(&[ALGORITHMS[1]], 0).unwrap();
    let error = lab.resume("{steps: 64, normalize_observations: false}").unwrap_err().to_string();
    assert!(error.contains("`normalize_observations` was true and is now false"), "{error}");

    fs::remove_dir_all(lab.folder.path().join("checkpoints")).unwrap();
    for file in [".run_is_over", "summary.json"] {
        let before = lab.files();
        assert_eq!(lab.resume("{steps: 64}").unwrap_err().kind(), ErrorKind::BadInput);
        assert!(lab.files() == before);
        fs::remove_file(lab.folder.path().join(file)).unwrap();
    }
    assert!(lab.resume("{}").unwrap_err().to_string().contains("which is missing"));
}

#[test]
fn a_new_run_replaces_no_file_of_an_old_one() {
    let lab = Lab::new();
    lab.train(&[ALGORITHMS[0]], 0).unwrap();
    fs::remove_file(lab.folder.path().join("config.yaml")).unwrap();
    let entries = fs::read_dir(lab.folder.path()).unwrap().map(|entry| entry.unwrap().file_name());
    let written: Vec<_> = entries.filter(|name| name != ".lock" && name != ".format").collect();
    assert!(written.len() >= 8, "{written:?}");

    for name in written {
        let other = Lab::new();
        fs::rename(lab.folder.path().join(&name), other.folder.path().join(&name)).unwrap();
        let (before, error) = (other.files(), other.train(&[ALGORITHMS[0]], 0).unwrap_err());
        assert_eq!(error.kind(), ErrorKind::BadInput);
        assert!(error.to_string().contains(name.to_str().unwrap()), "{error}");
        assert!(other.files() == before);
    }
    fs::create_dir(lab.folder.path().join("checkpoints")).unwrap();
    lab.train(&[ALGORITHMS[0]], 0).unwrap();
}

#[test]
fn fewer_steps_than_were_taken_are_refused() {
    let lab = Lab::new();
    let Outcome::Stopped { steps, .. } = lab.train(&[ALGORITHMS[0]], 2).unwrap() else {
        panic!("it did not stop")
    };
    let before = lab.files();
    let error = lab.resume(&format!("{{steps: {}}}", steps - 1)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadInput);
    assert!(error.to_string().contains(&format!("the run is at step {steps}")), "{error}");
    assert!(lab.files() == before);
    assert!(matches!(lab.resume(&format!("{{steps: {steps}}}")).unwrap(), Outcome::Finished(_)));
}

#[test]
fn what_cannot_fit_in_memory_is_refused_at_once() {
    for (algorithm, huge, setting) in [
        (3, "{steps: 1e15, buffer_size: 1e15}", "`buffer_size`"),
        (
            2,
            "{batch_size: 1e6, policy: {hidden: [16384, 1, 16384, 1, 16384, 1, 16384, 1, 16384, 1, 16384, 1, 16384, 1, 16384]}}",
            "`batch_size`",
        ),
    ] {
        let lab = Lab::new();
        let error = lab.train(&[ALGORITHMS[algorithm], huge], 0).unwrap_err();
        assert!(error.to_string().contains(setting) && lab.files().is_empty(), "{error}");
    }
}

/// Images of floats, from a simulator that can exist only once.
struct Licensed(Arc<AtomicBool>);

impl Drop for Licensed {
    fn drop(&mut self) {
        self.0.store(false, SeqCst);
    }
}

impl Env for Licensed {
    fn observation_space(&self) -> Space {
        Space::uniform_box(0f32, 1.0, &[1, 36, 36]).unwrap()
    }

    fn action_space(&self) -> Space {
        Space::discrete(2).unwrap()
    }

    fn reset(&mut self, _: Option<u64>, out: &mut Observation) -> Result<(), Error> {
        out.set(&[0.5f32; 36 * 36])
    }

    fn step(&mut self, _: &Sample, _: &mut Observation) -> Result<Step, Error> {
        Ok(Step::new(1.0))
    }
}

#[test]
fn an_endless_env_of_float_images_that_exists_once_is_evaluated() {
    let (mut lab, is_taken) = (Lab::new(), Arc::new(AtomicBool::new(false)));
    let make = move || match is_taken.swap(true, SeqCst) {
        true => Err(Error::other("the licence is taken")),
        false => Ok(Licensed(is_taken.clone())),
    };
    lab.catalog.envs_mut().register("Licensed", make).unwrap();
    let own = "{env: Licensed, steps: 4, eval_every: null, eval_max_steps: 7, normalize_observations: true}";
    let Outcome::Finished(evaluation) = lab.train(&[ALGORITHMS[0], own], 0).unwrap() else {
        panic!("it stopped")
    };
    assert_eq!((evaluation.episodes, evaluation.cut, evaluation.mean), (2, 2, 7.0));
    let policy = TrainedPolicy::load(&lab.catalog, lab.folder.path()).unwrap();
    assert_eq!(policy.evaluate(2, |_| {}).unwrap(), evaluation);
}

#[test]
fn a_checkpoint_that_fails_in_the_background_fails_the_run_and_the_last_one_stays() {
    let folder = tempfile::tempdir().unwrap();
    let (checkpoints, world) = (folder.path().join("checkpoints"), World::single());
    let mut layers = Layers::new();
    layers.text("own", crate::PPO).unwrap();
    layers.text("shared", "{env: Mine-v0, device: cpu, run_epochs: 4, steps: 128}").unwrap();
    let run = Run::new(crate::catalog().settings(&layers).unwrap(), folder.path(), &world).unwrap();
    // This file is written only by the thread that commits, between an epoch's version and its state.
    let info = checkpoints.join("info_for_import_script.json");
    let block = |visit: &mut Visit| {
        if visit.row().step() == 64 {
            fs::remove_file(&info).and_then(|()| fs::create_dir(&info))?;
        }
        Ok(())
    };
    let error = run.train_with(&Shutdown::new(), |_| {}, block).unwrap_err().to_string();
    assert!(error.contains("info_for_import_script.json"), "{error}");

    fs::remove_dir(info).unwrap();
    let (mut start, catalog) = (None, crate::catalog());
    let watch = |event: Event| {
        if let Event::Started { steps, .. } = event {
            start = Some(steps);
        }
    };
    let run = Run::resume(&catalog, folder.path(), &Layers::new(), &world).unwrap();
    run.train(&Shutdown::new(), watch).unwrap();
    assert_eq!(start, Some(32));
}
