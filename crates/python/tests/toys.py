"""Small envs, and settings that train in them for an instant."""

from types import SimpleNamespace

import gymnasium as gym
import numpy as np
from gymnasium import spaces

SHARED = {"seed": 0, "device": "cpu", "run_epochs": 1, "eval_episodes": 2, "env_workers": 1}
PPO = SHARED | {
    "steps": 64,
    "num_envs": 2,
    "rollout_steps": 8,
    "update_epochs": 1,
    "log_every": 16,
    "policy": {"hidden": [8]},
}


class Walk(gym.Env):
    """Noisy steps along a line. An episode has `size` of them, and each pays `rules.wage` more."""

    observation_space = spaces.Box(-99, 99, (2,))
    action_space = spaces.Discrete(2)

    def __init__(self, size=5):
        self.size, self.rules = size, SimpleNamespace(wage=0.0)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.place = 0, self.np_random.normal()
        return np.array([self.place, 0], np.float32), {}

    def step(self, action):
        self.time += 1
        self.place += self.np_random.normal() + action
        seen = np.array([self.place, self.time], np.float32)
        return seen, action + self.rules.wage, False, self.time == self.size, {}

    def kinds(self, *args, **kwargs):
        return [type(value).__name__ for value in (*args, *kwargs.values())]


class Mixed(gym.Env):
    """Nested observations with a mask among them, and a choice among three."""

    observation_space = spaces.Dict(
        action_mask=spaces.MultiBinary(3),
        rest=spaces.Tuple([spaces.Discrete(4, start=1), spaces.Box(0, 9, (2,), np.uint8)]),
    )
    action_space = spaces.Discrete(3, start=5)

    def _seen(self):
        mask = np.eye(3, dtype=np.int8)[self.np_random.integers(3)]
        return {"action_mask": mask, "rest": (1, np.ones(2, np.uint8))}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._seen(), {}

    def step(self, action):
        return self._seen(), 0.0, True, False, {}


def outcome(run):
    """All that two runs with the same bits share."""
    metrics = {key: it.tobytes() for key, it in run.metrics.items() if key != "charts/SPS"}
    return run.summary["weights_hash"], run.summary["eval_return_mean"], metrics
