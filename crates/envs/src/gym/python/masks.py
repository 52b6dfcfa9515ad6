"""Finds an env's action mask, wherever it keeps that."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from .codec import COUNT, Leaf, Nested
from .errors import BadValueError

KEY = "action_mask"
NO_MASK = COUNT.pack(-1)


class Masks:
    """Looks in `info`, then in the observation, and then asks `action_masks()`."""

    def __init__(self, observations: Any, actions: Any, codec: Leaf | Nested) -> None:
        self._codec = codec
        self._has_classes = isinstance(actions, spaces.Discrete | spaces.MultiDiscrete)
        self.has_key = isinstance(observations, spaces.Dict) and KEY in observations.spaces
        self.key_fits = (
            self.has_key
            and self._has_classes
            and spaces.flatdim(observations[KEY]) == spaces.flatdim(actions)
        )

    def method(self, env: Any) -> Callable[[], Any] | None:
        """`action_masks`, as sb3-contrib's MaskablePPO finds it. It may be a plain attribute."""
        if not (self._has_classes and env.has_wrapper_attr("action_masks")):
            return None

        def ask() -> Any:
            found = env.get_wrapper_attr("action_masks")
            return found() if callable(found) else found

        return ask

    def write(
        self, observation: Any, info: Any, method: Callable[[], Any] | None, out: list[bytes]
    ) -> None:
        mask = info.get(KEY)
        if mask is None and self.key_fits:
            mask = observation[KEY]
        if mask is None and method:
            mask = method()
        if mask is None:
            out.append(NO_MASK)
            return
        try:
            allowed = _flat(mask, self._codec)
        except (LookupError, TypeError, ValueError):
            raise BadValueError(KEY, mask, "it must hold only 0 and 1, for each action") from None
        out += (COUNT.pack(len(allowed)), allowed)


def _flat(mask: Any, actions: Leaf | Nested | None) -> bytes:
    if isinstance(actions, Nested) and isinstance(mask, tuple | list | Mapping):
        return b"".join(_flat(mask[key], member) for key, member in actions.members.items())
    if isinstance(mask, tuple | list) and not all(map(np.isscalar, mask)):
        return b"".join(_flat(part, None) for part in mask)
    array = np.asarray(mask)
    if not ((array == 0) | (array == 1)).all():
        raise ValueError
    return array.astype(np.bool_).tobytes()
