//! A stranger's run executes no code without the user's consent, and one's own needs none.

use std::fs;

use crate::{Sandbox, text};

const SHORT: &str = "--device cpu --steps 32 --set num_envs=1 --set rollout_steps=32 --set update_epochs=1 \
    --set eval_episodes=1 --set run_epochs=1";
const REFUSAL: &str = "pass --trust";
/// A module that leaves the file `ran` when it is imported, and has a wrapper and an env.
const MODULE: &str = "\
import gymnasium as gym
open('ran', 'w').close()
def wrap(env): return env
gym.register('Toy-v0', entry_point='gymnasium.envs.classic_control:CartPoleEnv', max_episode_steps=9)
";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path().join("toy.py"), MODULE).unwrap();
    sandbox
}

/// Whether the module was imported since the last call.
fn ran(sandbox: &Sandbox) -> bool {
    fs::remove_file(sandbox.path().join("ran")).is_ok()
}

fn become_another_user(sandbox: &Sandbox) {
    fs::remove_dir_all(sandbox.path().join(".data")).unwrap();
}

#[test]
fn a_checkpoint_that_names_code_or_a_file_is_refused_and_shown() {
    let sandbox = Sandbox::new();
    for (settings, shown) in [
        ("env: gym:CartPole-v1, env_wrappers: [{toy.wrap: {f: a}}]", r#"[{"toy.wrap":{"f":"a"}}]"#),
        ("env: 'gym:toy:Toy-v0'", "gym:toy:Toy-v0"),
        ("env: 'pettingzoo:toy'", "pettingzoo:toy"),
        ("env: gym:Ant-v5, env_kwargs: {xml_file: ./ant.xml}", "./ant.xml"),
        ("env: gym:Ant-v5, env_kwargs: {a: [{b: 'toy:wrap'}]}", "toy:wrap"),
    ] {
        let mut writer = stoke_ckpt::Writer::new();
        let settings = format!("{{algo: ppo, seed: 0, {settings}}}");
        writer.part("config", 1).unwrap().value(&settings).unwrap();
        writer.save(sandbox.path().join("agent.safetensors")).unwrap();
        sandbox.fails("eval agent.safetensors", 2, shown);
        sandbox.fails("export agent.safetensors policy.onnx", 2, REFUSAL);
    }
}

#[test]
#[ignore = "needs Python"]
fn a_run_needs_the_flag_once_unless_it_is_your_own() {
    let sandbox = sandbox();
    sandbox
        .run(&format!("train ppo gym:CartPole-v1 {SHORT} --set env_wrappers=[toy.wrap] --out run"));
    sandbox.run("resume run --steps 64");
    assert!(ran(&sandbox));

    become_another_user(&sandbox);
    let config = sandbox.read("run/config.yaml");
    sandbox.fails("eval run", 2, REFUSAL);
    sandbox.fails("resume run --steps 96", 2, "toy.wrap");
    sandbox.run("export run policy.onnx");
    sandbox.run("export run policy.safetensors");
    assert!(!ran(&sandbox));
    assert_eq!(sandbox.read("run/config.yaml"), config);

    sandbox.run("eval run --trust");
    sandbox.run("resume run --steps 96");
    assert!(ran(&sandbox));
}

#[test]
#[ignore = "needs Python"]
fn no_module_comes_from_a_folder_that_you_have_not_worked_in() {
    let sandbox = sandbox();
    sandbox.run(&format!("train ppo gym:toy:Toy-v0 {SHORT} --out named"));
    let kwarg = "--set env_kwargs.map_name=8x8";
    sandbox.run(&format!("train ppo gym:FrozenLake-v1 {SHORT} {kwarg} --out plain"));
    let eval_inside = |run: &str| {
        let folder = sandbox.path().join(run);
        // Python's `subprocess` and `copy` try to import the last two.
        for module in ["toy.py", "msvcrt.py", "org.py"] {
            fs::write(folder.join(module), "open('ran', 'w').close(); raise ImportError").unwrap();
        }
        let output = sandbox.command("eval .").current_dir(&folder).output().unwrap();
        assert!(!folder.join("ran").exists(), "{run}");
        (output.status.success(), text(&output.stderr))
    };
    let (played, message) = eval_inside("named");
    assert!(!played && message.contains("only --trust imports modules from it"), "{message}");
    become_another_user(&sandbox);
    let (played, message) = eval_inside("plain");
    assert!(played, "{message}");
}

#[test]
#[ignore = "needs Python"]
fn a_folder_of_seeds_adds_no_code_to_what_you_asked_for() {
    let sandbox = sandbox();
    let train = format!("train ppo gym:CartPole-v1 {SHORT} --out all --seeds");
    sandbox.run(&format!("{train} 0"));
    let plan = sandbox.read("all/plan.json");
    let plan = plan.replace(r#""env_wrappers": []"#, r#""env_wrappers": ["toy.wrap"]"#);
    fs::write(sandbox.path().join("all/plan.json"), plan).unwrap();
    sandbox.fails(&format!("{train} 1"), 2, REFUSAL);
    assert!(!ran(&sandbox));
    sandbox.run(&format!("{train} 1 --trust"));
    assert!(ran(&sandbox));
}

#[test]
#[ignore = "needs Python"]
fn your_own_seeds_train_where_consent_cannot_be_stored() {
    let sandbox = sandbox();
    fs::write(sandbox.path().join(".data"), "no folder").unwrap();
    fs::write(sandbox.path().join("toy.yaml"), "env: gym:toy:Toy-v0").unwrap();
    sandbox.run(&format!("train ppo --config toy.yaml {SHORT} --out all --seeds 0"));
    assert_eq!(sandbox.summary("all/seed_0")["steps"], 32);
}

#[test]
#[ignore = "needs Python"]
fn an_env_whose_spaces_have_changed_is_refused() {
    let sandbox = sandbox();
    sandbox.run(&format!("train ppo gym:toy:Toy-v0 {SHORT} --out run"));
    fs::write(sandbox.path().join("toy.py"), MODULE.replace("CartPole", "MountainCar")).unwrap();
    sandbox.fails("eval run", 1, "the env's observations are now Box");
    sandbox.fails("resume run --steps 64", 1, "the env's observations are now Box");
}
