//! `eval --record`, and the offline algorithms on each kind of file.

use crate::Sandbox;

const SMALL: &str =
    "--device cpu --seed 0 --set policy.hidden=[8] --set run_epochs=1 --set eval_episodes=2";

/// A sandbox with `data.safetensors`, and the mean return of its episodes.
fn with_data(env: &str, episodes: usize) -> (Sandbox, f64) {
    let sandbox = Sandbox::new();
    let short = "--steps 8 --set num_envs=1 --set rollout_steps=8 --set update_epochs=1 --set normalize_observations=true";
    sandbox.run(&format!("train ppo {env} {SMALL} {short} --out teacher"));
    let result = sandbox.run(&format!(
        "eval teacher --sample --episodes {episodes} --json --record data.safetensors"
    ));
    let mean =
        serde_json::from_str::<serde_json::Value>(&result).unwrap()["eval_return_mean"].as_f64();
    (sandbox, mean.unwrap())
}

#[test]
fn both_learn_from_a_recording_and_nothing_is_overwritten() {
    for (algo, env) in [("td3-bc", "Pendulum-v1"), ("bc", "Pendulum-v1"), ("bc", "CartPole-v1")] {
        let (sandbox, _) = with_data(env, 2);
        sandbox.train_score_and_export(&format!(
            "{algo} {env} {SMALL} --steps 4 --set dataset=data.safetensors"
        ));
        sandbox.fails("eval run --record data.safetensors", 2, "exists already");
        sandbox.fails("eval run --record data.npz", 2, "must end in .safetensors");
    }
}

#[test]
fn without_an_env_the_data_tell_the_spaces() {
    let (sandbox, _) = with_data("CartPole-v1", 2);
    let train = format!("{SMALL} --steps 4 --set lr=0.01 --set dataset=data.safetensors");
    sandbox.run(&format!("train bc CartPole-v1 {train} --out with"));
    assert!(sandbox.run(&format!("train bc {train} --out without")).contains("no evaluation"));
    let [with, without] = ["with", "without"].map(|run| sandbox.summary(run));
    assert_eq!(with["weights_hash"], without["weights_hash"]);
    assert!(without.get("eval_return_mean").is_none());
    assert_eq!(sandbox.run("eval without --set env=CartPole-v1"), sandbox.run("eval with"));

    sandbox.fails("eval without", 2, "name one");
    sandbox.fails(&format!("train bc {train} --set eval_every=2"), 2, "needs an env");
    sandbox.fails("train ppo none", 2, "`dataset`");
}

#[test]
fn a_policy_without_an_env_keeps_to_the_bounds_of_its_data() {
    let (sandbox, _) = with_data("Pendulum-v1", 1);
    let open = |file| stoke_ckpt::Weights::open(sandbox.path().join(file)).unwrap();
    let (data, mut narrow) = (open("data.safetensors"), stoke_ckpt::Weights::default());
    for key in ["observations", "next_observations", "rewards", "terminations", "truncations"] {
        narrow.insert(key, data.tensor(key).unwrap()).unwrap();
    }
    let mut torques = data.tensor("actions").unwrap();
    torques.as_mut_slice::<f32>().unwrap().iter_mut().for_each(|it| *it = 1.5 + *it / 8.0);
    narrow.insert("actions", torques).unwrap();
    narrow.save(sandbox.path().join("narrow.safetensors")).unwrap();

    sandbox.run(&format!("train bc {SMALL} --steps 4 --set dataset=narrow.safetensors --out run"));
    sandbox.run("eval run --set env=Pendulum-v1 --record played.safetensors");
    let played = open("played.safetensors").tensor("actions").unwrap();
    assert!(played.iter::<f32>().all(|it| (1.25..=1.75).contains(&it)));
}

#[test]
#[ignore = "needs Python"]
fn a_recording_has_gymnasiums_steps_and_every_format_gives_the_same_run() {
    let (sandbox, mean) = with_data("CartPole-v1", 13);
    std::fs::write(sandbox.path().join("mean.txt"), mean.to_string()).unwrap();
    sandbox.python(include_str!("datasets.py"));
    let weights = |file: &str| {
        let out = format!("run-{}", file.replace('/', "-"));
        sandbox.run(&format!(
            "train bc CartPole-v1 {SMALL} --steps 20 --set dataset={file} --out {out}"
        ));
        sandbox.summary(&out)["weights_hash"].clone()
    };
    let (whole, shorter) = (weights("data.safetensors"), weights("shorter.safetensors"));
    assert_ne!(whole, shorter);
    for file in ["d4rl.npz", "d4rl.hdf5", "minari/cart/play-v0"] {
        assert_eq!(weights(file), whole, "{file}");
    }
    assert_eq!(weights("no-next.npz"), shorter);

    for (file, fault) in
        [("no-ends.npz", "`timeouts`"), ("minari", "no Minari data set"), ("cut.hdf5", "cut.hdf5")]
    {
        sandbox.fails(
            &format!("train bc CartPole-v1 --set dataset={file} --out refused"),
            2,
            fault,
        );
    }
}
