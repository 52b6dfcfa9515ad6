"""Uses an installed `stoke-rl` as a new user would. Given a notebook, it runs that."""

import importlib.util
import subprocess
import sys
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import stoke_rl


class MyEnv(gym.Env[Any, Any]):
    """A corridor, whose right end pays 1 less a tenth for each step."""

    def __init__(self, size: int) -> None:
        self.observation_space = gym.spaces.Box(0, size, (1,))
        self.action_space = gym.spaces.Discrete(2)
        self.size = size

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self.place = self.time = 0
        return np.zeros(1, np.float32), {}

    def step(self, action: Any) -> Any:
        self.place, self.time = max(0, self.place + 2 * action - 1), self.time + 1
        won = self.place == self.size
        return np.array([self.place], np.float32), won - 0.1, won, self.time == 50, {}


def train() -> None:
    assert importlib.util.find_spec("torch") is None
    run = stoke_rl.train(
        "ppo", lambda: MyEnv(size=7), steps=100_000, lr=3e-4, out="runs/first", callback=print
    )
    assert abs(run.summary["eval_return_mean"] - 0.3) < 1e-9, run.summary
    assert stoke_rl.load("runs/first").predict([3], deterministic=True) == (1, None)

    stoke = Path(sys.executable).with_name("stoke")
    seeds = "train ppo gym:CartPole-v1 --steps 2000 --seeds 0-1 --jobs 2"
    for arguments in (seeds, "export runs/first policy.onnx"):
        subprocess.run([stoke, *arguments.split()], check=True)


def run_notebook(path: str) -> None:
    nbformat, nbclient = map(importlib.import_module, ("nbformat", "nbclient"))
    notebook = nbclient.execute(nbformat.read(path, 4))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    printed = "".join(output.get("text", "") for output in outputs)
    assert "step/s" in printed and "is saved at step 4096" in printed, printed
    assert any("image/png" in output.get("data", ()) for output in outputs)


if __name__ == "__main__":
    if sys.argv[1:]:
        run_notebook(sys.argv[1])
    else:
        train()
