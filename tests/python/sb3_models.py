"""Writes models of Stable-Baselines3 with their actions: `python sb3_models.py save FOLDER`."""

import json
import sys
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import RecurrentPPO
from stable_baselines3 import DQN, PPO, SAC
from torch import nn

VECTOR = spaces.Box(-2, 3, (3,))
IMAGE = spaces.Box(0, 255, (40, 36, 3), np.uint8)
CHOICE = spaces.Discrete(4)
BOTH = spaces.Dict(camera=IMAGE, joints=VECTOR, mirror=IMAGE)
UNEQUAL = {"pi": [8, 6], "vf": [5]}
MODELS: dict[str, tuple[Any, str, Any, Any, dict[str, Any]]] = {
    "ppo": (PPO, "Mlp", VECTOR, VECTOR, {}),
    "ppo_own": (PPO, "Mlp", VECTOR, VECTOR, {"net_arch": UNEQUAL, "activation_fn": nn.ELU}),
    "ppo_cnn": (PPO, "Cnn", IMAGE, VECTOR, {}),
    "ppo_dict": (PPO, "MultiInput", BOTH, VECTOR, {}),
    "ppo_lstm": (RecurrentPPO, "MlpLstm", VECTOR, VECTOR, {"lstm_hidden_size": 8}),
    "sac": (SAC, "Mlp", VECTOR, VECTOR, {"net_arch": {"pi": [8], "qf": [6, 6]}}),
    "sac_cnn": (SAC, "Cnn", IMAGE, VECTOR, {}),
    "dqn": (DQN, "Mlp", VECTOR, CHOICE, {"net_arch": [16], "activation_fn": nn.Tanh}),
    "dqn_cnn": (DQN, "Cnn", IMAGE, CHOICE, {}),
}


class Still(gym.Env[Any, Any]):
    def __init__(self, observations: Any, actions: Any) -> None:
        self.observation_space, self.action_space = observations, actions


def save(folder: Path, name: str) -> None:
    algorithm, kind, observations, actions, kwargs = MODELS[name]
    small = {"buffer_size": 1} if algorithm in (SAC, DQN) else {}
    env = Still(observations, actions)
    model = algorithm(f"{kind}Policy", env, policy_kwargs=kwargs, seed=0, device="cpu", **small)
    with torch.no_grad():
        for weight in model.policy.parameters():
            weight.add_(torch.randn_like(weight) / weight[0].numel() ** 0.5 / 3)
    model.save(folder / f"{name}.zip")
    state = model.policy.state_dict()
    wrapped = {f"module._orig_mod.{key}": value for key, value in state.items()}
    torch.save({"policy": wrapped}, folder / f"{name}.pth")

    rows, memory = [], None
    observations.seed(0)
    for _ in range(8):
        seen = observations.sample()
        action, memory = model.predict(seen, memory, deterministic=True)
        flat = np.asarray(spaces.flatten(observations, seen))
        rows.append([flat.tolist(), action.ravel().tolist()])
    (folder / f"{name}.json").write_text(json.dumps(rows))


if __name__ == "__main__":
    for model_name in MODELS:
        save(Path(sys.argv[2]), model_name)
