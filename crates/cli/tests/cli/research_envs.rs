//! Curricula, evaluation's own envs, vector envs, and hybrid actions.

use std::fs;

use serde_json::{Value, json};

use crate::Sandbox;

const MAZE: &str = "train ppo gym:research:Maze --device cpu --seed 0 --set num_envs=2 --set rollout_steps=50 \
    --set update_epochs=1 --set log_every=100 --set env_workers=1";

fn scores(sandbox: &Sandbox, args: &str) -> Value {
    serde_json::from_str(&sandbox.run(&format!("eval {args} --json"))).unwrap()
}

#[test]
#[ignore = "needs Python"]
fn a_curriculum_goes_on_after_a_resume_and_stays_out_of_evaluation() {
    let sandbox = Sandbox::with_research_envs();
    let config = "env_schedule:\n- {step: 0, set: {far: 2}}\n- {step: 100, set: {far: 3}}\n- {step: 300, set: {far: 4}}";
    fs::write(sandbox.path().join("far.yaml"), config).unwrap();
    sandbox.run(&format!("{MAZE} --config far.yaml --steps 200 --out run"));
    sandbox.run("resume run --steps 400");
    let logged: Vec<_> = sandbox.metrics("run").iter().map(|row| row["info/far"].clone()).collect();
    assert_eq!(logged, [2.0, 3.0, 3.0, 4.0]);
    assert_eq!(sandbox.summary("run")["eval_info"]["far"], 5.0);

    fs::write(sandbox.path().join("far.yaml"), config.replace("far: 4", "fra: 4")).unwrap();
    sandbox.fails(&format!("{MAZE} --config far.yaml --out typo"), 2, "no attribute fra");
}

#[test]
#[ignore = "needs Python"]
fn evaluation_has_its_own_arguments_and_reports_the_info() {
    let sandbox = Sandbox::with_research_envs();
    let own = "--set eval_env_kwargs.far=0 --set eval_every=100";
    let printed = sandbox.run(&format!("{MAZE} {own} --steps 100 --out run"));
    assert!(printed.contains("1.00 ± 0.00") && printed.contains("is_success 1.00"), "{printed}");
    assert_eq!(sandbox.metrics("run")[0]["eval/info/is_success"], 1.0);

    let lost = scores(&sandbox, "run --set eval_env_kwargs.far=99");
    assert_eq!(lost["eval_info"], json!({"far": 99.0, "is_success": 0.0}));
    let some = scores(&sandbox, "run --set eval_env_kwargs.far=9 --epsilon 1 --episodes 100");
    let [successes, share] = [&some["eval_info"]["is_success"], &some["eval_info_share"]["time"]];
    assert!(successes == share && (0.1..0.9).contains(&share.as_f64().unwrap()), "{some}");
    let wrapper = "eval_env_wrappers=[{gymnasium.wrappers.ClipReward: {max_reward: 0.25}}]";
    let output = sandbox.command("eval run --set").arg(wrapper).output().unwrap();
    assert!(crate::text(&output.stdout).contains("return 0.25"), "{output:?}");

    sandbox.fails("eval run --set env_kwargs.far=3", 2, "`eval_env_kwargs.far` takes the place");
    sandbox.fails("eval run --set lr=1", 2, "`lr` has no effect on an evaluation");
    sandbox.fails(&format!("{MAZE} --set eval_env_kwargs.fra=1 --out typo"), 2, "in evaluation");
}

#[test]
#[ignore = "needs Python"]
fn a_strangers_evaluation_wrapper_or_schedule_needs_trust() {
    let (theirs, ours) = (Sandbox::new(), Sandbox::new());
    for (run, config) in [
        ("wrapper", "eval_env_wrappers: [gymnasium.wrappers.RecordEpisodeStatistics]"),
        ("schedule", "env_schedule: [{step: 0, set: {kinematics_integrator: a/b}}]"),
    ] {
        fs::write(theirs.path().join("own.yaml"), config).unwrap();
        let train = MAZE.replace("research:Maze", "CartPole-v1");
        theirs.run(&format!("{train} --config own.yaml --steps 100 --out {run}"));
        fs::rename(theirs.path().join(run), ours.path().join(run)).unwrap();
        ours.fails(&format!("resume {run} --steps 200"), 2, "--trust");
        ours.fails(&format!("eval {run} --set seed=1"), 2, "--trust");
    }
}

#[test]
#[ignore = "needs Python"]
fn ppo_stays_compiled_in_a_vector_env_whose_envs_pause_to_reset() {
    let sandbox = Sandbox::new();
    sandbox.run("train ppo vector:CartPole-v1 --device cpu --seed 0 --steps 30000 --out run");
    let summary = sandbox.summary("run");
    assert!(summary["compiled"] == true && summary["eval_episodes"] == 10, "{summary}");
    assert!(sandbox.evaluation("run") > 200.0, "{summary}");
}

#[test]
#[ignore = "needs Python"]
fn hybrid_actions_are_learnt_and_exported_without_the_critics_keys() {
    let sandbox = Sandbox::with_research_envs();
    sandbox.run(
        "train ppo gym:research:Throw --device cpu --seed 0 --steps 12000 --set num_envs=8 --set rollout_steps=32 \
         --set batch_size=128 --set update_epochs=4 --set lr=0.003 --set policy.critic_only=[luck] \
         --set env_workers=1 --set eval_episodes=200 --out run",
    );
    let summary = sandbox.summary("run");
    assert!(summary["eval_info"]["is_success"].as_f64().unwrap() > 0.95, "{summary}");
    assert_eq!(summary["compiled"], true);
    sandbox.run("export run policy.onnx");
    sandbox.python(
        "import numpy as np, onnxruntime
model = onnxruntime.InferenceSession('policy.onnx')
assert [port.name for port in model.get_inputs()] == ['lamp', 'target', 'action_mask']
assert [port.name for port in model.get_outputs()] == ['action.aim', 'action.choice.0', 'action.choice.1']
target, allowed = np.array([[-0.5], [0], [0.5]], np.float32), np.ones((3, 6), bool)
allowed[:, 3] = False
aim, lamp, is_right = model.run(None, {'lamp': np.arange(3), 'target': target, 'action_mask': allowed})
assert abs(aim - target).max() < 0.3 and lamp.tolist() == [1, 2, 3] and is_right.tolist() == [[0], [1], [1]]
allowed[:, 1:] = [False, False, False, True, False]
_, lamp, is_right = model.run(None, {'lamp': np.arange(3), 'target': target, 'action_mask': allowed})
assert lamp.tolist() == [1, 1, 1] and not is_right.any()",
    );
    let typo =
        "train ppo gym:research:Throw --device cpu --set policy.critic_only=[lcuk] --out typo";
    sandbox.fails(typo, 2, "lcuk");
}
