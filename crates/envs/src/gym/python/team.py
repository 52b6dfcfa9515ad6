"""The rows of a PettingZoo env, one for each agent."""

from typing import Any

from .classes import rows_by_agent
from .errors import BadValueError
from .rows import ABSENT, JOINS, NAMES, STARTS, STEP_PARTS, Rows, Seeds, parts


class Team(Rows):
    """A parallel env of PettingZoo. An agent's row pauses while it is not in the game."""

    def __init__(self, env: Any, max_steps: int | None, apart: list[str] | None) -> None:
        self._rows = rows_by_agent(env, apart)
        self.agents = list(self._rows)
        super().__init__(env, sum(row.action_size for row in self._rows.values()))
        self._max_steps, self._steps = max_steps, 0
        self._playing: set[Any] = set()
        # Those whose episode is over, though the env still has them in `agents`.
        self._finished: set[Any] = set()

    def describe(self) -> dict[str, Any]:
        names = [str(agent) for agent in self.agents]
        return self._rows[self.agents[0]].describe() | {"agents": names, "has_entries": True}

    def last_seen(self) -> bytes:
        playing = (row for agent, row in self._rows.items() if agent in self._playing)
        return b"".join(row.seen for row in playing)

    def unused_mask(self) -> str | None:
        return next(filter(None, (row.masks.unused_key() for row in self._rows.values())), None)

    def reset(self, seeds: Seeds | None, out: list[bytes]) -> None:
        observations, infos = self._start(seeds[0] if seeds else None)
        for agent in self.agents:
            self._enter(agent, observations, infos, out)

    def step(self, request: bytes, autoreset: bool, out: list[bytes]) -> None:
        actions = {
            agent: row.action(request, at)
            for at, (agent, row) in enumerate(self._rows.items())
            if agent in self._playing
        }
        result = parts(self._step_env(actions), "step", STEP_PARTS)
        observations, rewards, terminated, truncated, infos = result
        # These are written before a reset can overwrite their arrays.
        steps: dict[Any, list[bytes]] = {}
        self._steps += 1
        listed = self._listed()
        self._finished &= listed
        self._playing = set() if self._steps == self._max_steps else listed - self._finished
        for agent in actions:
            if missing := [
                name for name, part in zip(NAMES, result, strict=False) if agent not in part
            ]:
                raise BadValueError("step", result, f"it has no {missing[0]} for {agent}")
            is_cut = truncated[agent] or (agent not in self._playing and not terminated[agent])
            steps[agent] = [self._outcome(rewards[agent], terminated[agent], is_cut)]
            self._rows[agent].show(observations[agent], infos.get(agent, {}), None, steps[agent])
            if terminated[agent] or is_cut:
                self._playing.discard(agent)
                self._finished |= {agent} & listed
        going_on = self._playing & actions.keys()
        if not self._playing:
            self.before_reset()
            observations, infos = self._start(None)
        for agent in self.agents:
            out += steps.get(agent, [])
            if agent not in going_on:
                self._enter(agent, observations, infos, out)

    def _step_env(self, actions: dict[Any, Any]) -> Any:
        try:
            return self.env.step(actions)
        except KeyError as error:
            for agent in self._finished:
                if error.args == (agent,):
                    problem = f"{agent} has finished, so it gets no action, but is still in it"
                    raise BadValueError("list of agents", self.env.agents, problem) from None
            raise

    def _listed(self) -> set[Any]:
        listed = set(self.env.agents)
        if not listed.issubset(self.agents):
            raise BadValueError("list of agents", self.env.agents, "expected only possible_agents")
        return listed

    def _start(self, seed: int | None) -> tuple[Any, Any]:
        observations, infos = parts(self.env.reset(seed=seed), "reset", "observations, infos")
        self._playing, self._finished, self._steps = self._listed(), set(), 0
        if not self._playing:
            raise BadValueError("list of agents", self.env.agents, "expected some possible_agents")
        return observations, infos

    def _enter(self, agent: Any, observations: Any, infos: Any, out: list[bytes]) -> None:
        if agent not in self._playing:
            out.append(ABSENT)
        elif agent not in observations:
            raise BadValueError("observation", observations, f"it has none for {agent}")
        else:
            out.append(JOINS if self._steps else STARTS)
            self._rows[agent].show(observations[agent], infos.get(agent, {}), None, out)
