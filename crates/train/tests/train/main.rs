//! The run as a library.

mod ending;
mod faults;
mod own_agent;

use std::path::Path;

use stoke_agents::Ppo;
use stoke_envs::{Observation, Pendulum, TimeLimit, VecEnv};
use stoke_rng::derive_seed;
use stoke_spaces::{Batch, Space};
use stoke_train::{
    Catalog, ErrorKind, Event, Layers, Outcome, Run, Settings, Shutdown, TrainedPolicy, World,
};

const PPO: &str = "{algo: ppo, steps: 64, num_envs: 2, rollout_steps: 16, batch_size: 16, sequence_length: 4, update_epochs: 1,
    normalize_observations: true, policy: {hidden: [8], lstm: 4}}";

fn catalog() -> Catalog {
    let mut catalog = Catalog::builtin();
    catalog.envs_mut().register("Mine-v0", || TimeLimit::new(Pendulum::new(), 12)).unwrap();
    catalog
}

fn settings(yaml: &str) -> Settings {
    let (mut layers, shared) =
        (Layers::new(), "{env: Mine-v0, seed: 3, device: cpu, run_epochs: 1, eval_episodes: 1}");
    catalog().settings(layers.text("shared", shared).unwrap().text("own", yaml).unwrap()).unwrap()
}

fn train(yaml: &str, folder: &Path) -> Outcome {
    Run::new(settings(yaml), folder, &World::single())
        .unwrap()
        .train(&Shutdown::new(), |_| {})
        .unwrap()
}

#[test]
fn a_loaded_policy_acts_on_raw_observations_as_evaluation_does() {
    for yaml in
        [PPO, "{algo: sac, steps: 8, learning_starts: 4, batch_size: 4, policy: {hidden: [8]}}"]
    {
        let folder = tempfile::tempdir().unwrap();
        let Outcome::Finished(evaluation) = train(yaml, folder.path()) else {
            panic!("it stopped")
        };
        let mut policy = TrainedPolicy::load(&catalog(), folder.path()).unwrap();
        assert_eq!(policy.evaluate(1, |_| {}).unwrap(), evaluation);

        let mut envs = catalog().envs().make_vec("Mine-v0", 1).unwrap();
        let mut seen = Observation::new(envs.observation_space());
        // The second episode shows that the memory of the first is gone.
        for _ in 0..2 {
            policy.start_episode();
            let mut step = envs.reset(derive_seed(3, 1)).unwrap();
            while step.episodes().is_empty() {
                step.observations().read_row(0, seen.sample_mut()).unwrap();
                step = envs.step(&Batch::stack([&policy.act(&seen).unwrap()]).unwrap()).unwrap();
            }
            assert_eq!(step.episodes()[0].total_reward, evaluation.mean);
        }
        let mut row = Batch::stack([seen.sample()]).unwrap();
        row.as_mut_slice::<f32>().unwrap()[0] = f32::NAN;
        row.read_row(0, seen.sample_mut()).unwrap();
        assert!(policy.act(&seen).unwrap_err().to_string().contains("NaN"));
        let stranger = Observation::new(&Space::discrete(3).unwrap());
        assert_eq!(policy.act(&stranger).unwrap_err().kind(), ErrorKind::BadInput);
    }
}

#[test]
fn a_request_stops_a_run_and_a_resume_ends_it_alike() {
    let (whole, parts) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (shutdown, world) = (Shutdown::new(), World::single());
    let stop = |event: Event| {
        if let Event::Advanced { .. } = event {
            shutdown.request();
        }
    };
    let stopped =
        Run::new(settings(PPO), parts.path(), &world).unwrap().train(&shutdown, stop).unwrap();
    assert!(matches!(stopped, Outcome::Stopped { steps: 32, exit_code: 143, .. }), "{stopped:?}");

    let resume = || Run::resume(&catalog(), parts.path(), &Layers::new(), &world);
    assert_eq!(
        resume().unwrap().train(&Shutdown::new(), |_| {}).unwrap(),
        train(PPO, whole.path())
    );
    assert_eq!(resume().unwrap_err().kind(), ErrorKind::Over);
}

#[test]
fn what_a_catalog_lacks_or_has_already_is_named() {
    let mut layers = Layers::new();
    let unknown =
        catalog().settings(layers.text("mine", "{algo: iql, env: Mine-v0}").unwrap()).unwrap_err();
    assert!(unknown.to_string().contains("only ppo, sac, dqn"), "{unknown}");
    let mut own = catalog();
    own.register::<Ppo>().unwrap();
    assert_eq!(own.algorithms().count(), catalog().algorithms().count());
    assert!(own.register::<Ppo>().unwrap_err().to_string().contains("ppo already"));

    let folder = tempfile::tempdir().unwrap();
    train(PPO, folder.path());
    let policy = TrainedPolicy::load(&Catalog::builtin(), folder.path()).unwrap();
    let error = policy.evaluate(1, |_| {}).unwrap_err();
    assert!(error.to_string().contains("Mine-v0"), "{error}");
}
