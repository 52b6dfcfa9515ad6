"""Python's values, as settings and calls spell them."""

import json
import math
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

StrPath = str | os.PathLike[str]

# The settings whose values reach an env, so that a tuple or an array must stay one.
FOR_ENVS = ("env_kwargs", "env_wrappers", "env_schedule", "eval_env_kwargs", "eval_env_wrappers")


def assignments(settings: Mapping[str, Any]) -> list[str]:
    """Each setting as the command's `--set` takes it."""
    return [f"{key}={to_yaml(_setting(key, value))}" for key, value in settings.items()]


def _setting(key: str, value: Any) -> Any:
    first = key.partition(".")[0]
    if first in FOR_ENVS and key == first and isinstance(value, tuple):
        value = list(value)
    return plain(key, value, keeps_types=first in FOR_ENVS)


def plain(name: str, value: Any, keeps_types: bool) -> Any:
    """The value as JSON's types. With `keeps_types`, a tuple or an array is marked as one."""
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case os.PathLike():
            return os.fspath(value)
        case Mapping() if all(isinstance(key, str) for key in value):
            return {key: plain(name, member, keeps_types) for key, member in value.items()}
        case np.ndarray():
            return {"numpy/array": value.tolist()} if keeps_types else value.tolist()
        case list() | tuple() | range():
            members = [plain(name, member, keeps_types) for member in value]
            is_marked = keeps_types and isinstance(value, tuple)
            return {"python/tuple": members} if is_marked else members
    raise TypeError(
        f"`{name}` cannot hold {value!r}: a run stores only numbers, text, arrays, lists and dicts "
        "with text as keys. Give other objects to the env in a function that makes it"
    )


def to_yaml(value: Any) -> str:
    """JSON, but with YAML's names for the numbers that it lacks."""
    match value:
        case float() if not math.isfinite(value):
            return str(value).replace("inf", ".inf").replace("nan", ".nan")
        case dict():
            pairs = (f"{to_yaml(key)}: {to_yaml(member)}" for key, member in value.items())
            return f"{{{', '.join(pairs)}}}"
        case list():
            return f"[{', '.join(map(to_yaml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def to_json(value: Any) -> str:
    """JSON, with Stoke's names for the numbers that it lacks."""
    names = {"Infinity": "inf", "-Infinity": "-inf", "NaN": "NaN"}
    return json.dumps(json.loads(json.dumps(value), parse_constant=names.get))
