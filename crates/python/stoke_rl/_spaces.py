"""A stored space: its samples as bytes and back, and its twin in Gymnasium."""

from collections.abc import Iterator, Mapping, Sized
from typing import Any

import numpy as np

KINDS = {"f": "float", "i": "int", "u": "uint"}


class Leaf:
    """A space whose samples are one array."""

    def __init__(self, stored: dict[str, Any], path: str) -> None:
        self._stored, self._path = stored, path
        self._shape = tuple(stored.get("shape", ()))
        is_binary = stored["type"] == "multi_binary"
        self._held = _dtype(stored.get("dtype", "u8" if is_binary else "i64"))
        own = stored.get("foreign_dtype", "i8" if is_binary else None)
        self._dtype = _dtype(own) if own else self._held

    def write(self, sample: Any, leaves: list[bytes]) -> int | None:
        """Appends its bytes, and returns the rows of a batch, or `None` for one sample."""
        array = np.asarray(sample)
        is_batch = array.shape != self._shape
        if is_batch and (array.shape[1:] != self._shape or not array.shape or not len(array)):
            raise ValueError(
                f"{self._path} has shape {array.shape}, and the policy takes {self._shape}, or a "
                "batch of those"
            )
        leaves.append((array if array.dtype == self._held else self._converted(array)).tobytes())
        return len(array) if is_batch else None

    def _converted(self, array: Any) -> Any:
        if array.dtype.kind in "biuf":
            converted = array.astype(self._held)
            if self._held.kind == "f" or np.array_equal(converted, array):
                return converted
        raise ValueError(f"{self._path} has {array.dtype} values that {self._held} cannot hold")

    def read(self, leaves: Iterator[bytes], rows: int | None) -> Any:
        values = np.frombuffer(next(leaves), self._held).astype(self._dtype)
        if rows is not None:
            return values.reshape(rows, *self._shape)
        return values[0] if self._stored["type"] == "discrete" else values.reshape(self._shape)

    def space(self) -> Any:
        from gymnasium import spaces

        stored, dtype = self._stored, self._dtype
        match stored["type"]:
            case "discrete":
                return spaces.Discrete(stored["n"], start=stored["start"], dtype=dtype.type)
            case "multi_binary":
                return spaces.MultiBinary(self._shape[0] if len(self._shape) == 1 else self._shape)
            case "multi_discrete":
                return spaces.MultiDiscrete(
                    self._array("nvec"), dtype.type, start=self._array("start")
                )
        return spaces.Box(self._array("low"), self._array("high"), self._shape, dtype.type)

    def _array(self, key: str) -> Any:
        return np.resize(np.array(self._stored[key], self._held), self._shape).astype(self._dtype)


class Nested:
    """A Dict or a Tuple."""

    def __init__(self, stored: dict[str, Any], path: str) -> None:
        self._path, self._is_dict = path, stored["type"] == "dict"
        pairs = stored["spaces"] if self._is_dict else enumerate(stored["spaces"])
        self._members = {key: layout(member, f"{path}[{key!r}]") for key, member in pairs}

    def write(self, sample: Any, leaves: list[bytes]) -> int | None:
        if self._is_dict:
            if not isinstance(sample, Mapping) or not self._members.keys() <= sample.keys():
                raise ValueError(f"{self._path} must be a dict with the keys {list(self._members)}")
        elif not isinstance(sample, Sized) or len(sample) != len(self._members):
            raise ValueError(f"{self._path} must be a tuple of {len(self._members)} members")
        parts: Any = sample
        rows = {member.write(parts[key], leaves) for key, member in self._members.items()}
        if len(rows) > 1:
            raise ValueError(f"the parts of {self._path} are not batches of one length")
        return rows.pop()

    def read(self, leaves: Iterator[bytes], rows: int | None) -> Any:
        sample = {key: member.read(leaves, rows) for key, member in self._members.items()}
        return sample if self._is_dict else tuple(sample.values())

    def space(self) -> Any:
        from gymnasium import spaces

        pairs: Any = [(key, member.space()) for key, member in self._members.items()]
        return spaces.Dict(pairs) if self._is_dict else spaces.Tuple(it for _, it in pairs)


def layout(stored: dict[str, Any], path: str) -> Leaf | Nested:
    """The reader and writer for a space, which errors call `path`."""
    return (Nested if "spaces" in stored else Leaf)(stored, path)


def _dtype(name: str) -> np.dtype[Any]:
    """NumPy's type for one of Rust's names."""
    return np.dtype(name if name == "bool" else KINDS[name[0]] + name[1:])
