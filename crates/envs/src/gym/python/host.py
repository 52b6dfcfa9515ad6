"""The envs of one worker."""

import importlib.metadata
import platform
import struct
import sys
from typing import Any

import numpy as np

from .atari import Game
from .codec import codec, write_info
from .errors import ConfigError
from .make import Env, make

RESET, STEP, RENDER = range(3)
SEED = struct.Struct("<?Q")
OUTCOME = struct.Struct("<d??")
INDEX = struct.Struct("<i")
FRAME = struct.Struct("<ii")

# The distributions whose versions count if an env has imported them, by module.
DISTRIBUTIONS = {
    "gymnasium": "gymnasium",
    "numpy": "numpy",
    "ale_py": "ale-py",
    "mujoco": "mujoco",
    "dm_control": "dm-control",
    "shimmy": "shimmy",
    "Box2D": "box2d",
}


class Host:
    """Makes the envs, and carries out requests on all of them in turn."""

    def __init__(self, setup: dict[str, Any]) -> None:
        self.envs = [make(setup) for _ in range(setup["count"])]
        self.autoreset: bool = setup["autoreset"]
        # The env at work, which an exception is blamed on.
        self.current = 0
        first = self.envs[0]
        self.observations = codec(first.observation_space, "observation")
        self.actions = codec(first.action_space, "action")
        spaces = _spaces(first)
        if any(_spaces(env) != spaces for env in self.envs[1:]):
            raise ConfigError("its copies differ in their spaces, which must be equal")

    def describe(self) -> dict[str, Any]:
        first = self.envs[0]
        return {**_spaces(first), "atari": isinstance(first, Game), "versions": _versions(first)}

    def handle(self, request: bytes) -> list[bytes]:
        out: list[bytes] = []
        if request[0] == STEP:
            self._step(request, out)
        elif request[0] == RESET:
            for index, (seeded, seed) in enumerate(SEED.iter_unpack(request[1:])):
                self.current = index
                self._reset(self.envs[index], seed if seeded else None, out)
        else:
            (self.current,) = INDEX.unpack_from(request, 1)
            _render(self.envs[self.current], out)
        return out

    def _step(self, request: bytes, out: list[bytes]) -> None:
        actions, write = self.actions, self.observations.write
        for index, env in enumerate(self.envs):
            self.current = index
            action = actions.read(request, 1 + index * actions.size)
            observation, reward, terminated, truncated, info = env.step(action)
            if not isinstance(reward, float):
                reward = np.asarray(reward).item()
            out.append(OUTCOME.pack(reward, terminated, truncated))
            write(observation, out)
            write_info(info, actions, out)
            if (terminated or truncated) and self.autoreset:
                self._reset(env, None, out)

    def _reset(self, env: Env, seed: int | None, out: list[bytes]) -> None:
        try:
            observation, info = env.reset(seed=seed)
        except ValueError as error:
            # NumPy's RandomState, which dm_control and older envs use, takes only 32 bits.
            if seed is None or "2**32" not in str(error):
                raise
            observation, info = env.reset(seed=seed % 2**32)
        self.observations.write(observation, out)
        write_info(info, self.actions, out)

    def close(self) -> None:
        for env in self.envs:
            env.close()


def _spaces(env: Env) -> dict[str, Any]:
    return {
        "observations": codec(env.observation_space, "observation").describe(),
        "actions": codec(env.action_space, "action").describe(),
    }


def _render(env: Env, out: list[bytes]) -> None:
    image: Any = env.render() if env.render_mode == "rgb_array" else None
    if image is None:
        return
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        found = f"{image.dtype} of shape {image.shape}"
        raise ValueError(f"render gave {found}; expected uint8 of shape (height, width, 3)")
    out += (FRAME.pack(image.shape[1], image.shape[0]), image.tobytes())


def _versions(env: Env) -> list[tuple[str, str]]:
    own = type(env.unwrapped).__module__.partition(".")[0]
    versions = [("python", platform.python_version())]
    for module, name in (DISTRIBUTIONS | {own: DISTRIBUTIONS.get(own, own)}).items():
        if module in sys.modules:
            try:
                versions.append((name, importlib.metadata.version(name)))
            except importlib.metadata.PackageNotFoundError:
                if version := getattr(sys.modules[module], "__version__", None):
                    versions.append((name, str(version)))
    return versions
