"""Plays the actions on standard input in Gymnasium itself, and writes what it saw.

Each reset and step gives a reward (f64), the two flags, and the observation's bytes.
"""

import importlib
import json
import os
import struct
import sys
from typing import Any

import gymnasium as gym
import numpy as np


def make(name: str) -> gym.Env[Any, Any]:
    if name.startswith("ALE/"):
        game = gym.make(f"ale_py:{name}", frameskip=1, repeat_action_probability=0.0)
        return gym.wrappers.AtariPreprocessing(game, noop_max=0)
    if name.startswith("dm_control/"):
        os.environ["MUJOCO_GL"] = "disable"
        task = gym.wrappers.FlattenObservation(gym.make(f"shimmy:{name}"))
        return gym.wrappers.RescaleAction(task, np.float64(-1), np.float64(1))
    # Otherwise MuJoCo leaves a log file in the crate.
    importlib.import_module("mujoco").set_mju_user_warning(lambda _: None)
    return gym.make(name)


def main() -> None:
    request = json.load(sys.stdin)
    env = make(request["id"])

    def write(observation: Any, reward: Any = 0, *flags: bool) -> None:
        outcome = struct.pack("<d??", reward, *(flags or (False, False)))
        sys.stdout.buffer.write(outcome + observation.tobytes())

    write(env.reset(seed=request["seed"])[0])
    for action in request["actions"]:
        observation, reward, terminated, truncated, _ = env.step(
            np.array(action, env.action_space.dtype) if isinstance(action, list) else action
        )
        write(observation, reward, terminated, truncated)
        if terminated or truncated:
            write(env.reset()[0])


if __name__ == "__main__":
    main()
