"""Envs that keep their state in the places that a resume must find, and some that defeat it."""

import os
import random
from collections import Counter
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv

MODULE_RNG = np.random.default_rng(3)


class Walk(gym.Env[Any, Any]):
    """A random walk, whose noise comes from `source`. An episode lasts `length` steps or so."""

    observation_space = spaces.Box(-np.inf, np.inf, (3,), np.float64)
    action_space = spaces.Discrete(2)

    def __init__(self, source: str = "own", length: int = 9) -> None:
        self.source, self.length = source, length
        self.parts = {"noise": [np.random.default_rng(7), random.Random(8)]}
        self.wind, self.goal, self.obstacles = 0.0, np.zeros(2), list[Any]()
        self.episodes = self.time = 0
        self.place = 0.0

    def _noise(self) -> float:
        deep: Any = self.parts["noise"]
        draws: Any = {
            "own": self.np_random.normal,
            "deep": lambda: deep[0].normal() + deep[1].gauss(0, 1),
            "global": lambda: np.random.randn() + random.random(),
            "module": MODULE_RNG.normal,
            "entropy": lambda: os.urandom(4)[0] + os.urandom(4)[1] / 256,
        }
        return float(draws[self.source]())

    def _seen(self) -> Any:
        return np.array([self.place, self.episodes, len(self.obstacles) + self.goal.sum()])

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.episodes += 1
        self.time, self.place = 0, self._noise()
        return self._seen(), {}

    def step(self, action: Any) -> Any:
        self.time += 1
        self.place += self._noise() + action + self.wind
        fell = self.time > self.length // 2 and self.place % 1 < 1 / self.length
        info = {"time": self.time} | ({"fell": True} if fell else {})
        return self._seen(), self.place, bool(fell), self.time == self.length, info

    def add_obstacle(self, *sizes: Any, name: str = "rock") -> Any:
        self.obstacles.append(name)
        return {"count": len(self.obstacles), "sizes": np.array(sizes)}

    def action_masks(self) -> list[bool]:
        return [True, self.time % 3 > 0]


class Offering(Walk):
    """It offers its state."""

    def stoke_save(self) -> Any:
        return {"obstacles": self.obstacles, "goal": self.goal}

    def stoke_restore(self, state: Any) -> None:
        self.obstacles, self.goal = state["obstacles"], state["goal"]

    def step(self, action: Any) -> Any:
        self.goal = self.goal + action
        return super().step(action)


class Diary:
    def __init__(self) -> None:
        self.ends: list[int] = []


class Hoarder(Walk):
    """It gathers data over its episodes, which `shows` in its rewards or not."""

    def __init__(self, shows: bool = False, files: bool = False) -> None:
        super().__init__()
        self.shows, self.files = shows, files
        self.visits, self.actions = np.zeros(2000), Counter[int]()
        self.alias, self.diaries = self.visits[:3], [Diary()]
        self.mood, self.file = "calm", "levels/0.txt"

    def step(self, action: Any) -> Any:
        observation, reward, *rest = super().step(action)
        self.visits[self.time] += 1
        self.actions[int(action)] += 1
        if rest[0] or rest[1]:
            self.diaries[0].ends.append(self.time)
        if self.episodes == 2:
            self.mood, self.file = "bold", f"levels/{int(self.files)}.txt"
        return observation, reward + self.shows * self.visits[1], *rest

    def hoard(self) -> Any:
        return [self.alias, self.actions, self.actions[7], self.diaries[0].ends, self.mood]


class Robot(Walk):
    """It counts its steps in an attribute that only a replay restores."""

    def __init__(self) -> None:
        super().__init__()
        self.moves = ""

    def step(self, action: Any) -> Any:
        self.moves += "x"
        return super().step(action)


def walks(num_envs: int, mode: str) -> Any:
    return SyncVectorEnv([Walk] * num_envs, autoreset_mode=AutoresetMode(mode))


def silent(num_envs: int) -> Any:
    envs: Any = gym.make_vec("CartPole-v1", num_envs)
    envs.metadata = {}
    return envs


def pool(num_envs: int, seed: int) -> Any:
    """EnvPool's own vector env, which resets in the step after an end."""
    import envpool

    return envpool.make_gymnasium("CartPole-v1", num_envs=num_envs, seed=seed, max_episode_steps=12)
