"""Python's plain data as JSON and back. Unlike a pickle, reading it runs no code."""

import base64
import json
from collections import deque
from typing import Any

import numpy as np


class NotPlainError(TypeError):
    """A value is more than numbers, text, bytes, arrays and containers of those."""


def dumps(value: Any) -> str:
    return json.dumps(_encode(value), separators=(",", ":"))


def loads(text: str) -> Any:
    return json.loads(text, object_hook=_decode)


def _encode(value: Any) -> Any:
    """All but scalars and lists become an object, whose first key is the type."""
    match value:
        case np.ndarray() | np.generic() if value.dtype.kind in "biufc":
            shape = list(value.shape) if isinstance(value, np.ndarray) else None
            return {"array": [value.dtype.str, shape, _encode(value.tobytes())]}
        case _ if type(value) in (type(None), bool, int, float, str):
            return value
        case bytes():
            return {"bytes": base64.b64encode(value).decode()}
        case _ if type(value) is list:
            return [_encode(item) for item in value]
        case _ if type(value) in (tuple, set):
            return {type(value).__name__: _encode(list(value))}
        case deque():
            return {"deque": _encode([list(value), value.maxlen])}
        case _ if type(value) is dict:
            return {"dict": [_encode(list(pair)) for pair in value.items()]}
    raise NotPlainError(f"a {type(value).__name__} is no plain data")


def _decode(value: dict[str, Any]) -> Any:
    match value:
        case {"array": [dtype, shape, data]} if np.dtype(dtype).kind in "biufc":
            flat = np.frombuffer(data, dtype).copy()
            return flat[0] if shape is None else flat.reshape(shape)
        case {"bytes": text}:
            return base64.b64decode(text)
        case {"tuple": items}:
            return tuple(items)
        case {"set": items}:
            return set(items)
        case {"deque": [items, most]}:
            return deque(items, most)
        case {"dict": pairs}:
            return dict(pairs)
    raise NotPlainError(f"{list(value)} is no type of plain data")
