//! Calls to running envs, and their schedules.

use serde_json::{Value, json};
use stoke_envs::{
    Call, Env, EnvConfig, EnvSchedule, Error, Observation, PythonWrapper, Registry, Result,
    Scheduled, Step, SyncVecEnv, TimeLimit, VecEnv,
};
use stoke_spaces::{Sample, Space};

use crate::gym_support::{assert_mentions, choose, make_vec, play, stateful};

/// Its reward is its attribute `prize`. It cannot save its state.
struct Prize(f64);

impl Env for Prize {
    fn observation_space(&self) -> Space {
        Space::discrete(1).unwrap()
    }

    fn action_space(&self) -> Space {
        self.observation_space()
    }

    fn reset(&mut self, _: Option<u64>, _: &mut Observation) -> Result<()> {
        Ok(())
    }

    fn step(&mut self, _: &Sample, _: &mut Observation) -> Result<Step> {
        Ok(Step::new(self.0))
    }

    fn call(&mut self, call: &Call) -> Result<Value> {
        match call {
            _ if call.name() != "prize" => return Err(Error::no_such_name(call)),
            Call::Set { value, .. } => self.0 = value.as_f64().unwrap(),
            _ => {}
        }
        Ok(self.0.into())
    }
}

fn calls(schedule: Value) -> Result<Vec<(u64, Call)>> {
    serde_json::from_value::<EnvSchedule>(schedule).unwrap().calls()
}

fn prizes(schedule: Value) -> Result<Scheduled> {
    let envs = [(); 2].map(|()| TimeLimit::new(Prize(0.0), 3).unwrap());
    Scheduled::new(Box::new(SyncVecEnv::new(envs.into())?), calls(schedule)?)
}

fn rewards(envs: &mut Scheduled, steps: usize) -> Vec<f32> {
    (0..steps).map(|_| envs.step(&choose(envs, &[0, 0])).unwrap().rewards()[1]).collect()
}

#[test]
fn a_schedule_counts_the_steps_of_all_envs_and_outlasts_a_restart() {
    let schedule = json!([
        {"step": 4, "until": 12, "ramp": {"prize": [2.0, 6.0]}},
        {"step": 0, "set": {"prize": 1}},
    ]);
    let mut envs = prizes(schedule.clone()).unwrap();
    envs.reset(0).unwrap();
    // Several changes of a short ramp fall on one step, and the last of them counts.
    assert_eq!(rewards(&mut envs, 4), [1.0, 1.0, 2.48, 3.48]);

    let mut resumed = prizes(schedule).unwrap();
    assert!(!resumed.restore(&envs.save()).unwrap());
    resumed.reset(0).unwrap();
    assert_eq!(rewards(&mut resumed, 4), [4.48, 5.48, 6.0, 6.0]);

    let mut other = prizes(json!([{"step": 0, "set": {"prize": 2}}])).unwrap();
    assert_mentions(&other.restore(&envs.save()).unwrap_err(), &["has changed before step 8"]);
}

#[test]
fn a_faulty_schedule_is_refused_at_once() {
    let late = prizes(json!([{"step": 1_000_000, "set": {"price": 1}}])).unwrap_err();
    assert_mentions(&late, &["no attribute price"]);
    for stage in [json!({"step": 5, "until": 9}), json!({"step": 5, "ramp": {"prize": [0, 1]}})] {
        assert_mentions(&calls(json!([stage])).unwrap_err(), &["step 5", "`ramp`", "`until`"]);
    }
}

#[test]
#[ignore = "needs Python"]
fn calls_pass_through_wrappers_and_into_vector_envs() {
    let mut wrapped = stateful("gym", "Walk");
    wrapped.wrappers.push(PythonWrapper::new("gymnasium.wrappers.RecordEpisodeStatistics"));
    wrapped.workers = Some(2);
    for config in [wrapped, stateful("vector", "walks").with_kwarg("mode", "SameStep")] {
        let mut envs = make_vec(&config, 2);
        // The env calls `goal.sum()`, so the list must have become an array.
        envs.call(&Call::set("goal", json!([1, 2.5]))).unwrap();
        let added = envs.call(&Call::method("add_obstacle", [json!(3), json!(4)])).unwrap();
        assert_eq!(added, vec![json!({"count": 1, "sizes": [3, 4]}); 2]);
        assert_eq!(envs.reset(0).unwrap().observations().row::<f64>(1).unwrap()[2], 4.5);
        assert_mentions(&envs.call(&Call::set("wnid", 1)).unwrap_err(), &["no attribute wnid"]);
    }

    let mut hopper = Registry::builtin().make("gym:Hopper-v5").unwrap();
    hopper.call(&Call::set("model.opt.gravity", json!([0, 0, -1.5]))).unwrap();
    assert_eq!(hopper.call(&Call::get("model.opt.gravity")).unwrap(), json!([0.0, 0.0, -1.5]));

    let mut game = make_vec(&EnvConfig::new("pettingzoo:mpe2.simple_spread_v4"), 1);
    game.call(&Call::set("max_cycles", 2)).unwrap();
    game.reset(0).unwrap();
    play(&mut *game, 2, 0);
    assert_eq!(game.last_step().episodes().len(), 3);
}

#[test]
#[ignore = "needs Python"]
fn a_schedule_makes_each_call_once_across_a_restore() {
    let scheduled = || {
        let schedule = json!([
            {"step": 0, "call": {"add_obstacle": {"name": "first"}}},
            {"step": 10, "call": {"add_obstacle": null}},
            {"step": 0, "until": 100, "ramp": {"wind": [0, 5]}},
        ]);
        let envs = make_vec(&stateful("gym", "Walk"), 2);
        let mut envs = Scheduled::new(envs, calls(schedule).unwrap()).unwrap();
        envs.reset(0).unwrap();
        envs
    };
    let (mut whole, mut resumed) = (scheduled(), scheduled());
    play(&mut whole, 23, 0);
    assert!(resumed.restore(&whole.save()).unwrap());
    assert_eq!(play(&mut resumed, 40, 1), play(&mut whole, 40, 1));
    assert_eq!(resumed.call(&Call::get("obstacles")).unwrap()[0], json!(["first", "rock"]));
}
