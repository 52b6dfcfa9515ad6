use stoke_envs::{
    CartPole, Env, Error, Observation, Pendulum, Registry, Step, SyncVecEnv, TimeLimit, VecEnv,
};
use stoke_rng::{Rng, derive_seed};
use stoke_spaces::{Batch, Sample, Space};

const WAIT: i64 = 0;
const FAIL: i64 = 1;
const SHORT_MASK: i64 = 2;
const WRONG_TYPE: i64 = 3;
/// The count from which a step leads to no allowed action.
const LAST_MOVE: i64 = 50;

/// Observes its step count, earns 1 a step, and terminates after `length` steps.
struct Counter {
    count: i64,
    length: i64,
}

impl Env for Counter {
    fn observation_space(&self) -> Space {
        Space::discrete(100).unwrap()
    }

    fn action_space(&self) -> Space {
        Space::discrete(4).unwrap()
    }

    fn reset(&mut self, _seed: Option<u64>, out: &mut Observation) -> Result<(), Error> {
        self.count = 0;
        out.info_mut().set("fresh", 1.0);
        out.set_action_mask(&[true, false, false, false]);
        out.set(&[self.count])
    }

    fn step(&mut self, action: &Sample, out: &mut Observation) -> Result<Step, Error> {
        match action.as_discrete()? {
            FAIL => return Err(Error::other("the simulator stalled")),
            SHORT_MASK => out.set_action_mask(&[true]),
            WAIT if self.count == LAST_MOVE => out.set_action_mask(&[false; 4]),
            WRONG_TYPE => out.set(&[0.5_f32])?,
            _ => {}
        }
        self.count += 1;
        out.info_mut().set("count", -1.0);
        out.info_mut().set("count", self.count as f64);
        out.set(&[self.count])?;
        Ok(Step::new(1.0).with_terminated(self.count == self.length))
    }
}

/// Counters of the given (length, time limit), already reset.
fn counters(settings: &[(i64, u64)]) -> SyncVecEnv {
    let make = |&(length, limit)| TimeLimit::new(Counter { count: 0, length }, limit).unwrap();
    let mut envs = SyncVecEnv::new(settings.iter().map(make).collect()).unwrap();
    envs.reset(0).unwrap();
    envs
}

fn actions(values: &[i64]) -> Batch {
    let mut batch = Batch::zeros(&Space::discrete(4).unwrap(), values.len());
    batch.set(values).unwrap();
    batch
}

fn integers(batch: &Batch) -> &[i64] {
    batch.as_slice().unwrap()
}

#[test]
fn three_step_episodes_have_length_and_return_three() {
    let mut envs = counters(&[(3, 50)]);
    let mut episodes = Vec::new();
    for _ in 0..9 {
        let step = envs.step(&actions(&[WAIT])).unwrap();
        assert_eq!(step.rewards(), [1.0]);
        episodes
            .extend(step.episodes().iter().map(|episode| (episode.length, episode.total_reward)));
    }
    assert_eq!(episodes, [(3, 3.0); 3]);
}

#[test]
fn an_ending_step_resets_and_keeps_flags_and_final_observations() {
    let mut envs = counters(&[(50, 50), (2, 50), (50, 2), (2, 2), (1, 50)]);
    let wait = actions(&[WAIT; 5]);
    envs.step(&wait).unwrap();

    let step = envs.step(&wait).unwrap();
    assert_eq!(step.terminated(), [false, true, false, true, true]);
    assert_eq!(step.truncated(), [false, false, true, true, false]);
    assert_eq!(integers(step.observations()), [2, 0, 0, 0, 0]);
    assert!(step.episodes().iter().map(|episode| episode.env).eq([1, 2, 3, 4]));
    assert_eq!(integers(step.final_observations()), [2, 2, 2, 1]);

    let step = envs.step(&wait).unwrap();
    assert_eq!(step.terminated(), [false, false, false, false, true]);
    assert_eq!(step.truncated(), [false; 5]);
    assert_eq!(integers(step.observations()), [3, 1, 1, 1, 0]);
    assert_eq!(integers(step.final_observations()), [1]);
}

#[test]
fn info_belongs_to_the_step_and_the_mask_to_the_next_action() {
    let mut envs = counters(&[(2, 50)]);
    let first_mask = Some(&[true, false, false, false][..]);
    assert!(envs.last_step().info(0).iter().eq([("fresh", 1.0)]));
    assert_eq!(envs.last_step().action_mask(0), first_mask);

    let step = envs.step(&actions(&[WAIT])).unwrap();
    assert!(step.info(0).iter().eq([("count", 1.0)]));
    assert_eq!(step.action_mask(0), None);

    let step = envs.step(&actions(&[WAIT])).unwrap();
    assert_eq!((step.info(0).get("count"), step.info(0).get("fresh")), (Some(2.0), None));
    assert_eq!(step.action_mask(0), first_mask);
}

#[test]
fn a_reset_forgets_finished_and_unfinished_episodes() {
    let mut envs = counters(&[(1, 50), (2, 50)]);
    let wait = actions(&[WAIT; 2]);
    envs.step(&wait).unwrap();
    let step = envs.reset(0).unwrap();
    assert_eq!((step.rewards(), step.terminated()), (&[0.0; 2][..], &[false; 2][..]));
    assert!(step.episodes().is_empty() && step.final_observations().is_empty());
    envs.step(&wait).unwrap();
    let episode = envs.step(&wait).unwrap().episodes()[1];
    assert_eq!((episode.length, episode.total_reward), (2, 2.0));
}

#[test]
fn each_env_runs_as_a_lone_env_with_its_derived_seed() {
    let registry = Registry::builtin();
    for id in registry.ids() {
        let mut envs = registry.make_vec(id, 3).unwrap();
        for index in 0..3 {
            let mut lone = registry.make(id).unwrap();
            let mut seen = Observation::new(envs.observation_space());
            lone.reset(Some(derive_seed(7, index as u64)), &mut seen).unwrap();
            envs.reset(7).unwrap();
            let mut rng = Rng::new(0);
            for _ in 0..450 {
                let row = envs.last_step().observations().row::<f32>(index).unwrap();
                assert_eq!(row, seen.sample().as_slice::<f32>().unwrap());
                let samples = [(); 3].map(|()| envs.action_space().sample(&mut rng));
                let mut batch = Batch::new(envs.action_space());
                samples.iter().for_each(|sample| batch.push(sample).unwrap());
                let step = lone.step(&samples[index], &mut seen).unwrap();
                assert_eq!(envs.step(&batch).unwrap().rewards()[index], step.reward as f32);
                if step.is_done() {
                    lone.reset(None, &mut seen).unwrap();
                }
            }
        }
        let first = envs.reset(0).unwrap().observations().clone();
        let second = envs.reset(1).unwrap().observations();
        assert_ne!(first.row::<f32>(0), first.row(1));
        assert_ne!(first.row::<f32>(1), second.row(0));
    }
}

#[test]
fn invalid_actions_move_no_env() {
    let mut envs = counters(&[(9, 9); 2]);
    let error = envs.step(&actions(&[WAIT, 4])).unwrap_err();
    assert_eq!(error.to_string(), "invalid action: 4 in row 1 is outside 0..=3");
    let error = envs.step(&actions(&[WAIT])).unwrap_err();
    assert!(matches!(error, Error::ActionCount { expected: 2, found: 1 }));
    assert_eq!(integers(envs.step(&actions(&[WAIT; 2])).unwrap().observations()), [1, 1]);

    let mut envs = Registry::builtin().make_vec("Pendulum-v1", 2).unwrap();
    let mut torques = Batch::zeros(envs.action_space(), 2);
    assert!(matches!(envs.step(&torques), Err(Error::NeedsReset)));
    envs.reset(0).unwrap();
    for torque in [f32::NAN, f32::INFINITY, -2.5] {
        torques.set(&[0.0, torque]).unwrap();
        assert!(matches!(envs.step(&torques), Err(Error::InvalidAction(_))));
    }
}

#[test]
fn a_failing_env_is_named_and_needs_a_reset() {
    let mut envs = counters(&[(9, 9); 2]);
    for (action, message) in [
        (FAIL, "env 1: the simulator stalled"),
        (SHORT_MASK, "env 1: expected an action mask of 4 entries, found 1"),
        (WRONG_TYPE, "env 1: invalid observation: expected elements of type i64, found f32"),
    ] {
        assert_eq!(envs.step(&actions(&[WAIT, action])).unwrap_err().to_string(), message);
        assert!(matches!(envs.step(&actions(&[WAIT; 2])), Err(Error::NeedsReset)));
        envs.reset(0).unwrap();
    }
}

#[test]
fn envs_must_exist_and_share_their_spaces() {
    assert!(SyncVecEnv::new(Vec::<CartPole>::new()).is_err());
    let mixed: Vec<Box<dyn Env>> = vec![Box::new(CartPole::new()), Box::new(Pendulum::new())];
    let message = SyncVecEnv::new(mixed).unwrap_err().to_string();
    assert!(message.starts_with("env 1 has the observation space Box("), "{message}");
}

#[test]
fn a_mask_must_allow_an_action_unless_the_episode_is_over() {
    for (length, expected) in
        [(LAST_MOVE + 1, None), (99, Some("env 0: invalid mask: it allows no action"))]
    {
        let mut envs = counters(&[(length, 99)]);
        let error = (0..=LAST_MOVE).find_map(|_| envs.step(&actions(&[WAIT])).err());
        assert_eq!(error.map(|error| error.to_string()).as_deref(), expected);
    }
}
