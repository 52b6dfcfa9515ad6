"""The random generators that an env draws from: Python's global ones, and those that it holds."""

import ctypes
import random
import sys
from collections import deque
from collections.abc import Sequence
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

# The search for an env's generators goes no further.
MAX_DEPTH, MAX_OBJECTS = 24, 20_000
# The C struct of NumPy's Mersenne Twister: 624 words and a position.
TWISTER_BYTES = 625 * 4
LEAVES = (str, bytes, int, float, np.ndarray, np.generic, type, ModuleType, FunctionType)
CONTAINERS = (dict, list, tuple)
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)

Path = tuple[Any, ...]


def seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


class Globals:
    """Gives each env of a worker its own states of `random`, `np.random` and `torch`."""

    def __init__(self, count: int) -> None:
        # Until this is true, an env's states are those of its last seed.
        self.are_drawn = False
        self._owner, self._states, self._mark = 0, [_get_globals()] * count, _mark()

    def are_newly_drawn(self) -> bool:
        return not self.are_drawn and _mark() != self._mark

    def lend(self, env: int) -> None:
        """Lets `env` draw next."""
        self.are_drawn = self.are_drawn or self.are_newly_drawn()
        if env != self._owner:
            self._states[self._owner] = self.get(self._owner)
            self._owner = env
            self.set(self._states[env])

    def seed(self, seed: int) -> None:
        seed_globals(seed)
        self._states[self._owner], self._mark = _get_globals(), _mark()

    def get(self, env: int) -> list[Any]:
        return _get_globals() if self.are_drawn and env == self._owner else self._states[env]

    def set(self, states: list[Any]) -> None:
        for generator, state in zip(_globals(), states, strict=False):
            set_state(generator, state)
        if not self.are_drawn:
            self._mark = _mark()


def _globals() -> list[Any]:
    torch = sys.modules.get("torch")
    hidden = [vars(random)["_inst"], vars(np.random.mtrand)["_rand"]]
    return [*hidden, torch.default_generator] if torch else hidden


def _get_globals() -> list[Any]:
    return [get_state(generator) for generator in _globals()]


def _mark() -> list[Any]:
    """What changes with any draw from the global generators. It is quicker than their states."""
    python, _, *others = _globals()
    bits = vars(np.random)["get_bit_generator"]()
    if isinstance(bits, np.random.MT19937):
        numpy: Any = ctypes.string_at(bits.ctypes.state_address, TWISTER_BYTES)
    else:
        numpy = repr(bits.state)
    return [python.getstate(), numpy, *map(get_state, others)]


def get_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, np.random.RandomState):
        return generator.get_state(legacy=False)
    if isinstance(generator, random.Random):
        return generator.getstate()
    return generator.get_state().numpy().tobytes()


def set_state(generator: Any, state: Any) -> None:
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    elif isinstance(generator, np.random.RandomState):
        generator.set_state(state)
    elif isinstance(generator, random.Random):
        generator.setstate(state)
    else:
        torch = sys.modules["torch"]
        generator.set_state(torch.frombuffer(bytearray(state), dtype=torch.uint8))


class Held:
    """The generators among an env's attributes, however deep, and in its classes' modules."""

    def __init__(self, layers: Sequence[Any]) -> None:
        modules = [sys.modules.get(type(layer).__module__) for layer in layers]
        self._roots = [*layers, *(vars(module) if module else {} for module in modules)]
        self._layers = len(layers)
        self._paths: dict[str, Path] = {}

    def search(self) -> None:
        """Finds them anew. A path is kept, and not the generator, which a seed may replace."""
        self._paths.clear()
        seen = {id(it) for it in (*self._roots, *_globals())}
        queue = deque[tuple[Path, Any]](((at,), root) for at, root in enumerate(self._roots))
        while queue and len(seen) < MAX_OBJECTS:
            path, holder = queue.popleft()
            for key, member in _members(holder):
                if isinstance(member, LEAVES) or id(member) in seen:
                    continue
                seen.add(id(member))
                if _is_generator(member):
                    self._paths[repr((*path, key))] = (*path, key)
                elif path[0] < self._layers and len(path) < MAX_DEPTH:
                    queue.append(((*path, key), member))

    def get(self) -> dict[str, Any]:
        states = {}
        for name, path in self._paths.items():
            found = self._at(path)
            # The commonest kind goes first, as this runs for every episode.
            if type(found) is np.random.Generator:
                states[name] = found.bit_generator.state
            elif _is_generator(found):
                states[name] = get_state(found)
        return states

    def set(self, states: dict[str, Any]) -> None:
        for name, path in self._paths.items():
            if name in states and _is_generator(found := self._at(path)):
                set_state(found, states[name])

    def _at(self, path: Path) -> Any:
        found: Any = self._roots
        try:
            for key in path:
                found = (found if isinstance(found, CONTAINERS) else found.__dict__)[key]
        except (AttributeError, LookupError, TypeError):
            return None
        return found


def _is_generator(value: Any) -> bool:
    if isinstance(value, GENERATORS):
        return not isinstance(value, random.SystemRandom)
    return (torch := sys.modules.get("torch")) is not None and isinstance(value, torch.Generator)


def _members(holder: Any) -> list[tuple[Any, Any]]:
    container = holder if isinstance(holder, CONTAINERS) else getattr(holder, "__dict__", ())
    if isinstance(container, dict):
        return [(key, it) for key, it in container.items() if isinstance(key, str | int)]
    return list(enumerate(container[:MAX_OBJECTS])) if isinstance(container, list | tuple) else []
