"""The record by which an env comes back to where it was: a snapshot, and all that was done since.

A snapshot is taken before a reset. If the env offers its state, one is also taken at intervals,
always before a step, so that a replay has an observation to compare.
"""

import time
import zlib
from dataclasses import dataclass
from typing import Any

from . import plain
from .calls import Call
from .generators import Globals
from .rows import Rows, Seeds
from .snapshots import Snapshot, Snapshots
from .wrappers import layers

SNAPSHOT_EVERY = 1000
# Episodes share a snapshot until they have had this many steps.
SHORT = 32
MAX_CALLS = 100_000
# An env gets its own global generators in so many first steps and episodes, and then only at the
# start of every so many episodes, until one has drawn from them.
TRIAL = 32


class ReplayError(Exception):
    """Why an episode cannot go on."""


@dataclass(slots=True)
class Origin:
    """Where a replay starts."""

    snapshot: Snapshot
    # The states of the global generators, if any env has drawn from them.
    shared: list[Any] | None
    in_episode: bool
    seeds: Seeds | None


class Journal:
    """Drives the rows of one env, and records what it does."""

    def __init__(self, rows: Rows, index: int, shared: Globals, setup: dict[str, Any]) -> None:
        self.rows, self._index, self._globals = rows, index, shared
        self._snapshots = Snapshots(rows, list(layers(rows.env)))
        by_size = setup["replay_bytes"] * rows.envs // max(rows.request_size, 1)
        self._limit: int = min(setup["replay_steps"], max(by_size, 1))
        self._is_on = self._limit > 0
        if self._snapshots.are_whole or not self._is_on:
            self._limit = min(self._limit or SNAPSHOT_EVERY, SNAPSHOT_EVERY)
        # The calls and the seeds before the origin, which may have had a lasting effect.
        self._past: list[Call | Seeds] = []
        self._origin: Origin | None = None
        self._resets = 0
        self._actions: list[bytes] = []
        # Those since the origin, each with the number of actions before it.
        self._calls: list[tuple[int, Call]] = []
        rows.before_reset = self._before_reset

    def reset(self, seeds: Seeds | None, out: list[bytes]) -> None:
        self._lend(bool(seeds))
        self._begin(True, False, seeds)
        self._reset(seeds, out)

    def step(self, request: bytes, autoreset: bool, out: list[bytes]) -> None:
        if len(self._actions) >= self._limit:
            self._lend(False)
            self._begin(self._snapshots.are_whole, True, None)
        self._actions.append(request)
        self.rows.step(request, autoreset, out)

    def call(self, call: Call) -> list[Any]:
        self._globals.lend(self._index)
        results = self.rows.call(call)
        if call["kind"] not in ("get", "query"):
            self._calls.append((len(self._actions), call))
        return results

    def _before_reset(self) -> None:
        self._lend(False)
        origin, is_short = self._origin, len(self._actions) < SHORT < self._limit
        has_globals = origin and (origin.shared or not self._globals.are_drawn)
        if not (is_short and origin and origin.snapshot and has_globals):
            self._begin(True, False, None)

    def _lend(self, is_seeded: bool) -> None:
        self._resets += 1
        if (
            is_seeded
            or self._globals.are_drawn
            or self._resets < TRIAL
            or self._resets % TRIAL == 0
        ):
            self._globals.lend(self._index)

    def _reset(self, seeds: Seeds | None, out: list[bytes]) -> None:
        if seeds:
            self._globals.seed(seeds[0])
        self.rows.reset(seeds, out)
        self._snapshots.note_first_reset()
        if self._is_on:
            self._snapshots.lasting.note_first_reset()

    def _begin(self, can_replay: bool, in_episode: bool, seeds: Seeds | None) -> None:
        """Starts the record anew."""
        if self._calls or (self._origin and self._origin.seeds):
            for event in self._recent():
                self._remember(event)
        self._actions, self._calls, self.rows.checksum = [], [], 0
        snapshot = self._snapshots.take(in_episode) if can_replay and self._is_on else {}
        shared = self._globals.get(self._index) if self._globals.are_drawn else None
        self._origin = Origin(snapshot, shared, in_episode, seeds)

    def _recent(self) -> list[Call | Seeds]:
        seeds = [self._origin.seeds] if self._origin and self._origin.seeds else []
        return [*seeds, *(call for _, call in self._calls)]

    def _remember(self, event: Call | Seeds) -> None:
        """Of a run of assignments, only each attribute's last counts."""
        for index in reversed(range(len(self._past))):
            earlier = self._past[index]
            if not (_is_set(event) and _is_set(earlier)):
                break
            if _is_set(event) == _is_set(earlier):
                del self._past[index]
                break
        if len(self._past) <= MAX_CALLS:
            self._past.append(event)

    def save(self, room: int) -> dict[str, Any]:
        """The calls apart, for the parent to judge, and all else as text within `room` bytes."""
        calls: list[Call] = []

        def listed(event: Call | Seeds) -> Any:
            if isinstance(event, list):
                return event
            calls.append(event)
            return len(calls) - 1

        assert self._origin, "an env is saved only after a reset"
        record: dict[str, Any] = {
            "past": [listed(event) for event in self._past],
            "seeds": self._origin.seeds,
            "calls": [(at, listed(call)) for at, call in self._calls],
            "are_drawn": self._globals.are_drawn,
        }
        room *= self.rows.envs
        record["lasting"] = self._snapshots.lasting.save(room // 3) if self._is_on else None
        try:
            text = plain.dumps(record | {"episode": self._episode(self._origin)})
            if len(text) > room:
                raise ReplayError(f"its record was over {room} bytes")
        except (ReplayError, plain.NotPlainError) as error:
            text = plain.dumps(record | {"episode": str(error)})
        return {"calls": calls, "text": text}

    def _episode(self, origin: Origin) -> dict[str, Any]:
        if not self._is_on:
            raise ReplayError("replay is off")
        if len(self._past) > MAX_CALLS:
            raise ReplayError(f"it had over {MAX_CALLS} calls, and the later ones are lost")
        if self._globals.are_newly_drawn():
            raise ReplayError("it had only just begun to draw from global generators")
        if not origin.snapshot:
            raise ReplayError(f"it was over {self._limit} steps from a reset")
        return {
            "snapshot": self._snapshots.to_store(origin.snapshot, origin.in_episode),
            "shared": origin.shared,
            "in_episode": origin.in_episode,
            "actions": zlib.compress(b"".join(self._actions), 1),
            "steps": len(self._actions),
            "arrival": self._arrival(origin.snapshot),
        }

    def _arrival(self, origin: Snapshot) -> dict[str, int]:
        """Checksums of where the env is."""
        now = self._snapshots.generators.get()
        states = [now.get(name) for name in origin["generators"]]
        return {
            "observation": zlib.crc32(self.rows.last_seen()),
            "rewards": self.rows.checksum,
            "random state": zlib.crc32(plain.dumps(states).encode()),
        }

    def restore(self, saved: dict[str, Any], deadline: float) -> str | None:
        """Makes the saved calls, and plays the episode again. It returns why that failed."""
        record, calls = plain.loads(saved["text"]), saved["calls"]
        past = [event if isinstance(event, list) else calls[event] for event in record["past"]]
        recent = [(at, calls[index]) for at, index in record["calls"]]
        self._globals.are_drawn |= record["are_drawn"]
        self._globals.lend(self._index)
        self._catch_up(past)
        problem, lasting = None, record["lasting"] if self._is_on else None
        try:
            if isinstance(record["episode"], str) or not self._is_on:
                raise ReplayError(record["episode"] if self._is_on else "replay is off")
            self._go_to_origin(record["episode"], record["seeds"], past)
            self._replay(record["episode"], recent, deadline)
        except ReplayError as error:
            problem = str(error)
        except Exception as error:
            problem, lasting = f"its replay raised {error!r}", None
            self._snapshots.put_back_attributes(None, False)
        for _, call in recent:
            self.call(call)
        lost = None if lasting is None else self._snapshots.lasting.mend(lasting)
        return f"its attribute {lost} could not be restored" if lost else problem

    def _catch_up(self, past: list[Call | Seeds]) -> None:
        """Does what is in `past`, but for a beginning that this env has had already."""
        done = [*self._past, *self._recent()]
        pairs = zip(past, done, strict=False)
        shared = next((at for at, (a, b) in enumerate(pairs) if a != b), min(len(past), len(done)))
        for event in past[shared:]:
            if not isinstance(event, list):
                self.call(event)
            elif self._is_on:
                self.reset(event, [])

    def _go_to_origin(self, episode: dict[str, Any], seeds: Seeds | None, past: list[Any]) -> None:
        own = self._origin
        is_fresh = own and (own.seeds, self._past) == (seeds, past) and not self._calls
        if own and is_fresh and seeds and not self._actions and self._adopt(own, episode):
            return
        if not self._snapshots.has_been_reset:
            self.reset(seeds, [])
        self._snapshots.put_back(episode["snapshot"], episode["in_episode"])
        if episode["shared"]:
            self._globals.set(episode["shared"])
        self._begin(True, episode["in_episode"], seeds)
        self._past = past
        if not episode["in_episode"]:
            self._reset(seeds, [])

    def _adopt(self, own: Origin, episode: dict[str, Any]) -> bool:
        """Whether the reset that the env has just had can stand for the saved one."""
        is_alike = not episode["in_episode"] and own.shared is episode["shared"] is None
        return is_alike and self._snapshots.adopt(own.snapshot, episode["snapshot"])

    def _replay(self, episode: dict[str, Any], calls: list[Any], deadline: float) -> None:
        """Takes each call out of `calls` as it makes it."""
        size, steps, origin = self.rows.request_size, episode["steps"], self._origin
        if steps > self._limit:
            raise ReplayError(f"it was over {self._limit} steps from a reset")
        actions = zlib.decompressobj().decompress(episode["actions"], steps * size + 1)
        for step in range(steps + 1):
            while calls and calls[0][0] <= step:
                self.call(calls.pop(0)[1])
            if step < steps:
                self.step(actions[step * size : (step + 1) * size], True, [])
            if self._origin is not origin:
                raise ReplayError("its replay ended early")
            if time.monotonic() > deadline:
                raise ReplayError("the time for replays ran out")
        for name, checksum in self._arrival(episode["snapshot"]).items():
            if checksum != episode["arrival"][name]:
                raise ReplayError(f"its replay differed in the {name}")


def _is_set(event: Call | Seeds) -> str | None:
    """The attribute that `event` sets, if it is an assignment."""
    return str(event["name"]) if isinstance(event, dict) and event["kind"] == "set" else None
