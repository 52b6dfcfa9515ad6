use serde_json::json;
use stoke_envs::{
    Error, Moments, Normalization, Normalize, NormalizeConfig, Registry, Scaling, SyncVecEnv,
    VecEnv,
};
use stoke_spaces::{Batch, DType, Space};

use crate::support::{Script, reloaded};

fn config() -> NormalizeConfig {
    serde_json::from_value(json!({"observations": true, "returns": true, "gamma": 0.5})).unwrap()
}

fn vector(envs: Vec<Script>) -> Box<dyn VecEnv> {
    Box::new(SyncVecEnv::new(envs).unwrap())
}

fn wait(envs: &impl VecEnv) -> Batch {
    Batch::zeros(envs.action_space(), envs.num_envs())
}

/// Observes 12 and 8 in turn, as `f64`.
fn seesaw() -> Script {
    let env = Script::new(Space::uniform_box(0.0, 99.0, &[1]).unwrap(), |count, _, out| {
        out.set(&[[12.0, 8.0][count as usize % 2]])
    });
    Script { length: 1 << 20, reward: 5.0, ..env }
}

/// The mean and variance of `values` and a ten-thousandth of a standard normal sample.
fn moments(values: &[f64]) -> (f64, f64) {
    let count = values.len() as f64 + 1e-4;
    let mean = values.iter().sum::<f64>() / count;
    (mean, (values.iter().map(|x| x * x).sum::<f64>() + 1e-4) / count - mean * mean)
}

#[test]
fn mean_10_and_variance_4_turn_12_into_1_after_a_load() {
    let mut training = Normalize::new(vector(vec![seesaw()]), config()).unwrap();
    training.reset(0).unwrap();
    for _ in 0..1999 {
        training.step(&wait(&training)).unwrap();
    }
    let loaded = reloaded(training.normalization().unwrap());
    let (mean, variance) = loaded.observation_moments("").unwrap();
    assert!((mean[0] - 10.0).abs() < 1e-5 && (variance[0] - 4.0).abs() < 1e-5);

    let mut frozen = Normalize::frozen(vector(vec![seesaw(); 2]), loaded.clone()).unwrap();
    let first = frozen.reset(0).unwrap().observations().as_slice::<f32>().unwrap()[0];
    assert!((first - 1.0).abs() < 1e-5, "{first}");
    assert_eq!(frozen.step(&wait(&frozen)).unwrap().rewards(), [5.0; 2]);
    assert_eq!(frozen.normalization(), Some(&loaded));
}

#[test]
fn steps_follow_the_running_moments_and_episodes_stay_raw() {
    let idle = Script { tasks: 0, ..Script::counter() };
    let mut envs = Normalize::new(vector(vec![idle, Script::counter()]), config()).unwrap();
    envs.reset(0).unwrap();
    let (mut observed, mut returns) = (vec![0.0], Vec::new());
    let close = |found: f32, expected: f64| {
        assert!(
            (f64::from(found) - expected.clamp(-10.0, 10.0)).abs() < 1e-5,
            "{found} {expected}"
        );
    };
    for (observation, discounted) in [(1.0, 1.0), (2.0, 1.5), (0.0, 1.75)].repeat(2) {
        observed.push(observation);
        returns.push(discounted);
        let (mean, variance) = moments(&observed);
        let standard = |x: f64| (x - mean) / (variance + 1e-8).sqrt();
        let step = envs.step(&wait(&envs)).unwrap();
        close(step.observations().as_slice().unwrap()[1], standard(observation));
        close(step.rewards()[1], 1.0 / (moments(&returns).1 + 1e-8).sqrt());
        assert!(step.is_paused(0) && step.action_mask(1).is_some());
        assert_eq!(step.terminated(), [false, observation == 0.0]);
        if observation == 0.0 {
            close(step.final_observations().as_slice().unwrap()[0], standard(3.0));
            assert_eq!(step.episodes()[0].total_reward, 3.0);
        }
    }
}

#[test]
fn images_and_discrete_leaves_pass_through() {
    let space = Space::dict([
        ("cell", Space::discrete(9).unwrap()),
        ("image", Space::uniform_box(0_u8, 255, &[1, 36, 36]).unwrap()),
        ("ram", Space::uniform_box(0_u8, 255, &[2]).unwrap()),
        ("size", Space::uniform_box(0_i32, 99, &[1]).unwrap()),
    ]);
    let env = Script::new(space.unwrap(), |count, _, out| {
        out.sample_mut().get_mut("cell")?.set(&[count as i64])?;
        Ok(out.sample_mut().get_mut("image")?.set(&[200_u8; 36 * 36])?)
    });
    let mut envs = Normalize::new(vector(vec![Script { length: 1, ..env }]), config()).unwrap();
    envs.reset(0).unwrap();
    let last = envs.step(&wait(&envs)).unwrap().final_observations().clone();
    assert_eq!(last.get("cell").unwrap().as_slice::<i64>().unwrap(), [1]);
    assert_eq!(last.get("image").unwrap().as_slice::<u8>().unwrap(), [200; 36 * 36]);
    assert_eq!(last.get("ram").unwrap().dtype(), DType::F32);
    assert_eq!(last.get("size").unwrap().dtype(), DType::F32);
    envs.observation_space().check_batch(&last).unwrap();
}

#[test]
fn a_restored_run_continues_to_the_same_bits() {
    let make = || Normalize::new(Registry::builtin().make_vec("CartPole-v1", 3).unwrap(), config());
    let (mut envs, mut copy) = (make().unwrap(), make().unwrap());
    let actions = wait(&envs);
    envs.reset(0).unwrap();
    for _ in 0..15 {
        envs.step(&actions).unwrap();
    }
    assert!(copy.restore(&reloaded(&envs.save())).unwrap());
    assert_eq!(copy.last_step().observations(), envs.last_step().observations());
    for _ in 0..15 {
        let [a, b] = [&mut envs, &mut copy].map(|envs| format!("{:?}", envs.step(&actions)));
        assert_eq!(a, b);
    }
    assert!(copy.render(2).unwrap().is_some());
}

#[test]
fn statistics_are_saved_over_envs_that_cannot_save() {
    let make = || Normalize::new(vector(vec![Script { saves: false, ..seesaw() }]), config());
    let (mut envs, mut copy) = (make().unwrap(), make().unwrap());
    envs.reset(0).unwrap();
    assert_ne!(copy.normalization(), envs.normalization());
    assert!(!copy.restore(&reloaded(&envs.save())).unwrap());
    assert_eq!(copy.normalization(), envs.normalization());
}

#[test]
fn statistics_that_were_stored_without_bytes_leave_them_raw() {
    let stored = |moments| {
        json!({
            "config": {"observations": true, "returns": true, "gamma": 0.5, "clip": 10.0},
            "observations": [["", moments]],
            "returns": {"count": 1.0, "mean": [0.0], "variance": [1.0]},
        })
    };
    let of_bytes: Normalization = serde_json::from_value(stored(json!(null))).unwrap();
    let ram = || {
        let space = Space::uniform_box(0_u8, 255, &[1]).unwrap();
        vector(vec![Script::new(space, |_, _, out| out.set(&[200_u8]))])
    };
    let mut frozen = Normalize::frozen(ram(), of_bytes.clone()).unwrap();
    assert_eq!(frozen.reset(0).unwrap().observations().as_slice::<u8>().unwrap(), [200]);
    let error = Normalize::new(ram(), config()).unwrap().set_normalization(&of_bytes).unwrap_err();
    assert!(error.to_string().contains("bytes: false"), "{error}");

    // Where there are no bytes, the statistics fit the default settings.
    let moments = json!({"count": 9.0, "mean": [10.0], "variance": [4.0]});
    let of_floats: Normalization = serde_json::from_value(stored(moments)).unwrap();
    let mut envs = Normalize::new(vector(vec![seesaw()]), config()).unwrap();
    envs.reset(0).unwrap();
    envs.set_normalization(&of_floats).unwrap();
    let seen = envs.last_step().observations().as_slice::<f32>().unwrap()[0];
    assert!((seen - 1.0).abs() < 1e-5, "{seen}");
}

#[test]
fn unfit_settings_and_statistics_are_refused() {
    for bad in [json!({"gamma": 1.5}), json!({"clip": 0}), json!({"clip": 1e300})] {
        let result = Normalize::new(vector(vec![seesaw()]), serde_json::from_value(bad).unwrap());
        assert!(matches!(result, Err(Error::InvalidConfig(_))));
    }
    let envs = Normalize::new(vector(vec![seesaw()]), config()).unwrap();
    let statistics = envs.normalization().unwrap();
    let wider = Registry::builtin().make_vec("CartPole-v1", 1).unwrap();
    assert!(matches!(Normalize::frozen(wider, statistics.clone()), Err(Error::InvalidState(_))));
    for variance in [json!([-1.0]), json!([])] {
        let mut damaged = json!(statistics);
        damaged["returns"]["variance"] = variance;
        let result =
            Normalize::frozen(vector(vec![seesaw()]), serde_json::from_value(damaged).unwrap());
        assert!(matches!(result, Err(Error::InvalidState(_))));
    }
}

#[test]
fn a_value_that_is_not_finite_never_reaches_the_statistics() {
    let blind = Script { write: |count, _, out| out.set(&[1.0 / (1 - count) as f64]), ..seesaw() };
    for (env, message) in [
        (blind, "env 0: cannot normalise an observation that holds inf"),
        (Script { reward: f64::NAN, ..seesaw() }, "env 0: cannot normalise a reward of NaN"),
    ] {
        let mut envs = Normalize::new(vector(vec![env]), config()).unwrap();
        envs.reset(0).unwrap();
        assert_eq!(envs.step(&wait(&envs)).unwrap_err().to_string(), message);
        assert_eq!(&reloaded(envs.normalization().unwrap()), envs.normalization().unwrap());
    }
}

#[test]
fn adopted_statistics_keep_their_scaling_and_their_raw_leaves_through_a_restore() {
    let normalized = || {
        let leaf = Space::uniform_box(0f32, 99.0, &[1]).unwrap();
        let space = Space::dict(["far", "near", "raw"].map(|key| (key, leaf.clone()))).unwrap();
        let env = Script::new(space.clone(), |_, _, _| Ok(()));
        (Normalize::new(vector(vec![env]), config()).unwrap(), space)
    };
    let of_mean = |mean| Moments { count: 9.0, mean: vec![mean], variance: vec![3.0] };
    let scaling = Scaling { clip: 20.0, epsilon: 1.0 };
    let (mut first, space) = normalized();
    first.reset(0).unwrap();
    let fresh = first.normalization().unwrap();
    let stray = fresh.adopt([("other".into(), of_mean(0.0))].into(), scaling, None);
    assert!(stray.unwrap_err().to_string().contains("at \"other\""));
    let given = [("far".into(), of_mean(0.0)), ("near".into(), of_mean(44.0))];
    first.set_normalization(&fresh.adopt(given.into(), scaling, None).unwrap()).unwrap();

    let mut second = normalized().0;
    second.restore(&first.save()).unwrap();
    let raw = space.decode(&[50.0; 3], 1).unwrap();
    let mut seen = Batch::zeros(second.observation_space(), 1);
    second.normalization().unwrap().apply(&raw, &mut seen).unwrap();
    assert_eq!(seen.to_sample(0).unwrap().squash(), [20.0, 3.0, 50.0]);
}
