"""Describes Gymnasium's spaces, and turns their samples and an env's info into bytes and back."""

import math
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from .errors import BadValueError, ConfigError

MAX_DEPTH, MAX_INFO_DEPTH = 32, 4
COUNT = struct.Struct("<i")
CHOICE = struct.Struct("<q")
NUMBERS = (float, int, np.floating, np.integer, np.bool_)
# The commonest of those, by their exact type, which is quicker to test for.
SCALARS = frozenset([float, int, bool, np.float64, np.float32, np.int64, np.bool_])

# A line of bytes for each env.
Table = NDArray[np.uint8]


class Leaf:
    """A space whose samples are one array."""

    def __init__(self, space: Any, path: str) -> None:
        self.space, self.path = space, path
        self.shape: tuple[int, ...] = tuple(map(int, space.shape))
        self.discrete = isinstance(space, spaces.Discrete)
        self.dtype = _wire_dtype(space)
        self.count = math.prod(self.shape)
        self.size: int = self.count * self.dtype.itemsize
        self.read = self._reader()

    def describe(self) -> dict[str, Any]:
        own, described = np.dtype(self.space.dtype), self._describe_values()
        is_widened = (
            _dtype_name(own) != _dtype_name(self.dtype) and own.itemsize <= self.dtype.itemsize
        )
        if is_widened and not isinstance(self.space, spaces.MultiBinary):
            described["foreign_dtype"] = _dtype_name(own)
        return described

    def _describe_values(self) -> dict[str, Any]:
        space = self.space
        if self.discrete:
            return {"type": "discrete", "n": int(space.n), "start": int(space.start)}
        if isinstance(space, spaces.MultiBinary):
            return {"type": "multi_binary", "shape": self.shape}
        if isinstance(space, spaces.MultiDiscrete):
            nvec, start = space.nvec.ravel().tolist(), space.start.ravel().tolist()
            return {"type": "multi_discrete", "nvec": nvec, "start": start, "shape": self.shape}
        low, high = (_bound(bound.astype(self.dtype)) for bound in (space.low, space.high))
        dtype = _dtype_name(self.dtype)
        return {"type": "box", "dtype": dtype, "shape": self.shape, "low": low, "high": high}

    def write(self, sample: Any) -> bytes:
        if type(sample) is np.ndarray and sample.dtype == self.dtype and sample.shape == self.shape:
            return sample.tobytes()
        return self._array(sample, self.shape).tobytes()

    def write_table(self, batch: Any, count: int) -> Table:
        array = self._array(batch, (count, *self.shape))
        return array.copy().reshape(count, self.count).view(np.uint8)

    def _array(self, sample: Any, shape: tuple[int, ...]) -> NDArray[Any]:
        try:
            array = np.asarray(sample)
        except (TypeError, ValueError, RuntimeError) as error:
            raise BadValueError(self.path, sample, f"it is no array: {error}") from None
        if array.shape != shape:
            problem = f"it has shape {array.shape}, but its space has {shape}"
            raise BadValueError(self.path, sample, problem)
        return array if array.dtype == self.dtype else self._convert(array)

    def _convert(self, array: NDArray[Any]) -> NDArray[Any]:
        if array.dtype.kind in "biuf":
            converted = array.astype(self.dtype)
            if self.dtype.kind == "f" or np.array_equal(converted, array):
                return converted
        problem = f"it has {array.dtype} values that {self.dtype} cannot hold"
        raise BadValueError(self.path, array.tolist(), problem)

    def _reader(self) -> Callable[[bytes], Any]:
        shape, wire, own = self.shape, self.dtype, self.space.dtype
        if self.discrete:
            # Making a NumPy scalar takes longer than finding it again.
            return lru_cache(4096)(lambda data: own.type(*CHOICE.unpack(data)))
        if own == wire:
            return lambda data: np.ndarray(shape, own, bytearray(data))
        return lambda data: np.ndarray(shape, wire, data).astype(own)

    def read_table(self, table: Table) -> Any:
        values = np.ascontiguousarray(table).view(self.dtype)
        return values.reshape(len(table), *self.shape).astype(self.space.dtype)


class Nested:
    """A Tuple or a Dict, whose members follow each other in Gymnasium's order."""

    def __init__(self, space: Any, path: str, depth: int) -> None:
        if depth >= MAX_DEPTH:
            raise ConfigError(f"{path} is nested more than {MAX_DEPTH} spaces deep")
        self.path, self.is_dict = path, isinstance(space, spaces.Dict)
        members = space.spaces.items() if self.is_dict else enumerate(space.spaces)
        self.members = {key: codec(member, f"{path}.{key}", depth + 1) for key, member in members}
        self.size: int = sum(member.size for member in self.members.values())

    def describe(self) -> dict[str, Any]:
        members = [[str(key), member.describe()] for key, member in self.members.items()]
        return {"type": "dict" if self.is_dict else "tuple", "members": members}

    def write(self, sample: Any) -> bytes:
        self._check(sample)
        return b"".join([member.write(sample[key]) for key, member in self.members.items()])

    def write_table(self, batch: Any, count: int) -> Table:
        self._check(batch)
        return np.hstack([it.write_table(batch[key], count) for key, it in self.members.items()])

    def _check(self, sample: Any) -> None:
        if self.is_dict:
            if not isinstance(sample, Mapping) or not self.members.keys() <= sample.keys():
                raise BadValueError(self.path, sample, f"it needs the keys {list(self.members)}")
        elif not isinstance(sample, Sized) or len(sample) != len(self.members):
            raise BadValueError(self.path, sample, f"it needs {len(self.members)} members")

    def read(self, data: bytes) -> Any:
        sample = {}
        for key, member in self.members.items():
            sample[key], data = member.read(data[: member.size]), data[member.size :]
        return sample if self.is_dict else tuple(sample.values())

    def read_table(self, table: Table) -> Any:
        batch = {}
        for key, member in self.members.items():
            batch[key], table = member.read_table(table[:, : member.size]), table[:, member.size :]
        return batch if self.is_dict else tuple(batch.values())


def codec(space: spaces.Space[Any], path: str, depth: int = 0) -> Leaf | Nested:
    """The reader and writer for a space, which errors call `path`."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return Nested(space, path, depth)
    if isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
        return Leaf(space, path)
    raise ConfigError(
        f"{path} has a {type(space).__name__} space; "
        "expected Box, Discrete, MultiDiscrete, MultiBinary, Tuple or Dict. A wrapper in "
        "env_wrappers can change it or leave it out, as minigrid.wrappers.ImgObsWrapper does"
    )


def _dtype_name(dtype: np.dtype[Any]) -> str:
    return "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"


def _wire_dtype(space: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(space.dtype)
    if isinstance(space, spaces.MultiBinary) or dtype.kind == "b":
        return np.dtype(np.uint8)
    if not isinstance(space, spaces.Box):
        return np.dtype("<i8")
    if dtype.kind == "f":
        return np.dtype("<f4" if dtype.itemsize <= 4 else "<f8")
    return dtype.newbyteorder("<")


def _bound(bound: NDArray[Any]) -> list[Any]:
    flat = bound.ravel()
    values = (flat[:1] if (flat == flat[:1]).all() else flat).tolist()
    return [value if math.isfinite(value) else str(value) for value in values]


class Infos:
    """Writes the numbers in an env's infos, whose keys and types seldom change."""

    def __init__(self) -> None:
        self._layout: tuple[Any, ...] | None = None
        self._pack, self._names = COUNT.pack, b""

    def write(self, info: Any) -> bytes:
        if type(info) is not dict or (*info, *map(type, info.values())) != self._layout:
            info = self._adapt(info)
        return self._pack(len(info), *info.values()) + self._names

    def _adapt(self, info: Any) -> dict[str, float]:
        """Gets ready for the numbers of `info`, and returns them."""
        if not isinstance(info, Mapping):
            raise BadValueError("info", info, "it must be a dict")
        numbers = dict(_numbers(info, "", 0))
        is_plain = list(numbers) == list(info) and SCALARS.issuperset(map(type, info.values()))
        self._layout = (*info, *map(type, info.values())) if is_plain else None
        self._pack, self._names = _info_layout(*numbers)
        return numbers


def _numbers(info: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, float]]:
    for key, value in info.items():
        if isinstance(value, NUMBERS) or (
            isinstance(value, np.ndarray) and value.shape == () and value.dtype.kind in "biuf"
        ):
            yield f"{prefix}{key}", float(value)
        elif isinstance(value, dict) and depth < MAX_INFO_DEPTH:
            yield from _numbers(value, f"{prefix}{key}.", depth + 1)


@lru_cache(maxsize=256)
def _info_layout(*keys: str) -> tuple[Callable[..., bytes], bytes]:
    return struct.Struct(f"<i{len(keys)}d").pack, info_names(keys)


def info_names(keys: Iterable[str]) -> bytes:
    names = [key.encode(errors="backslashreplace") for key in keys]
    return b"".join([COUNT.pack(len(name)) + name for name in names])
