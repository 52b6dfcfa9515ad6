"""What a row of the vector env does: a Gymnasium env, or an agent of a PettingZoo one."""

import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from .codec import codec, write_info
from .errors import BadValueError, ConfigError
from .masks import Masks

OUTCOME = struct.Struct("<d??")
ABSENT, PRESENT = b"\0", b"\1"


class Rows:
    """The rows of one env, which have equal spaces."""

    def __init__(self, env: Any, agents: list[Any], observations: Any, actions: Any) -> None:
        self.env, self.agents = env, agents
        self.observations = codec(observations, "observation")
        self.actions = codec(actions, "action")
        self.masks = Masks(observations, actions, self.actions)
        self.request_size = self.actions.size * max(len(agents), 1)

    def describe(self) -> dict[str, Any]:
        return {
            "observations": self.observations.describe(),
            "actions": self.actions.describe(),
            "agents": [str(agent) for agent in self.agents],
        }

    def reset(self, seed: int | None, out: list[bytes]) -> None:
        raise NotImplementedError

    def step(self, request: bytes, offset: int, autoreset: bool, out: list[bytes]) -> None:
        raise NotImplementedError

    def _show(
        self, observation: Any, info: Any, masks: Callable[[], Any] | None, out: list[bytes]
    ) -> None:
        self.observations.write(observation, out)
        write_info(info, out)
        self.masks.write(observation, info, masks, out)


class Single(Rows):
    """A Gymnasium env."""

    def __init__(self, env: Any) -> None:
        super().__init__(env, [], env.observation_space, env.action_space)
        self._method: Callable[[], Any] | None = None

    def reset(self, seed: int | None, out: list[bytes]) -> None:
        if seed is not None:
            self.env.action_space.seed(seed)
        observation, info = _parts(self.env.reset(seed=seed), "reset", "observation, info")
        self._method = self.masks.method(self.env)
        self._show(observation, info, self._method, out)

    def step(self, request: bytes, offset: int, autoreset: bool, out: list[bytes]) -> None:
        result = self.env.step(self.actions.read(request, offset))
        observation, reward, terminated, truncated, info = _parts(result, "step", STEP_PARTS)
        out.append(_outcome(reward, terminated, truncated))
        # A terminal state may have no actions to ask about.
        self._show(observation, info, None if terminated else self._method, out)
        if (terminated or truncated) and autoreset:
            self.reset(None, out)


class Team(Rows):
    """A parallel env of PettingZoo. An agent's row pauses while it is not in the game."""

    def __init__(self, env: Any) -> None:
        agents = list(env.possible_agents)
        if not agents:
            raise ConfigError("it has no possible_agents")
        for kind in ("observation", "action"):
            first, *others = map(getattr(env, f"{kind}_space"), agents)
            for agent, space in zip(agents[1:], others, strict=True):
                if space != first:
                    raise ConfigError(
                        f"its agents share one policy, so they need equal spaces, but the {kind}s "
                        f"of {agents[0]} are {first} and those of {agent} are {space}. SuperSuit "
                        "has wrappers that pad them, for env_wrappers"
                    )
        super().__init__(env, agents, env.observation_space(agents[0]), env.action_space(agents[0]))
        self._playing: set[Any] = set()

    def reset(self, seed: int | None, out: list[bytes]) -> None:
        observations, infos = self._start(seed)
        for agent in self.agents:
            self._enter(agent, observations, infos, out)

    def step(self, request: bytes, offset: int, autoreset: bool, out: list[bytes]) -> None:
        actions = {
            agent: self.actions.read(request, offset + row * self.actions.size)
            for row, agent in enumerate(self.agents)
            if agent in self._playing
        }
        result = _parts(self.env.step(actions), "step", STEP_PARTS)
        observations, rewards, terminated, truncated, infos = result
        # These are written before a reset can overwrite their arrays.
        steps: dict[Any, list[bytes]] = {}
        self._playing = set(self.env.agents)
        for agent in actions:
            if missing := [
                name for name, part in zip(NAMES, result, strict=False) if agent not in part
            ]:
                raise BadValueError("step", result, f"it has no {missing[0]} for {agent}")
            is_cut = truncated[agent] or (agent not in self._playing and not terminated[agent])
            steps[agent] = [_outcome(rewards[agent], terminated[agent], is_cut)]
            self._show(observations[agent], infos.get(agent, {}), None, steps[agent])
            if terminated[agent] or is_cut:
                self._playing.discard(agent)
        going_on = self._playing & actions.keys()
        if not self._playing:
            observations, infos = self._start(None)
        for agent in self.agents:
            out += steps.get(agent, [])
            if agent not in going_on:
                self._enter(agent, observations, infos, out)

    def _start(self, seed: int | None) -> tuple[Any, Any]:
        observations, infos = _parts(self.env.reset(seed=seed), "reset", "observations, infos")
        self._playing = set(self.env.agents)
        if not self._playing or not self._playing <= set(self.agents):
            raise BadValueError("list of agents", self.env.agents, "expected some possible_agents")
        return observations, infos

    def _enter(self, agent: Any, observations: Any, infos: Any, out: list[bytes]) -> None:
        if agent not in self._playing:
            out.append(ABSENT)
        elif agent not in observations:
            raise BadValueError("observation", observations, f"it has none for {agent}")
        else:
            out.append(PRESENT)
            self._show(observations[agent], infos.get(agent, {}), None, out)


NAMES = ("observation", "reward", "terminated", "truncated")
STEP_PARTS = ", ".join((*NAMES, "info"))


def _parts(result: Any, method: str, names: str) -> Any:
    if not isinstance(result, tuple | list) or len(result) != names.count(",") + 1:
        raise BadValueError(f"result of {method}", result, f"expected ({names})")
    return result


def _outcome(reward: Any, terminated: Any, truncated: Any) -> bytes:
    if not (isinstance(reward, float) and type(terminated) is type(truncated) is bool):
        reward = _number("reward", reward)
        terminated, truncated = _number("terminated", terminated), _number("truncated", truncated)
    return OUTCOME.pack(reward, terminated, truncated)


def _number(what: str, value: Any) -> Any:
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return array.item()
    except (TypeError, ValueError, RuntimeError):
        pass
    raise BadValueError(what, value, "it must be one number")
