"""What the rows of the vector env do for one env, and the one row of a Gymnasium env."""

import struct
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .calls import Call, carry_out
from .codec import COUNT, SCALARS, Infos, codec
from .errors import BadValueError
from .masks import KEY, NO_MASK, Masks

OUTCOME = struct.Struct("<d??")
NAMES = ("observation", "reward", "terminated", "truncated")
STEP_PARTS = ", ".join((*NAMES, "info"))
# The values of `Entry` in `protocol.rs`.
ABSENT, STARTS, JOINS = b"\0", b"\1", b"\2"
NO_INFO = COUNT.pack(0)

# One for each env of the rows.
Seeds = list[int]


class Row:
    """How the observations, actions and masks of one row cross."""

    def __init__(self, observations: Any, actions: Any) -> None:
        self.observations = codec(observations, "observation")
        self.actions = codec(actions, "action")
        self.infos = Infos()
        self.masks = Masks(observations, actions, self.actions)
        # The last observation.
        self.seen = b""

    def describe(self) -> dict[str, Any]:
        return {"observations": self.observations.describe(), "actions": self.actions.describe()}

    def show(
        self, observation: Any, info: Any, masks: Callable[[], Any] | None, out: list[bytes]
    ) -> None:
        self.seen = self.observations.write(observation)
        out += (self.seen, self.infos.write(info))
        self.masks.write(observation, info, masks, out)


class Rows:
    """The rows of one env, of one game, or of one vector env."""

    # How many of the parent's envs it stands for.
    envs = 1

    def __init__(self, env: Any, request_size: int) -> None:
        self.env, self.request_size = env, request_size
        # It is called before the env resets in a step.
        self.before_reset: Callable[[], None] = lambda: None
        # Of the rewards and flags since it was last set to 0.
        self.checksum = 0

    def describe(self) -> dict[str, Any]:
        raise NotImplementedError

    def reset(self, seeds: Seeds | None, out: list[bytes]) -> None:
        raise NotImplementedError

    def step(self, request: bytes, autoreset: bool, out: list[bytes]) -> None:
        raise NotImplementedError

    def last_seen(self) -> bytes:
        """The observations that are to be acted on next."""
        raise NotImplementedError

    def unused_mask(self) -> str | None:
        """Why a mask in the observations cannot hold, if that is so."""
        raise NotImplementedError

    def call(self, call: Call) -> list[Any]:
        """The result for each env."""
        return [carry_out(self.env, call)]

    def render(self, index: int) -> Any:
        return self.env.render()

    def _outcome(self, reward: Any, terminated: Any, truncated: Any) -> bytes:
        if not SCALARS.issuperset(map(type, (reward, terminated, truncated))):
            reward, terminated = _number("reward", reward), _number("terminated", terminated)
            truncated = _number("truncated", truncated)
        packed = OUTCOME.pack(reward, terminated, truncated)
        self.checksum = zlib.crc32(packed, self.checksum)
        return packed


class Single(Rows):
    """A Gymnasium env."""

    def __init__(self, env: Any) -> None:
        self._row = Row(env.observation_space, env.action_space)
        super().__init__(env, self._row.actions.size)
        self._method: Callable[[], Any] | None = None
        self._read = self._row.actions.read
        # Whether only its info may hold a mask.
        self._is_unmasked = False

    def describe(self) -> dict[str, Any]:
        return self._row.describe()

    def reset(self, seeds: Seeds | None, out: list[bytes]) -> None:
        seed = seeds[0] if seeds else None
        if seeds:
            self.env.action_space.seed(seed)
        observation, info = parts(self.env.reset(seed=seed), "reset", "observation, info")
        self._method = self._row.masks.method(self.env)
        self._is_unmasked = not (self._method or self._row.masks.key_fits)
        self._row.show(observation, info, self._method, out)

    def step(self, request: bytes, autoreset: bool, out: list[bytes]) -> None:
        result = self.env.step(self._read(request))
        if type(result) is not tuple or len(result) != 5:
            result = parts(result, "step", STEP_PARTS)
        observation, reward, terminated, truncated, info = result
        # The usual step is kept short, since the env has just pushed this code out of the cache.
        if (
            type(reward) in SCALARS
            and truncated is False is terminated
            and self._is_unmasked
            and type(info) is dict
            and KEY not in info
        ):
            row, outcome = self._row, OUTCOME.pack(reward, False, False)
            row.seen = seen = row.observations.write(observation)
            self.checksum = zlib.crc32(outcome, self.checksum)
            out += (outcome, seen, row.infos.write(info) if info else NO_INFO, NO_MASK)
            return
        out.append(self._outcome(reward, terminated, truncated))
        # A terminal state may have no actions to ask about.
        self._row.show(observation, info, None if terminated else self._method, out)
        if (terminated or truncated) and autoreset:
            self.before_reset()
            self.reset(None, out)

    def last_seen(self) -> bytes:
        return self._row.seen

    def unused_mask(self) -> str | None:
        return None if self._row.masks.method(self.env) else self._row.masks.unused_key()


def parts(result: Any, method: str, names: str) -> Any:
    if not isinstance(result, tuple | list) or len(result) != names.count(",") + 1:
        raise BadValueError(f"result of {method}", result, f"expected ({names})")
    return result


def _number(what: str, value: Any) -> Any:
    try:
        array = np.asarray(value)
        if array.dtype.kind in "biuf":
            return array.item()
    except (TypeError, ValueError, RuntimeError):
        pass
    raise BadValueError(what, value, "it must be one number")
