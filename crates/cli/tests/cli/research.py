"""Envs as researchers write them."""

import os
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv


class Maze(gym.Env[Any, Any]):
    """A corridor with a generator of its own, which no seed reaches. Its end is `far` away."""

    observation_space = spaces.Box(-99, 99, (2,))
    action_space = spaces.Discrete(2)

    def __init__(self, far: int = 5, is_haunted: bool = False) -> None:
        self.rng, self.far, self.is_haunted = np.random.default_rng(11), far, is_haunted

    def _seen(self) -> Any:
        ghost = int.from_bytes(os.urandom(2), "little") / 2**16 if self.is_haunted else 0
        return np.array([self.place, self.rng.random() + ghost], np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self.place = self.time = 0
        return self._seen(), {}

    def step(self, action: Any) -> Any:
        self.time += 1
        self.place = max(0, self.place + (1 if action or self.rng.random() < 0.3 else -1))
        won = self.place >= self.far
        info = {"is_success": won, "far": self.far} | ({"time": self.time} if won else {})
        return self._seen(), float(won), won, self.time == 20, info


class Throw(gym.Env[Any, Any]):
    """Name the lit one of three lamps, and aim at the target. Only the critic is told `luck`."""

    observation_space = spaces.Dict(
        lamp=spaces.Discrete(3), luck=spaces.Box(-1, 1), target=spaces.Box(-1, 1)
    )
    action_space = spaces.Dict(
        aim=spaces.Box(-2, 2),
        choice=spaces.Tuple([spaces.Discrete(4, start=1), spaces.MultiBinary(1)]),
    )

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        luck, target = self.np_random.uniform(-1, 1, (2, 1)).astype(np.float32)
        self.seen: Any = {"lamp": self.np_random.integers(3), "luck": luck, "target": target}
        return self.seen, {"action_mask": {"choice": ([1, 1, 1, 0], [1, 1])}}

    def step(self, action: Any) -> Any:
        assert self.action_space.contains(action) and action["choice"][0] != 4
        lamp, is_right = action["choice"]
        miss = abs(action["aim"][0] - self.seen["target"][0])
        hits = [lamp == self.seen["lamp"] + 1, is_right[0] == (self.seen["lamp"] > 0), miss < 0.3]
        reward = hits[0] + float(hits[1]) - miss + 0.1 * self.seen["luck"][0]
        return self.seen, float(reward), True, False, {"is_success": all(hits)}


class Hunt(ParallelEnv):  # type: ignore[misc]
    """Two seekers each name the cell that they are shown, and a hider matches its number.

    The hider's return is 0 at best and the seekers' 4. The hider leaves after two steps.
    """

    possible_agents = ("seeker_0", "hider_0", "seeker_1")
    rng = np.random.default_rng(0)

    def observation_space(self, agent: str) -> Any:
        return spaces.Box(-1, 1, (1,)) if agent == "hider_0" else spaces.Discrete(3, start=1)

    def action_space(self, agent: str) -> Any:
        return spaces.Box(-1, 1, (1,)) if agent == "hider_0" else spaces.Discrete(4)

    def _show(self) -> Any:
        self.seen: Any = {name: self.rng.integers(1, 4) for name in ("seeker_0", "seeker_1")}
        self.seen["hider_0"] = self.rng.uniform(-1, 1, 1).astype(np.float32)
        masks = {name: {"action_mask": [0, 1, 1, 1]} for name in ("seeker_0", "seeker_1")}
        return self.seen, masks

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.agents, self.time = list(self.possible_agents), 0
        return self._show()

    def step(self, actions: Any) -> Any:
        assert set(actions) == set(self.agents)
        assert actions["seeker_0"] > 0 and actions["seeker_1"] > 0
        self.time += 1
        rewards = {name: float(np.all(it == self.seen[name])) for name, it in actions.items()}
        if "hider_0" in actions:
            rewards["hider_0"] = -float(abs(actions["hider_0"] - self.seen["hider_0"])[0])
        ended = {name: self.time == (2 if name == "hider_0" else 4) for name in actions}
        self.agents = [name for name in self.agents if not ended[name]]
        observations, infos = self._show()
        return observations, rewards, ended, dict.fromkeys(actions, False), infos


parallel_env = Hunt


class Reach(gym.Env[Any, Any]):
    """A goal env on a line, whose steps cost 1 until the goal is reached."""

    place = spaces.Box(-9, 9, (1,))
    observation_space = spaces.Dict(observation=place, achieved_goal=place, desired_goal=place)
    action_space = spaces.Discrete(2)

    def compute_reward(self, achieved: Any, desired: Any, info: Any) -> Any:
        return -(np.abs(achieved - desired).sum(axis=-1) > 0.5).astype(np.float32)

    def _seen(self) -> Any:
        return {"observation": self.at, "achieved_goal": self.at, "desired_goal": self.goal}

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        super().reset(seed=seed)
        self.at, self.goal = self.np_random.integers(-3, 4, (2, 1)).astype(np.float32)
        self.time = 0
        return self._seen(), {}

    def step(self, action: Any) -> Any:
        self.at, self.time = self.at + (1 if action else -1), self.time + 1
        reward = float(self.compute_reward(self.at, self.goal, {}))
        return self._seen(), reward, False, self.time == 6, {}
