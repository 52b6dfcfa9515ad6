"""The rows of a `gymnasium.vector.VectorEnv`, in any of its autoreset modes.

A reply is built as a table with a line of bytes for each env, so that Python loops only over the
envs whose episode ends or begins.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

from .calls import Call, carry_out_in_vector
from .codec import COUNT, MAX_INFO_DEPTH, Table, info_names
from .errors import BadValueError
from .masks import KEY, NO_MASK
from .rows import ABSENT, STARTS, STEP_PARTS, Row, Rows, Seeds, parts

OUTCOME = np.dtype([("reward", "<f8"), ("terminated", "?"), ("truncated", "?")])
# `NOT_GIVEN` in `protocol.rs`: the NaN that stands where an env lacks a key of the info.
NOT_GIVEN = np.array(2**64 - 1, "<u8").view("<f8")


class Batch(Rows):
    """An env that resets in its next step pauses for that step, which is no transition."""

    def __init__(self, envs: Any, mode: AutoresetMode) -> None:
        self._row = Row(envs.single_observation_space, envs.single_action_space)
        self.envs, self._mode = envs.num_envs, mode
        super().__init__(envs, self._row.actions.size * self.envs)
        self._method = _mask_method(envs) if self._row.masks.size else None
        self._paused = np.zeros(self.envs, np.bool_)
        self._seen = self._actions = np.zeros((self.envs, 0), np.uint8)

    def describe(self) -> dict[str, Any]:
        return self._row.describe() | {"has_entries": True}

    def reset(self, seeds: Seeds | None, out: list[bytes]) -> None:
        # Only Gymnasium's own take a seed for each env. Others count up from one, in 32 bits.
        takes_all = isinstance(self.env.unwrapped, SyncVectorEnv | AsyncVectorEnv)
        seed = seeds if takes_all or not seeds else seeds[0] % 2**30
        table = self._table(*parts(self.env.reset(seed=seed), "reset", "observations, info"))
        self._paused = np.zeros(self.envs, np.bool_)
        out.append(np.hstack([self._same(STARTS), table]).tobytes())

    def step(self, request: bytes, autoreset: bool, out: list[bytes]) -> None:
        actions = np.frombuffer(request, np.uint8).reshape(self.envs, -1)
        paused = self._paused
        # A paused env's action may be no member of the space, and its last one was.
        self._actions = (
            np.where(paused[:, None], self._actions, actions) if paused.any() else actions
        )
        observations, rewards, terminated, truncated, info = self._step()
        outcomes = self._outcomes(rewards, terminated, truncated)
        ended = (outcomes["terminated"] | outcomes["truncated"]) & ~paused
        lines = np.hstack([outcomes[:, None].view(np.uint8), self._table(observations, info)])
        special = np.flatnonzero(ended | paused).tolist()
        firsts = self._begin_again(ended, lines) if special else None

        done = 0
        for env in special:
            out.append(lines[done:env].tobytes())
            if paused[env]:
                out += (STARTS, lines[env, OUTCOME.itemsize :].tobytes())
            elif self._mode is AutoresetMode.SAME_STEP:
                out.append(lines[env, : OUTCOME.itemsize].tobytes())
                self._show_final(info, env, out)
            else:
                out.append(lines[env].tobytes())
            if ended[env]:
                out += (ABSENT,) if firsts is None else (STARTS, firsts[env].tobytes())
            done = env + 1
        out.append(lines[done:].tobytes())

    def _step(self) -> Any:
        return parts(self.env.step(self._row.actions.read_table(self._actions)), "step", STEP_PARTS)

    def _begin_again(self, ended: Any, lines: Table) -> Table | None:
        """The first observations of the envs that have `ended`, unless they pause."""
        self._paused = np.zeros(self.envs, np.bool_)
        if self._mode is AutoresetMode.SAME_STEP:
            return lines[:, OUTCOME.itemsize :]
        if self._mode is AutoresetMode.DISABLED:
            seen, result = self._seen, self.env.reset(options={"reset_mask": ended})
            firsts = self._table(*parts(result, "reset", "observations, info"))
            self._seen = np.where(ended[:, None], self._seen, seen)
            return firsts
        if ended.all():
            # No env would be left to act.
            observations, *_, info = self._step()
            return self._table(observations, info)
        self._paused = ended
        return None

    def _show_final(self, info: Any, env: int, out: list[bytes]) -> None:
        if "final_obs" not in info:
            raise BadValueError("info", info, "in same-step mode, an end needs `final_obs`")
        final = info["final_obs"]
        observation = _pick(final, env) if isinstance(final, Mapping) else final[env]
        self._row.show(observation, _pick(info.get("final_info", info), env), None, out)

    def _outcomes(self, *columns: Any) -> Any:
        outcomes = np.empty(self.envs, OUTCOME)
        for name, column in zip(OUTCOME.names or (), columns, strict=True):
            if np.shape(column) != (self.envs,):
                raise BadValueError(name, column, "it must have one number for each env")
            outcomes[name] = column
        self.checksum = zlib.crc32(outcomes.tobytes(), self.checksum)
        return outcomes

    def _table(self, observations: Any, info: Any) -> Table:
        """Each env's observation, info and mask."""
        if not isinstance(info, Mapping):
            raise BadValueError("info", info, "it must be a dict")
        self._seen = self._row.observations.write_table(observations, self.envs)
        numbers = dict(self._numbers(info, "", 0))
        columns = [self._seen, self._same(COUNT.pack(len(numbers)))]
        columns += (values[:, None].view(np.uint8) for values in numbers.values())
        columns.append(self._same(info_names(numbers)))
        allowed = self._row.masks.table(observations, info, self._method, self.envs)
        if allowed is None:
            return np.hstack([*columns, self._same(NO_MASK)])
        return np.hstack([*columns, self._same(COUNT.pack(allowed.shape[1])), allowed])

    def _numbers(self, info: Any, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
        for key, values in info.items():
            if _is_flag(info, key) or key in ("final_obs", "final_info", KEY):
                continue
            if isinstance(values, dict) and depth < MAX_INFO_DEPTH:
                yield from self._numbers(values, f"{prefix}{key}.", depth + 1)
            elif getattr(values, "shape", None) == (self.envs,) and values.dtype.kind in "biuf":
                given, numbers = info.get(f"_{key}"), values.astype("<f8")
                numbers = numbers if given is None else np.where(given, numbers, NOT_GIVEN)
                yield f"{prefix}{key}", numbers

    def _same(self, content: bytes) -> Table:
        return np.frombuffer(content * self.envs, np.uint8).reshape(self.envs, len(content))

    def last_seen(self) -> bytes:
        return self._seen.tobytes()

    def unused_mask(self) -> str | None:
        return None if self._method else self._row.masks.unused_key()

    def call(self, call: Call) -> list[Any]:
        return carry_out_in_vector(self.env, call)

    def render(self, index: int) -> Any:
        frames = self.env.render()
        return None if frames is None else frames[index]


def _is_flag(info: Any, key: Any) -> bool:
    """Whether `key` only tells which envs have another key."""
    return isinstance(key, str) and key.startswith("_") and key[1:] in info


def _pick(batched: Mapping[Any, Any], env: int) -> dict[Any, Any]:
    """One env's share of a dict of arrays."""
    return {
        key: _pick(values, env) if isinstance(values, Mapping) else values[env]
        for key, values in batched.items()
        if (isinstance(values, Mapping) or np.ndim(values) > 0)
        and not _is_flag(batched, key)
        and (f"_{key}" not in batched or batched[f"_{key}"][env])
    }


def _mask_method(envs: Any) -> Callable[[], Any] | None:
    """`action_masks` of the vector env, or of the envs inside it."""
    inner = envs.unwrapped
    if hasattr(inner, "action_masks"):
        return lambda: inner.action_masks()
    if hasattr(inner, "call") and all(inner.call("has_wrapper_attr", "action_masks")):
        return lambda: inner.call("action_masks")
    return None
