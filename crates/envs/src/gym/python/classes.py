"""The rows of a game whose agents are of several classes, each with its own spaces.

All rows then have Dict spaces with a key for each class, of which an agent uses its own.
"""

import re
from collections.abc import Callable
from typing import Any

from .codec import COUNT
from .errors import ConfigError
from .masks import NO_MASK
from .rows import Row


class ClassRow(Row):
    """The row of one agent among the `classes`."""

    def __init__(self, spaces: tuple[Any, Any], own: str, classes: dict[str, Row]) -> None:
        super().__init__(*spaces)
        self._classes = classes
        rows, at = list(classes.values()), list(classes).index(own)
        sides = (rows[:at], rows[at + 1 :])
        self._action_offset = sum(row.actions.size for row in sides[0])
        self.action_size = sum(row.actions.size for row in rows)
        self._blanks = [bytes(sum(row.observations.size for row in side)) for side in sides]
        self._allowed = [b"\1" * sum(row.masks.size or 0 for row in side) for side in sides]

    def describe(self) -> dict[str, Any]:
        if len(self._classes) == 1:
            return super().describe()
        described = {name: row.describe() for name, row in self._classes.items()}
        return {
            kind: {"type": "dict", "members": [[name, it[kind]] for name, it in described.items()]}
            for kind in ("observations", "actions")
        }

    def action(self, request: bytes, place: int) -> Any:
        """The action of the agent at this place in the game."""
        start = place * self.action_size + self._action_offset
        return self.actions.read(request[start : start + self.actions.size])

    def show(
        self, observation: Any, info: Any, masks: Callable[[], Any] | None, out: list[bytes]
    ) -> None:
        self.seen, mask = self.observations.write(observation), list[bytes]()
        out += (self._blanks[0], self.seen, self._blanks[1], self.infos.write(info))
        self.masks.write(observation, info, masks, mask)
        if mask != [NO_MASK]:
            allowed = mask[1].join(self._allowed)
            mask = [COUNT.pack(len(allowed)), allowed]
        out += mask


def rows_by_agent(env: Any, apart: list[str] | None) -> dict[Any, ClassRow]:
    """Without `apart`, all agents are of one class."""
    agents = list(env.possible_agents)
    if not agents:
        raise ConfigError("it has no possible_agents")
    names = {agent: "" if apart is None else _class_of(str(agent), apart) for agent in agents}
    spaces = {agent: (env.observation_space(agent), env.action_space(agent)) for agent in agents}
    firsts: dict[str, Any] = {}
    for agent in agents:
        first = firsts.setdefault(names[agent], agent)
        for kind, a, b in zip(
            ("observations", "actions"), spaces[first], spaces[agent], strict=True
        ):
            if a != b:
                raise ConfigError(
                    f"{first} and {agent} share one policy, so they need equal spaces, but the "
                    f"{kind} of {first} are {a} and those of {agent} are {b}. Name one of them "
                    "under `policies`, or pad them with SuperSuit's wrappers"
                )
    classes = {name: Row(*spaces[agent]) for name, agent in firsts.items()}
    return {agent: ClassRow(spaces[agent], names[agent], classes) for agent in agents}


def _class_of(agent: str, apart: list[str]) -> str:
    """The same as `Classes::of` in `agents.rs`."""
    return agent if agent in apart else re.sub(r"_?[0-9]+$", "", agent) or "agent"
