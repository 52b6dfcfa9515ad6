"""What can be read from an env directly, and put back: its attributes, and a simulator's state."""

import contextlib
import copy
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import plain
from .generators import Held
from .lasting import Lasting

SAVE, RESTORE = "stoke_save", "stoke_restore"
NUMBERS = (int, float, np.number, np.bool_)
CONTAINERS = (np.ndarray, list, tuple, dict, set, deque)

Snapshot = dict[str, Any]


class Snapshots:
    """Takes an env's generators, its layers' numbers, and the state that it offers."""

    def __init__(self, rows: Any, layers: Sequence[Any]) -> None:
        self.generators = Held(layers)
        self._layers = [rows, *layers]
        self._dicts = [_attributes_of(layer) for layer in self._layers]
        self._taken = 0
        # The attributes after the first reset. What still has its value from then is a setting
        # or a handle of this process, which a snapshot must not bring into another.
        self._first: list[dict[str, str]] = []
        # The layers before this index lie around the one that offers its state.
        self._inner, self._methods = 0, None
        for index, layer in enumerate(self._layers):
            if methods := _methods(layer):
                self._inner, self._methods = index, methods
                break
        self.lasting = Lasting(layers, self._inner - 1 if self._methods else len(layers))

    @property
    def are_whole(self) -> bool:
        """Whether one can be taken in the middle of an episode."""
        return self._methods is not None

    @property
    def has_been_reset(self) -> bool:
        return bool(self._first)

    def note_first_reset(self) -> None:
        if not self._first:
            self._first = self._encoded(self._attributes(), True)

    def take(self, in_episode: bool) -> Snapshot:
        self._taken += 1
        # Seldom, since the search is slow, and an env makes its generators early.
        if self._taken.bit_count() == 1:
            self.generators.search()
        # An env need not have a state before its first reset.
        own = [copy.deepcopy(self._methods[0]())] if self._methods and self._first else []
        # Numbers cannot change in place, so they are picked out only if the snapshot is stored.
        attributes = self._attributes()
        if in_episode:
            attributes = self._encoded(attributes, True)
        return {"generators": self.generators.get(), "attributes": attributes, "own": own}

    def to_store(self, snapshot: Snapshot, in_episode: bool) -> Snapshot:
        """Without the attributes that are as they were at first."""
        taken = snapshot["attributes"]
        encoded = taken if in_episode else self._encoded(taken, False)
        changed = [
            {name: text for name, text in layer.items() if first.get(name) != text}
            for layer, first in zip(encoded, self._first, strict=True)
        ]
        return snapshot | {"attributes": changed}

    def adopt(self, own: Snapshot, stored: Snapshot) -> bool:
        """Makes `own` the `stored` one, if they differ only in generators not drawn from since."""
        now, before, wanted = self.generators.get(), own["generators"], stored["generators"]
        idle = {
            name: state
            for name, state in wanted.items()
            if plain.dumps(now.get(name)) == plain.dumps(before.get(name))
        }
        adopted = own | {"generators": before | idle}
        if plain.dumps(self.to_store(adopted, False)) != plain.dumps(stored):
            return False
        self.generators.set(idle)
        own.update(adopted)
        return True

    def put_back(self, stored: Snapshot, in_episode: bool) -> None:
        self.put_back_attributes(stored["attributes"], in_episode)
        if self._methods and stored["own"]:
            self._methods[1](stored["own"][0])
        self.generators.search()
        self.generators.set(stored["generators"])

    def put_back_attributes(self, changed: list[dict[str, str]] | None, in_episode: bool) -> None:
        changed = changed or [{}] * len(self._layers)
        for index, (layer, first) in enumerate(zip(self._dicts, self._first, strict=True)):
            for name, text in (first | changed[index]).items():
                value = plain.loads(text)
                is_wanted = isinstance(value, self._kinds(index, in_episode))
                if is_wanted and not name.startswith("__"):
                    layer[name] = value

    def _kinds(self, index: int, in_episode: bool) -> tuple[type, ...]:
        return NUMBERS + CONTAINERS if in_episode and index < self._inner else NUMBERS

    def _attributes(self) -> list[dict[str, Any]]:
        return list(map(dict.copy, self._dicts))

    def _encoded(self, attributes: list[dict[str, Any]], in_episode: bool) -> list[dict[str, str]]:
        encoded: list[dict[str, str]] = [{} for _ in attributes]
        for index, layer in enumerate(attributes):
            for name, value in layer.items():
                with contextlib.suppress(plain.NotPlainError, RecursionError):
                    if isinstance(value, self._kinds(index, in_episode)):
                        encoded[index][name] = plain.dumps(value)
        return encoded


def _attributes_of(layer: Any) -> dict[str, Any]:
    """Its `__dict__`. Once that has been asked for, CPython 3.11 finds attributes slowly.

    They are quick again in a dict that shares no keys with its class, and a key that is no text
    makes it one. That saves a tenth of CartPole's step.
    """
    attributes, key = getattr(layer, "__dict__", {}), object()
    if type(attributes) is dict:
        attributes[key] = None
        del attributes[key]
    return attributes


def _methods(layer: Any) -> tuple[Callable[[], Any], Callable[[Any], Any]] | None:
    """The env's own pair, or that of Atari's emulator."""
    if hasattr(type(layer), SAVE):
        return getattr(layer, SAVE), getattr(layer, RESTORE)
    ale = getattr(layer, "__dict__", {}).get("ale")
    if hasattr(ale, "cloneState"):
        return lambda: save_emulator(ale), lambda state: restore_emulator(ale, state)
    return None


def save_emulator(ale: Any) -> bytes:
    return bytes(ale.cloneState(include_rng=True).serialize())


def restore_emulator(ale: Any, state: bytes) -> None:
    from ale_py import ALEState

    ale.restoreState(ALEState(state))  # type: ignore[call-overload, unused-ignore]
