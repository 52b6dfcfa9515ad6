//! Envs, workers and parents that go wrong.

use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use stoke_envs::{EnvConfig, Error, Registry};

use crate::gym_support::{assert_mentions, choose, counter, make_vec};

#[test]
#[ignore = "needs Python"]
fn an_envs_error_names_it_and_a_reset_recovers() {
    for (trouble, parts) in [
        ("raise", &["Traceback", "gym_envs.py", "RuntimeError: the wheels came off"][..]),
        ("shape", &["a bad observation", "has shape (1, 2), but its space has (2, 1)"]),
        ("value", &["int64 values that uint8 cannot hold"]),
    ] {
        let mut envs = make_vec(&counter(trouble, 2), 4);
        for index in [1, 3] {
            assert_eq!(envs.reset(0).unwrap().observations().as_slice::<u8>().unwrap(), [0; 8]);
            let actions = choose(&envs, &[0, 1, 2, 3].map(|env| i64::from(env == index)));
            let error = envs.step(&actions).unwrap_err();
            assert!(matches!(error, Error::InEnv { index: at, .. } if at == index), "{error}");
            assert_mentions(&error, parts);
            assert!(matches!(envs.step(&actions), Err(Error::NeedsReset)));
        }
    }
}

#[test]
#[ignore = "needs Python"]
fn a_dead_worker_is_an_error_even_if_its_child_lives() {
    for (trouble, printed) in [("exit", "last words"), ("fork", "")] {
        let mut envs = make_vec(&counter(trouble, 2), 4);
        envs.reset(0).unwrap();
        let error = envs.step(&choose(&envs, &[0, 1, 0, 0])).unwrap_err();
        assert_mentions(&error, &["envs 0 to 1 died", "status: 7", printed]);
        assert!(matches!(envs.reset(0), Err(Error::Worker(_))));
    }
}

#[test]
#[ignore = "needs Python"]
fn printing_harms_nothing_and_envs_are_closed() {
    let folder = tempfile::tempdir().unwrap();
    let marker = folder.path().join("marker");
    let mut envs = make_vec(&counter("print", 1).with_kwarg("marker", marker.to_str()), 2);
    envs.reset(0).unwrap();
    for count in [1, 2] {
        let step = envs.step(&choose(&envs, &[1, 1])).unwrap();
        assert_eq!(step.observations().as_slice::<u8>().unwrap(), [count; 4]);
    }
    drop(envs);
    assert_eq!(fs::read_to_string(marker).unwrap(), "closed");
}

#[test]
#[ignore = "needs Python"]
fn what_cannot_be_made_says_why() {
    let error = |config: EnvConfig| Registry::builtin().make_vec_with(&config, 1).unwrap_err();
    for (config, parts) in [
        (EnvConfig::new("gym:CartPoll-v1"), &["gym:CartPoll-v1", "CartPole"][..]),
        (EnvConfig::new("gym:"), &["Malformed"]),
        (counter("", 1).with_kwarg("colour", 1), &["unexpected keyword argument 'colour'"]),
        (counter("text", 1), &["observation.mission has a Text space"]),
        (counter("", 0), &["workers must be from 1"]),
    ] {
        let error = error(config);
        assert!(matches!(error, Error::InvalidConfig(_)), "{error}");
        assert_mentions(&error, parts);
    }
    let missing = error(EnvConfig::new("gym:no_such_module:Thing-v0"));
    assert_mentions(&missing, &["cannot import no_such_module", "PYTHONPATH"]);
    let retired = error(EnvConfig::new("pettingzoo:mpe2.simple_spread_v3"));
    assert_mentions(&retired, &["its mpe2 has no such module", "mean mpe2.simple_spread_v4?"]);
}

/// The test `name` in a process of its own, for a test that needs its own variables or is killed.
/// In that process this is `None`.
fn apart(name: &str) -> Option<Command> {
    env::var_os("STOKE_TEST_APART").is_none().then(|| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--include-ignored", "--exact", &format!("gym_failures::{name}")]);
        command.env("STOKE_TEST_APART", "1").stdout(Stdio::piped());
        command
    })
}

fn assert_passes(command: &mut Command) {
    assert_mentions(&String::from_utf8_lossy(&command.output().unwrap().stdout), &["1 passed"]);
}

#[test]
fn a_missing_interpreter_says_what_to_install() {
    if let Some(mut test) = apart("a_missing_interpreter_says_what_to_install") {
        return assert_passes(test.env("STOKE_PYTHON", "no/such/python"));
    }
    let error = Registry::builtin().make("gym:CartPole-v1").unwrap_err();
    assert_mentions(&error, &["no/such/python", "pip install gymnasium", "STOKE_PYTHON"]);
}

#[test]
#[ignore = "needs Python"]
fn a_missing_package_says_what_to_install() {
    let Some(mut test) = apart("a_missing_package_says_what_to_install") else {
        let error = Registry::builtin().make(&env::var("ID").unwrap()).unwrap_err();
        assert!(matches!(error, Error::NotInstalled(_)), "{error}");
        return assert_mentions(&error, &[&env::var("ADVICE").unwrap()]);
    };
    let folder = tempfile::tempdir().unwrap();
    test.env("PYTHONPATH", folder.path()).env("PYTHONDONTWRITEBYTECODE", "1");
    for (module, id, advice) in [
        ("gymnasium", "gym:CartPole-v1", "pip install gymnasium"),
        ("ale_py", "gym:ALE/Pong-v5", "pip install ale-py"),
        ("mujoco", "gym:Hopper-v5", "pip install 'gymnasium[mujoco]'"),
        ("dm_control", "gym:cheetah_run", "pip install 'shimmy[dm-control]'"),
    ] {
        let hide = format!("raise ModuleNotFoundError(name='{module}')");
        let path = folder.path().join(format!("{module}.py"));
        fs::write(&path, hide).unwrap();
        assert_passes(test.env("ID", id).env("ADVICE", advice));
        fs::remove_file(path).unwrap();
    }
}

fn is_running(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|&state| state != b'Z')
}

fn eventually(what: &str, done: impl Fn() -> bool) {
    let pause = || thread::sleep(Duration::from_millis(50));
    assert!((0..1200).inspect(|_| pause()).any(|_| done()), "{what}");
}

#[test]
#[ignore = "needs Python"]
fn a_hung_worker_is_an_error_and_is_killed() {
    if let Some(mut test) = apart("a_hung_worker_is_an_error_and_is_killed") {
        return assert_passes(test.env("STOKE_GYM_TIMEOUT", "2"));
    }
    let mut envs = make_vec(&counter("stick", 1), 1);
    let pid = envs.reset(0).unwrap().info(0).get("pid").unwrap().to_string();
    assert!(is_running(&pid));
    let error = envs.step(&choose(&envs, &[1])).unwrap_err();
    assert_mentions(&error, &["env 0 did not answer in 2s", "STOKE_GYM_TIMEOUT"]);
    assert!(!is_running(&pid));
}

#[test]
#[ignore = "needs Python"]
fn a_stuck_worker_dies_with_its_killed_parent() {
    let Some(mut test) = apart("a_stuck_worker_dies_with_its_killed_parent") else {
        let config = counter("stick", 1).with_kwarg("marker", env::var("MARKER").unwrap());
        let mut envs = make_vec(&config, 1);
        envs.reset(0).unwrap();
        panic!("the step returned {:?}", envs.step(&choose(&envs, &[1])));
    };
    let marker = tempfile::NamedTempFile::new().unwrap();
    let pid = || fs::read_to_string(&marker).unwrap();
    let mut parent = test.env("MARKER", marker.path()).spawn().unwrap();
    eventually("the env gets stuck", || !pid().is_empty());
    assert!(is_running(&pid()));
    parent.kill().unwrap();
    parent.wait().unwrap();
    eventually("the worker dies", || !is_running(&pid()));
}

#[test]
#[ignore = "needs Python"]
fn a_worker_is_out_of_ctrl_cs_reach_and_outlives_the_thread_that_made_it() {
    let mut envs = thread::spawn(|| make_vec(&counter("", 1), 1)).join().unwrap();
    let group = envs.reset(0).unwrap().info(0).get("group").unwrap();
    let own_pid = std::process::id().to_string();
    let own = Command::new("ps").args(["-o", "pgid=", "-p", &own_pid]).output().unwrap().stdout;
    assert_ne!(group, String::from_utf8(own).unwrap().trim().parse::<f64>().unwrap());
}
