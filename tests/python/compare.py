"""Compares a committed fixture with a fresh one, allowing for the last bits of floats.

JSON, JSON Lines, safetensors, PyTorch and NumPy files are loaded. Their floats must be close, and
all else equal: keys, types, shapes and integers. Any other file must match byte for byte.
"""

import json
import math
import reprlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import torch


def difference(committed: Path, fresh: Path, tolerance: float) -> str | None:
    """Describes the first difference between two files, if there is one."""
    if not committed.is_file():
        return "not in the repository"
    if committed.read_bytes() == fresh.read_bytes():
        return None
    try:
        old = load(committed)
    except Exception as error:  # Each format has its own kinds of error.
        return f"cannot be loaded: {error}"
    return next(differences(old, load(fresh), tolerance, ""), None)


def load(path: Path) -> Any:
    """Reads a file as mappings, sequences, tensors and scalars."""
    match path.suffix:
        case ".json":
            return json.loads(path.read_bytes())
        case ".jsonl":
            return {line: json.loads(text) for line, text in lines(path).items()}
        case ".safetensors":
            with safetensors.safe_open(path, framework="pt") as file:
                names = file.keys()
                tensors = {name: file.get_tensor(name) for name in names}
                return {"__metadata__": file.metadata(), **tensors}
        case ".pt" | ".pth":
            return torch.load(path, map_location="cpu", weights_only=True)
        case ".npy":
            return torch.from_numpy(np.load(path))
        case ".npz":
            with np.load(path) as arrays:
                return {name: torch.from_numpy(array) for name, array in arrays.items()}
        case _:
            return lines(path)


def lines(path: Path) -> dict[str, bytes]:
    """The lines of a file with their endings, each under the name that a message gives it."""
    texts = path.read_bytes().splitlines(keepends=True)
    return {f"line {number}": text for number, text in enumerate(texts, start=1)}


def differences(old: Any, new: Any, tolerance: float, place: str) -> Iterator[str]:
    """Describes where two loaded values differ."""

    def changed(what: str, old: object, new: object) -> str:
        return f"{what} at {place or '/'} was {reprlib.repr(old)} and is now {reprlib.repr(new)}"

    if type(old) is not type(new):
        yield changed("the type", type(old).__name__, type(new).__name__)
    elif isinstance(old, Mapping):
        yield from (f"{place}/{key} is gone" for key in old if key not in new)
        for key in new:
            if key in old:
                yield from differences(old[key], new[key], tolerance, f"{place}/{key}")
            else:
                yield f"{place}/{key} is new"
    elif isinstance(old, list | tuple):
        if len(old) != len(new):
            yield changed("the length", len(old), len(new))
        for index, (before, after) in enumerate(zip(old, new, strict=False)):
            yield from differences(before, after, tolerance, f"{place}/{index}")
    elif isinstance(old, torch.Tensor):
        if old.dtype != new.dtype:
            yield changed("the dtype", old.dtype, new.dtype)
        elif old.shape != new.shape:
            yield changed("the shape", list(old.shape), list(new.shape))
        else:
            yield from differences(old.tolist(), new.tolist(), tolerance, place)
    elif not (close(old, new, tolerance) if isinstance(old, float) else old == new):
        yield changed("the value", old, new)


def close(old: float, new: float, tolerance: float) -> bool:
    """Whether two floats agree to a relative or absolute `tolerance`. NaN agrees with NaN."""
    both_nan = math.isnan(old) and math.isnan(new)
    return both_nan or math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance)
