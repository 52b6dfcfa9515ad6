"""Envs with the habits of researchers' own, made as `gym:tests.envs.habits:<id>`."""

import multiprocessing
import random
import time
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

Reset = tuple[Any, dict[str, Any]]


class Plain(gym.Env[Any, Any]):
    """Its step returns what `result` spells, which may use the `action`."""

    def __init__(self, result: str = "0, 0.0, False, False, {}") -> None:
        self.observation_space = spaces.Discrete(9)
        self.action_space = spaces.Discrete(4)
        self.result = result

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        return 0, {}

    def step(self, action: Any) -> Any:
        return eval(self.result, {"np": np, "action": action})


class Global(Plain):
    """Draws from every generator but its own."""

    def __init__(self) -> None:
        import torch

        super().__init__()
        self.layout, self.torch = np.random.rand(), torch

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        info = {"layout": self.layout, "random": random.random(), "numpy": np.random.rand()}
        info["torch"] = self.torch.rand(1).item()
        return 0, info | {"state": np.random.RandomState(seed).rand()}


class Forking(Plain):
    """Starts a helper and ends it at once. Its reward is the helper's exit code."""

    def step(self, action: Any) -> Any:
        helper = multiprocessing.get_context("fork").Process(target=time.sleep, args=(20,))
        helper.start()
        helper.terminate()
        helper.join()
        return 0, helper.exitcode, False, False, {}


class Masked(gym.Env[Any, Any]):
    """Allows the last of 2 classes and the first two of 3, and says so in `place` as `form`."""

    def __init__(self, place: str, form: str) -> None:
        self.action_space = spaces.MultiDiscrete([2, 3])
        self.observation_space = spaces.Dict({place: spaces.MultiBinary(5)})
        self.place, self.mask = place, eval(form, {"np": np})
        if place == "method":
            self.action_masks = lambda: self.mask

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        seen = {self.place: self.mask if self.place == "action_mask" else np.zeros(5, np.int8)}
        return seen, {"action_mask": self.mask} if self.place == "info" else {}

    def step(self, action: Any) -> Any:
        seen, info = self.reset()
        return seen, 0.0, False, False, info


class Relay:
    """A parallel env. Runner k plays in the steps of `spans[k]`, and earns its action plus one."""

    def __init__(self, spans: list[list[int]], widths: tuple[int, ...] = (2, 2, 2)) -> None:
        self.possible_agents = [f"runner_{k}" for k in range(len(spans))]
        self.spans = dict(zip(self.possible_agents, spans, strict=True))
        self.widths = dict(zip(self.possible_agents, widths, strict=False))
        self.unwrapped, self.time = self, 0

    @property
    def agents(self) -> list[str]:
        return [name for name, (start, end) in self.spans.items() if start <= self.time < end]

    def observation_space(self, agent: str) -> spaces.Box:
        return spaces.Box(0, 9, (1,))

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return spaces.Discrete(self.widths[agent])

    def reset(self, seed: int | None = None) -> Reset:
        self.time = 0
        return {name: [0.0] for name in self.agents}, {}

    def step(self, actions: dict[str, Any]) -> Any:
        assert list(actions) == self.agents
        self.time += 1
        seen = {name: [float(self.time)] for name in {*actions, *self.agents}}
        rewards = {name: action + 1 for name, action in actions.items()}
        ended = {name: name not in self.agents for name in actions}
        return seen, rewards, ended, dict.fromkeys(actions, False), {}

    def close(self) -> None:
        pass


parallel_env = Relay
gym.register("Plain-v0", f"{__name__}:Plain")
gym.register("Global-v0", f"{__name__}:Global")
gym.register("Forking-v0", f"{__name__}:Forking")
gym.register("Masked-v0", f"{__name__}:Masked")
