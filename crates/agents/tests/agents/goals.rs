//! Hindsight replay, on a goal env in Rust.

use rand::RngExt;
use serde_json::Value;
use stoke_agents::{Dqn, DqnConfig};
use stoke_envs::{Call, Env, Error, Observation, Registry, Result, Step, TimeLimit};
use stoke_learner::check_agent;
use stoke_rng::Rng;
use stoke_rollout::{ActionChoice, Collector, Hindsight, ReplayBuffer};
use stoke_spaces::{Sample, Space};

use crate::fixture::{device, one_env};

const STEPS: u64 = 4;

/// A counter that starts at a multiple of 10, rises by 1 at each step, and never reaches its goal of -1. A step costs
/// the distance from the goal, times `scale`.
struct Counter {
    state: (Rng, f32),
    scale: f64,
}

impl Counter {
    fn show(&self, out: &mut Observation) -> Result<()> {
        let goals = [("achieved_goal", self.state.1), ("desired_goal", -1.0)];
        *out.sample_mut() =
            Sample::dict(goals.map(|(key, value)| (key, Sample::vector(&[value]))))?;
        Ok(())
    }
}

impl Env for Counter {
    fn observation_space(&self) -> Space {
        let goal = Space::uniform_box(-1f32, 1e4, &[1]).unwrap();
        Space::dict([("achieved_goal", goal.clone()), ("desired_goal", goal)]).unwrap()
    }

    fn action_space(&self) -> Space {
        Space::discrete(2).unwrap()
    }

    fn reset(&mut self, seed: Option<u64>, out: &mut Observation) -> Result<()> {
        let mut rng = seed.map_or(self.state.0.clone(), Rng::new);
        let start = 10.0 * rng.random_range(0..100) as f32;
        self.state = (rng, start);
        self.show(out)
    }

    fn step(&mut self, _: &Sample, out: &mut Observation) -> Result<Step> {
        self.state.1 += 1.0;
        self.show(out).map(|()| Step::new(-self.scale * f64::from(self.state.1 + 1.0)))
    }

    fn call(&mut self, call: &Call) -> Result<Value> {
        let Call::Query { args, .. } = call else { return Err(Error::other("no such call")) };
        let [achieved, desired] =
            [0, 1].map(|at| serde_json::from_value::<Vec<[f64; 1]>>(args[at].clone()).unwrap());
        Ok(achieved.iter().zip(desired).map(|([a], [d])| -(a - d).abs()).collect())
    }

    fn save(&self) -> Option<Value> {
        serde_json::to_value(&self.state).ok()
    }

    fn restore(&mut self, state: &Value) -> Result<()> {
        self.state = serde_json::from_value(state.clone()).map_err(Error::other)?;
        Ok(())
    }
}

fn registry() -> Registry {
    let mut envs = Registry::builtin();
    for (id, scale) in [("Counter-v0", 1.0), ("Scaled-v0", 2.0)] {
        envs.register(id, move || {
            TimeLimit::new(Counter { state: (Rng::new(0), 0.0), scale }, STEPS)
        })
        .unwrap();
    }
    envs
}

fn config() -> DqnConfig {
    let mut config = DqnConfig::default();
    (config.steps, config.learning_starts, config.num_envs, config.hindsight_goals) = (64, 8, 2, 4);
    (config.batch_size, config.policy.hidden) = (64, Some(vec![8]));
    config
}

#[test]
fn new_goals_are_drawn_evenly_from_the_rest_of_the_episode() {
    let envs = || registry().make_vec("Counter-v0", 2).unwrap();
    let (agent, rng) =
        (Dqn::new(config(), envs(), &device(), Rng::new(0)).unwrap(), &mut Rng::new(0));
    let mut collector = Collector::new(envs(), &device(), 0).unwrap();
    // It has dropped a part of its oldest episodes.
    let mut buffer = ReplayBuffer::new(&collector, 22).unwrap();
    for _ in 0..5 * STEPS {
        collector.step(&*agent.algorithm().online, ActionChoice::Mode, &mut [&mut buffer]).unwrap();
    }
    let (hindsight, indices) =
        (Hindsight::new(&mut collector, 3).unwrap(), buffer.sample_indices(8000, rng).unwrap());
    let batch = hindsight.transitions(&buffer, &indices, 0.9, &mut collector, rng).unwrap();
    let [before, after, rewards] = [batch.observations, batch.next_observations, batch.rewards]
        .map(|it| it.try_into_vec_as::<f32>().unwrap());

    // For the second step of an episode: how often the goal is the real one, or 1, 2 or 3 steps ahead.
    let mut counts = [0.0_f64; 4];
    for ((before, after), reward) in before.chunks(2).zip(after.chunks(2)).zip(rewards) {
        assert_eq!(
            [after[0], after[1], reward],
            [before[0] + 1.0, before[1], -(after[0] - after[1]).abs()]
        );
        let (time, ahead) =
            (before[0] % 10.0, if before[1] < 0.0 { 0.0 } else { before[1] - before[0] });
        assert!(before[1] < 0.0 || (1.0..=STEPS as f32 - time).contains(&ahead), "{before:?}");
        counts[ahead as usize % 4] += f64::from(time == 1.0);
    }
    let total: f64 = counts.iter().sum();
    assert!(counts.iter().all(|count| (count / total - 0.25).abs() < 0.04), "{counts:?}");
}

#[test]
fn it_resumes_with_priorities_and_normalisation() {
    let mut config = config();
    (config.prioritized_replay, config.normalize_observations) = (true, true);
    check_agent::<Dqn>(&config, &registry(), "Counter-v0", &device()).unwrap();
}

#[test]
fn what_would_give_wrong_rewards_is_refused() {
    let mut plain = config();
    plain.num_envs = 1;
    let error =
        Dqn::new(plain.clone(), one_env("CartPole-v1"), &device(), Rng::new(0)).unwrap_err();
    assert!(error.to_string().contains("`achieved_goal` and `desired_goal`"), "{error}");

    let error = check_agent::<Dqn>(&config(), &registry(), "Scaled-v0", &device()).unwrap_err();
    assert!(error.to_string().contains("no wrapper changes"), "{error}");

    plain.n_steps = 3;
    let error = check_agent::<Dqn>(&plain, &registry(), "Counter-v0", &device()).unwrap_err();
    assert!(error.to_string().contains("`n_steps` must be 1"), "{error}");
}
