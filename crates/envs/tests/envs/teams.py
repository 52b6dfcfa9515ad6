"""A parallel env with the habits of researchers' own, made as `pettingzoo:tests.envs.teams`."""

from typing import Any

from gymnasium import spaces


class Race:
    """Runner k earns 1 a step, and finishes at step `ends[k]`. It never leaves `agents`."""

    def __init__(self, ends: list[int], asks_all: bool = False) -> None:
        self.ends = {f"runner_{k}": end for k, end in enumerate(ends)}
        self.possible_agents = self.agents = list(self.ends)
        self.unwrapped, self.asks_all, self.time = self, asks_all, 0

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return spaces.Discrete(1)

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return spaces.Discrete(2)

    def reset(self, seed: int | None = None) -> Any:
        self.time = 0
        return dict.fromkeys(self.agents, 0), {}

    def step(self, actions: dict[str, Any]) -> Any:
        self.time += 1
        self.moves = [actions[name] for name in self.agents if self.asks_all]
        over = {name: self.time >= end for name, end in self.ends.items()}
        seen, rewards, cut = (dict.fromkeys(self.agents, it) for it in (0, 1.0, False))
        return seen, rewards, over, cut, {}

    def close(self) -> None:
        pass


parallel_env = Race
