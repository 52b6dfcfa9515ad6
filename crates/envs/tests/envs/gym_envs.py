"""Envs for the bridge's tests, made as `gym:tests.envs.gym_envs:<id>`."""

import ctypes
import os
import sys
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

Reset = tuple[Any, dict[str, Any]]
Step = tuple[Any, float, bool, bool, dict[str, Any]]


class Echo(gym.Env[Any, Any]):
    """Observes its action, which is of every kind of space, under keys that are not sorted."""

    def __init__(self) -> None:
        members: list[tuple[str, spaces.Space[Any]]] = [
            ("z", spaces.Box(-np.inf, np.inf, (2, 3), np.float64)),
            ("choice", spaces.Discrete(3, start=-1)),
            ("pair", spaces.Tuple([spaces.MultiBinary(3), spaces.Box(0, 255, (2,), np.uint8)])),
            ("dials", spaces.MultiDiscrete([2, 5], dtype=np.int32, start=[1, -2])),
            ("a", spaces.Box(np.array([-1, 0], np.float32), np.array([1, 2], np.float32))),
        ]
        self.observation_space = self.action_space = spaces.Dict(members)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        return self.observation_space.sample(), {}

    def step(self, action: Any) -> Step:
        assert action in self.action_space
        return dict(sorted(action.items())), 0.0, False, False, {}


class Dawdler(gym.Env[Any, Any]):
    """Observes its action of `size` bytes, after ten microseconds for each unit of the first."""

    def __init__(self, size: int) -> None:
        self.observation_space = self.action_space = spaces.Box(0, 255, (size,), np.uint8)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        return self.observation_space.sample(), {}

    def step(self, action: Any) -> Step:
        time.sleep(int(action[0]) * 1e-5)
        return action, 0.0, False, False, {}


class Counter(gym.Env[Any, Any]):
    """Counts to 3 in one reused array. Action 1 does what `trouble` names."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self, trouble: str = "", marker: str = "", render_mode: str | None = None) -> None:
        self.observation_space = spaces.Box(0, 3, (2, 1), np.uint8)
        self.action_space = spaces.Discrete(2)
        if trouble == "text":
            self.observation_space = spaces.Dict(mission=spaces.Text(5))
        self.trouble, self.marker, self.render_mode = trouble, marker, render_mode
        self.count = np.zeros((2, 1), np.uint8)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        self.count[:] = 0
        info: dict[str, Any] = {
            "pid": os.getpid(),
            "group": os.getpgrp(),
            "action_mask": np.array([1, 0], np.int8),
        }
        if seed is not None:
            info["seed"] = {"high": seed >> 32, "low": seed % 2**32}
        return self.count, info

    def step(self, action: Any) -> Step:
        self.count += 1
        observation = self._misbehave() if action == 1 else self.count
        info = {"half": np.float32(0.5), "won": True, "name": "x", "many": np.ones(2)}
        return observation, 1, self.count[0, 0] == 3, False, info

    def _misbehave(self) -> Any:
        match self.trouble:
            case "raise":
                raise RuntimeError("the wheels came off")
            case "shape":
                return self.count.T
            case "value":
                return np.full((2, 1), 300)
            case "exit":
                print("last words")
                os._exit(7)
            case "fork":
                if os.fork() == 0:
                    time.sleep(600)
                os._exit(7)
            case "print":
                print("x" * 300_000, sys.stdin.read())
                os.write(2, b"\xff\x00\n")
                libc = ctypes.CDLL(None)
                libc.puts(b"from C")
                libc.fflush(None)
            case "stick":
                if self.marker:
                    Path(self.marker).write_text(str(os.getpid()))
                # PyDLL keeps the interpreter's lock, so no Python thread can run.
                ctypes.PyDLL(None).sleep(600)
        return self.count

    def render(self) -> Any:
        return np.arange(18, dtype=np.uint8).reshape(2, 3, 3) + self.count[0, 0]

    def close(self) -> None:
        if self.marker:
            Path(self.marker).write_text("closed")


gym.register("Echo-v0", f"{__name__}:Echo")
gym.register("Dawdler-v0", f"{__name__}:Dawdler")
gym.register("Counter-v0", f"{__name__}:Counter")
