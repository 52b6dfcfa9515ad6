"""Envs that are registered nowhere, made as `gym:tests.envs.meant:<class>`."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

Reset = tuple[Any, dict[str, Any]]


class CartPole(gym.Env[Any, Any]):
    """Has the name of one of Gymnasium's. It shows a picture, and pays the sum of the action."""

    def __init__(self) -> None:
        self.observation_space = spaces.Box(0, 255, (9, 12, 3), np.uint8)
        self.action_space = spaces.Box(0, 10, (2,))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        return self.observation_space.sample(), {}

    def step(self, action: Any) -> Any:
        return self.observation_space.sample(), float(action.sum()), False, False, {}


class Picky(CartPole):
    """Insists that the `repr` of its other arguments is `expected`."""

    def __init__(self, expected: str, pair: tuple[int, int] | None = None, **more: Any) -> None:
        super().__init__()
        assert repr([pair, *more.values()]) == expected, [pair, more]


class Switches(CartPole):
    """Has two switches, and a mask in the observation's `key` or else in a method."""

    def __init__(self, mask: list[int], key: str = "other") -> None:
        self.observation_space = spaces.Dict({key: spaces.MultiBinary(len(mask))})
        self.action_space = spaces.MultiBinary(2)
        self.seen = {key: mask}
        if key == "other":
            self.action_masks = lambda: mask

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reset:
        return self.seen, {}


def normalized(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    return gym.wrappers.ClipAction(gym.wrappers.NormalizeObservation(env))


def skipping(env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
    return gym.wrappers.MaxAndSkipObservation(env)
