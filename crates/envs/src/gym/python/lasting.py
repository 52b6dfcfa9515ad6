"""The data among an env's attributes, however deep, which may outlast its episodes.

Copying it before each reset would be slow. So it is read only at a save, and mended after a replay.
"""

import re
import sys
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.envs.registration import EnvSpec

from . import plain
from .generators import MAX_DEPTH, MAX_OBJECTS

# Of a container with more items, only the length is compared.
MAX_ITEMS = 200_000
# The first value of an attribute is kept up to this size.
MAX_FIRST_BYTES = 4096
SCALARS = (type(None), int, float, str, bytes, np.generic)
CONTAINERS = (dict, list, tuple, set, deque)
WORD = re.compile(r"[\w-]*")

# A checksum, and the value as text if that is kept.
Entry = tuple[int, str | None]
# The entries of each object's attributes, by the object's path.
Stored = dict[str, dict[str, Entry]]


class Lasting:
    """Tells what has changed since the first reset. All else is a setting, or a handle."""

    def __init__(self, layers: Sequence[Any], count: int) -> None:
        """It looks into the `count` outermost layers."""
        self._layers, self._count = layers, count
        self._packages = {_package(type(layer)) for layer in layers}
        self._first: Stored | None = None

    def note_first_reset(self) -> None:
        if self._first is None:
            self._first = {path: _entries(it, MAX_FIRST_BYTES) for path, it in self._holders()}

    def save(self, room: int) -> Stored:
        """What has changed, with as many of the values as fit into `room` bytes."""
        stored: Stored = {}
        for path, holder in self._holders():
            first = (self._first or {}).get(path, {})
            for name, (checksum, text) in _entries(holder, room).items():
                if name not in first or first[name][0] != checksum:
                    fits = text is not None and len(text) <= room
                    room -= len(text) if text and fits else 0
                    stored.setdefault(path, {})[name] = (checksum, text if fits else None)
        return stored

    def mend(self, stored: Stored) -> str | None:
        """Gives each attribute its saved value. It returns the name of one that cannot get it."""
        lost, unvisited = [], dict(stored)
        for path, holder in self._holders():
            now = _entries(holder, 0)
            wanted = (self._first or {}).get(path, {}) | unvisited.pop(path, {})
            for name, (checksum, text) in wanted.items():
                is_there = name in now and now[name][0] == checksum
                if not (is_there or _put(holder, name, text)):
                    lost.append(f"{path}.{name}")
        return next(iter([*lost, *unvisited]), None)

    def _holders(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """The attributes of the layers, and of the objects of the env's own code within them."""
        seen = set(map(id, self._layers))
        own = enumerate(self._layers[: self._count])
        queue = deque((f"{type(layer).__name__}#{at}", layer, 0) for at, layer in own)
        while queue and len(seen) < MAX_OBJECTS:
            path, holder, depth = queue.popleft()
            if not isinstance(holder, CONTAINERS):
                holder = getattr(holder, "__dict__", {})
                yield path, holder
            for key, member in _members(holder) if depth < MAX_DEPTH else ():
                if id(member) not in seen and self._may_hold(member):
                    seen.add(id(member))
                    queue.append((f"{path}.{key}", member, depth + 1))

    def _may_hold(self, value: Any) -> bool:
        if isinstance(value, CONTAINERS):
            return not _is_data(value) and _items(value) <= MAX_ITEMS
        if isinstance(value, (Space, EnvSpec, type, np.ndarray, *SCALARS)):
            return False
        package = _package(type(value))
        return package in self._packages or _is_users(package) or type(value) is SimpleNamespace


def _package(kind: type) -> str:
    return kind.__module__.partition(".")[0]


@cache
def _is_users(package: str) -> bool:
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return package not in sys.stdlib_module_names and "-packages" not in file


def _members(container: Any) -> list[tuple[Any, Any]]:
    """Those that have the same place in every process."""
    if isinstance(container, dict):
        return [(key, it) for key, it in container.items() if _is_data(key)]
    return [] if isinstance(container, set) else list(enumerate(container))


def _inside(container: Any) -> Any:
    return container.items() if isinstance(container, dict) else container


def _items(value: Any, depth: int = 0) -> int:
    """An estimate, from the first member of each container."""
    if not isinstance(value, CONTAINERS) or not value or depth > MAX_DEPTH:
        return 1
    members = value.values() if isinstance(value, dict) else value
    return len(value) * _items(next(iter(members)), depth + 1)


def _is_data(value: Any, depth: int = 0) -> bool:
    if not isinstance(value, CONTAINERS):
        return isinstance(value, (np.ndarray, *SCALARS))
    is_small = depth > 0 or _items(value) <= MAX_ITEMS
    return is_small and depth < MAX_DEPTH and all(_is_data(it, depth + 1) for it in _inside(value))


def _entries(holder: dict[str, Any], room: int) -> dict[str, Entry]:
    found = ((name, _entry(value, room)) for name, value in holder.items())
    return {name: entry for name, entry in found if entry}


def _entry(value: Any, room: int) -> Entry | None:
    if isinstance(value, np.ndarray) and value.nbytes > MAX_FIRST_BYTES:
        if value.dtype.kind not in "biufc":
            return None
        checksum = zlib.crc32(np.ascontiguousarray(value).data)
        return checksum, plain.dumps(value) if value.nbytes <= room else None
    try:
        if _is_data(value):
            # A Counter or a defaultdict is filled in place, and so keeps its class.
            text = plain.dumps(dict(value) if isinstance(value, dict) else value)
            return zlib.crc32(text.encode()), text if len(text) <= room else None
    except plain.NotPlainError:
        pass
    return (len(value), None) if isinstance(value, CONTAINERS) else None


def _put(holder: dict[str, Any], name: str, text: str | None) -> bool:
    """Assigns in place where it can, since other objects may share the container."""
    if text is None or name.startswith("__") or _names_code(new := plain.loads(text)):
        return False
    old: Any = holder.get(name)
    if not (_is_data(old) or isinstance(old, CONTAINERS)):
        return False
    match old, new:
        case np.ndarray(), np.ndarray() if _takes(old, new):
            old[...] = new
        case (dict(), dict()) | (set(), set()):
            old.clear()
            old.update(new)
        case (list(), list()) | (deque(), deque()):
            old.clear()
            old.extend(new)
        case _:
            holder[name] = new
    return True


def _takes(old: Any, new: Any) -> bool:
    return bool(old.flags.writeable) and (old.shape, old.dtype) == (new.shape, new.dtype)


def _names_code(value: Any) -> bool:
    """Whether it holds text that could be a path or a module. A stranger may have written it."""
    if isinstance(value, CONTAINERS):
        return any(map(_names_code, _inside(value)))
    return isinstance(value, str) and not WORD.fullmatch(value)
