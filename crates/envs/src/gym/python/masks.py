"""Finds an env's action mask, wherever it keeps that."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from .codec import COUNT, Leaf, Nested, Table
from .errors import BadValueError

KEY = "action_mask"
NO_MASK = COUNT.pack(-1)


class Masks:
    """Looks in `info`, then in the observation, and then asks `action_masks()`."""

    def __init__(self, observations: Any, actions: Any, codec: Leaf | Nested) -> None:
        self._codec = codec
        self.size = _size(actions)
        has_key = isinstance(observations, spaces.Dict) and KEY in observations.spaces
        self._key_size = spaces.flatdim(observations[KEY]) if has_key else None
        self.key_fits = has_key and self._key_size == self.size

    def unused_key(self) -> str | None:
        """Why the observation's mask cannot hold, if it has one."""
        if self._key_size is None or self.key_fits:
            return None
        takes = "none" if self.size is None else f"one of {self.size}"
        return (
            f"its observation's {KEY} has {self._key_size} entries, and its actions take {takes}, "
            "so it would mask nothing. Make it fit, or give the key another name"
        )

    def method(self, env: Any) -> Callable[[], Any] | None:
        """`action_masks`, as sb3-contrib's MaskablePPO finds it. It may be a plain attribute."""
        if self.size is None or not env.has_wrapper_attr("action_masks"):
            return None

        def ask() -> Any:
            found = env.get_wrapper_attr("action_masks")
            return found() if callable(found) else found

        return ask

    def write(
        self, observation: Any, info: Any, method: Callable[[], Any] | None, out: list[bytes]
    ) -> None:
        mask = self._find(observation, info, method)
        if mask is None:
            out.append(NO_MASK)
            return
        allowed = self._bytes(mask)
        out += (COUNT.pack(len(allowed)), allowed)

    def table(
        self, observations: Any, info: Any, method: Callable[[], Any] | None, count: int
    ) -> Table | None:
        """The masks of a vector env. An env that gives none allows everything."""
        masks = self._find(observations, info, method)
        if masks is None:
            return None
        given = info.get(f"_{KEY}", [True] * count)
        if isinstance(masks, np.ndarray) and masks.dtype != object and all(given):
            return np.frombuffer(self._bytes(masks), np.uint8).reshape(count, -1)
        free = b"\1" * (self.size or 0)
        lines = [self._bytes(_of_env(masks, env)) if given[env] else free for env in range(count)]
        return np.frombuffer(b"".join(lines), np.uint8).reshape(count, -1)

    def _find(self, observation: Any, info: Any, method: Callable[[], Any] | None) -> Any:
        mask = info.get(KEY)
        if mask is None and self.key_fits:
            mask = observation[KEY]
        return method() if mask is None and method else mask

    def _bytes(self, mask: Any) -> bytes:
        try:
            return _flat(mask, self._codec)
        except (LookupError, TypeError, ValueError):
            raise BadValueError(KEY, mask, "it must hold only 0 and 1, for each action") from None


def _of_env(masks: Any, env: int) -> Any:
    if isinstance(masks, Mapping):
        return {key: _of_env(member, env) for key, member in masks.items()}
    return masks[env]


def _size(actions: Any) -> int | None:
    """The entries of a mask, as `Space::mask_size` has them. A Box has no mask."""
    if isinstance(actions, spaces.Dict | spaces.Tuple):
        members = actions.values() if isinstance(actions, spaces.Dict) else actions
        return sum(_size(member) or 0 for member in members) or None
    if isinstance(actions, spaces.Box):
        return None
    return spaces.flatdim(actions) * (2 if isinstance(actions, spaces.MultiBinary) else 1)


def _is_box(actions: Leaf | Nested) -> bool:
    return isinstance(actions, Leaf) and isinstance(actions.space, spaces.Box)


def _flat(mask: Any, actions: Leaf | Nested | None) -> bytes:
    if isinstance(actions, Nested) and isinstance(mask, tuple | list | Mapping):
        members = [(key, it) for key, it in actions.members.items() if not _is_box(it)]
        return b"".join(_flat(mask[key], member) for key, member in members)
    if isinstance(mask, tuple | list) and not all(map(np.isscalar, mask)):
        return b"".join(_flat(part, None) for part in mask)
    array = np.asarray(mask)
    if not ((array == 0) | (array == 1)).all():
        raise ValueError
    return array.astype(np.bool_).tobytes()
