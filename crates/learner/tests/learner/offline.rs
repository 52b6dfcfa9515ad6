//! What the offline driver makes of a file.

use std::collections::BTreeMap;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use stoke_ckpt::{Checkpoint, Writer};
use stoke_envs::Registry;
use stoke_learner::{AgentResult, Context, OfflineAgent, OfflineConfig, Result, check_agent};
use stoke_rng::Rng;
use stoke_rollout::ReplayBatch;

use crate::device;
use crate::spy::{Config, Script, Spy};

struct Cloning;

impl Script for Cloning {
    type Driver = OfflineConfig;
    type Batch = ReplayBatch;

    fn update(spy: &mut Spy<Self>, batch: ReplayBatch, context: &Context) -> AgentResult<()> {
        context.log("action", batch.actions.clone());
        context.log("square", batch.observations.clone().square());
        context.log("discount", batch.discounts);
        spy.imitate(batch.observations, batch.actions).map(drop)
    }
}

type Change = fn(&mut Arrays);
type Arrays = BTreeMap<&'static str, (Vec<usize>, Vec<f64>)>;

/// Writes two terminal steps of Pendulum, whose actions are from -2 to 2, and returns the settings for them.
fn write(path: &Path, change: impl FnOnce(&mut Arrays)) -> Config<OfflineConfig> {
    let seen = (vec![2, 3], vec![0.0, 0.2, 1.0, 1.0, 0.4, 7.0]);
    let mut arrays = Arrays::from([
        ("observations", seen.clone()),
        ("next_observations", seen),
        ("actions", (vec![2, 1], vec![1.0, 1.0])),
        ("rewards", (vec![2], vec![0.0, -1.0])),
        ("terminations", (vec![2], vec![1.0, 1.0])),
        ("truncations", (vec![2], vec![0.0, 0.0])),
    ]);
    change(&mut arrays);
    let bytes =
        |values: &[f64]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let arrays: Vec<_> =
        arrays.into_iter().map(|(key, (shape, values))| (key, shape, bytes(&values))).collect();
    let views = arrays.iter().map(|(key, shape, bytes)| {
        (*key, TensorView::new(Dtype::F64, shape.clone(), bytes).unwrap())
    });
    safetensors::serialize_to_file(views, None, path).unwrap();
    let mut config = Config::<OfflineConfig>::default();
    (config.dataset, config.steps, config.batch_size, config.normalize_observations) =
        (Some(path.into()), 50, 8, true);
    config
}

fn agent(config: Config<OfflineConfig>) -> Result<OfflineAgent<Spy<Cloning>>> {
    OfflineAgent::new(
        config,
        Registry::builtin().make_vec("Pendulum-v1", 1)?,
        &device(),
        Rng::new(0),
    )
}

#[test]
fn batches_are_normalised_and_their_actions_are_the_policys() {
    let folder = tempfile::tempdir().unwrap();
    let config = write(&folder.path().join("data.safetensors"), |_| {});
    let mut agent = agent(config.clone()).unwrap();
    while !agent.is_finished() {
        let stats = agent.step().unwrap();
        assert_eq!((stats.get("action"), stats.get("discount")), (Some(0.5), Some(0.0)));
        // Each of two values lies one deviation from their mean.
        assert!((stats.get("square").unwrap() - 1.0).abs() < 1e-4);
    }
    assert_eq!((agent.steps(), agent.updates()), (50, 50));
    let (mean, _) = agent.envs().normalization().unwrap().observation_moments("").unwrap();
    assert_eq!([mean[0], mean[2]], [0.5, 4.0]);
    check_agent::<OfflineAgent<Spy<Cloning>>>(
        &config,
        &Registry::builtin(),
        "Pendulum-v1",
        &device(),
    )
    .unwrap();
}

#[test]
fn a_file_that_does_not_fit_is_refused_by_its_fault() {
    let folder = tempfile::tempdir().unwrap();
    let changes: [(Change, &str); 5] = [
        (|arrays| drop(arrays.remove("terminations")), "terminations"),
        (
            |arrays| drop(arrays.insert("observations", (vec![3, 2], vec![0.0; 6]))),
            "needs 2 rows of 3",
        ),
        (
            |arrays| drop(arrays.insert("actions", (vec![2], vec![0.0, 3.0]))),
            "action 3 lies outside",
        ),
        (|arrays| drop(arrays.insert("rewards", (vec![2], vec![0.0, f64::NAN]))), "NaN"),
        (|arrays| drop(arrays.insert("rewards", (vec![0], vec![]))), "holds no step"),
    ];
    for (change, expected) in changes {
        let error =
            agent(write(&folder.path().join("data.safetensors"), change)).unwrap_err().to_string();
        assert!(error.contains(expected) && error.contains("data.safetensors"), "{error}");
    }
    assert!(agent(Config::default()).unwrap_err().to_string().contains("the setting `dataset`"));
}

#[test]
fn a_resume_on_other_data_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let [data, state] = ["data.safetensors", "state"].map(|name| folder.path().join(name));
    let (first, mut writer) = (agent(write(&data, |_| {})).unwrap(), Writer::new());
    first.save(&mut writer).unwrap();
    writer.save(&state).unwrap();
    let mut second =
        agent(write(&data, |arrays| drop(arrays.insert("rewards", (vec![2], vec![0.0; 2])))))
            .unwrap();
    let error = second.restore(&Checkpoint::open(state).unwrap()).unwrap_err();
    assert!(error.to_string().contains("other data"), "{error}");
}
