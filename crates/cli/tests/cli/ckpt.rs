//! `stoke ckpt`, `stoke export` and `--init-from`.

use crate::{Sandbox, text};

const STILL: &str = "--device cpu --steps 1 --set rollout_steps=4 --set lr=0 --set eval_episodes=2";

#[test]
fn a_checkpoint_is_listed_verified_and_started_from() {
    let sandbox = Sandbox::new();
    sandbox.run(&format!("train ppo CartPole-v1 {STILL} --seed 1 --out a"));
    let file = "a/checkpoints/agent_versions/agent_epoch_00001.safetensors";
    let listing = sandbox.run(&format!("ckpt inspect {file}"));
    assert!(listing.contains("policy (version 1)\n  actor.layers.0.bias F32 [64]\n"), "{listing}");
    assert!(listing.contains("  | env_wrappers: []\n"), "{listing}");
    assert!(sandbox.run(&format!("ckpt verify {file}")).contains("is whole"));

    for (out, from) in [("b", file), ("from_folder", "a")] {
        sandbox
            .run(&format!("train ppo CartPole-v1 {STILL} --seed 2 --out {out} --init-from {from}"));
        assert_eq!(sandbox.summary(out)["weights_hash"], sandbox.summary("a")["weights_hash"]);
    }

    sandbox.fails(
        &format!("train ppo Pendulum-v1 --out c --init-from {file}"),
        2,
        "`log_std` is missing",
    );
    sandbox.fails(
        "train ppo Pendulum-v1 --out c --init-from a/config.yaml",
        2,
        "neither safetensors nor",
    );
    assert!(!sandbox.path().join("c").exists());
    sandbox.fails(&format!("ckpt convert {file} out"), 1, "it is a Stoke checkpoint");
    sandbox.fails(&format!("ckpt convert {file}"), 2, "exists already");
    sandbox.fails("ckpt inspect absent", 2, "no file at absent");
}

#[test]
#[ignore = "needs Python"]
fn a_policy_of_stable_baselines3_is_converted_and_started_from() {
    let sandbox = Sandbox::new();
    sandbox.python(
        "import torch, stable_baselines3 as sb3\n\
         torch.save(sb3.PPO('MlpPolicy', 'Pendulum-v1', device='cpu').policy.state_dict(), 'policy.pth')",
    );
    sandbox.run("ckpt convert policy.pth");
    assert!(
        sandbox.run("ckpt inspect policy.safetensors").contains("action_net.weight F32 [1, 64]")
    );
    for (out, file) in [("a", "policy.pth"), ("b", "policy.safetensors")] {
        sandbox.run(&format!("train ppo Pendulum-v1 {STILL} --out {out} --init-from {file}"));
    }
    assert_eq!(sandbox.summary("a")["weights_hash"], sandbox.summary("b")["weights_hash"]);
    sandbox.python(
        "import torch; from safetensors.torch import load_file\n\
         theirs, ours = torch.load('policy.pth'), load_file('a/checkpoints/state.safetensors')\n\
         assert torch.equal(ours['policy.actor.layers.1.weight'].T, theirs['mlp_extractor.policy_net.2.weight'])\n\
         assert torch.equal(ours['policy.critic.layers.2.weight'].T, theirs['value_net.weight'])",
    );
}

#[test]
fn widths_activation_and_statistics_come_along() {
    let sandbox = Sandbox::new();
    let own =
        "--set normalize_observations=true --set policy.hidden=[8] --set policy.activation=elu";
    let first = "--steps 4096 --set update_epochs=1 --set eval_episodes=2 --set policy.orthogonal_init=false";
    sandbox.run(&format!("train ppo Pendulum-v1 --device cpu --seed 1 --out a {first} {own}"));
    sandbox.run("export a a.safetensors");
    let listing = sandbox.run("ckpt inspect a.safetensors");
    assert!(
        listing.contains("actor.0.weight F32 [8, 3]") && listing.contains("obs_rms.var F64 [3]"),
        "{listing}"
    );

    let state = "a/checkpoints/state.safetensors";
    let start = |out: &str, flags: &str| {
        let output = sandbox.output(&format!(
            "train ppo Pendulum-v1 {STILL} --seed 1 --out {out} --init-from {flags}"
        ));
        assert!(output.status.success(), "{}", text(&output.stderr));
        let [then, now] = ["a", out].map(|run| sandbox.evaluation(run));
        ((now / then - 1.0).abs() < 1e-3, text(&output.stderr))
    };
    for (out, flags) in [("b", state), ("c", "a.safetensors")] {
        let (is_same, messages) = start(out, flags);
        assert!(is_same && !messages.contains("WARN"), "{out}: {messages}");
    }
    let bare = stoke_ckpt::Weights::open(sandbox.path().join("a.safetensors")).unwrap();
    bare.save(sandbox.path().join("bare.safetensors")).unwrap();
    assert!(start("d", "bare.safetensors").1.contains("does not tell `policy.activation`"));
    let (is_same, messages) = start("e", &format!("{state} --set normalize_observations=false"));
    assert!(!is_same && messages.contains("`normalize_observations` is false, but"), "{messages}");

    sandbox.fails("export a a.pt", 2, "must end in .onnx or .safetensors");
    sandbox.fails(&format!("export a {state}"), 2, "is a checkpoint");
    sandbox.fails("export absent a.onnx", 2, "no checkpoint");
}

#[test]
fn spectral_critics_come_along() {
    let sandbox = Sandbox::new();
    let train = "train sac Pendulum-v1 --device cpu --steps 1 --set eval_episodes=1";
    let own = "--set policy.spectral_critics=true --set policy.hidden=[4,4]";
    sandbox.run(&format!("{train} {own} --out a"));
    let output = sandbox.output(&format!("{train} --init-from a --out b"));
    assert!(output.status.success() && !text(&output.stderr).contains("untrained"));
}

#[test]
#[ignore = "needs Python"]
fn an_exported_model_has_the_dtypes_of_a_python_env() {
    const TOY: &str = "\
import gymnasium as gym, numpy as np
from gymnasium.spaces import *
class Toy(gym.Env):
    observation_space = Dict(
        flags=Box(0, 1, (5, 2), bool), halves=Box(-1, 1, (2,), np.float16), bits=MultiBinary(2),
        dials=MultiDiscrete([2, 3], np.int32), gear=Discrete(3, dtype=np.uint8), plain=Discrete(2))
    action_space = MultiDiscrete([2, 3], np.int16)
    def reset(self, seed=None, options=None):
        return self.observation_space.sample(), {}
    def step(self, action):
        return self.observation_space.sample(), 1.0, True, False, {}
gym.register('Toy-v0', entry_point=Toy)
";
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path().join("toy.py"), TOY).unwrap();
    sandbox.run(&format!("train ppo gym:toy:Toy-v0 {STILL} --out a"));
    sandbox.run("export a policy.onnx");
    sandbox.python(
        "import onnxruntime, toy\n\
         seen = {key: value[None] for key, value in toy.Toy().reset()[0].items()}\n\
         [[action]] = onnxruntime.InferenceSession('policy.onnx').run(None, seen)\n\
         assert action.dtype == toy.Toy.action_space.dtype and action in toy.Toy.action_space",
    );
}
