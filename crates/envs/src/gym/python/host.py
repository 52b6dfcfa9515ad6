"""The envs of one worker."""

import importlib.metadata
import platform
import struct
import sys
from typing import Any

import numpy as np

from .errors import ConfigError
from .make import make, warnings_about
from .rows import Rows, Single, Team
from .seeding import seed_globals

RESET, STEP, RENDER = range(3)
SEED = struct.Struct("<?Q")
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
    "pettingzoo": "pettingzoo",
}


class Host:
    """Makes the envs, and carries out requests on all of them in turn."""

    def __init__(self, setup: dict[str, Any]) -> None:
        kind = Team if setup["team"] else Single
        self.envs: list[Rows] = [kind(make(setup, seed)) for seed in setup["seeds"]]
        self.setup = setup
        # The env at work, which an exception is blamed on.
        self.current = 0
        if any(env.describe() != self.envs[0].describe() for env in self.envs[1:]):
            raise ConfigError("its copies differ in their spaces, which must be equal")

    def describe(self) -> dict[str, Any]:
        first = self.envs[0]
        warnings = warnings_about(first.env, self.setup)
        if first.masks.has_key and not first.masks.key_fits:
            warnings.append(
                "its observation's action_mask does not fit its actions, so it masks none"
            )
        return {**first.describe(), "versions": _versions(first.env), "warnings": warnings}

    def handle(self, request: bytes) -> list[bytes]:
        out: list[bytes] = []
        if request[0] == STEP:
            for index, env in enumerate(self.envs):
                self.current = index
                env.step(request, 1 + index * env.request_size, self.setup["autoreset"], out)
        elif request[0] == RESET:
            for index, (is_seeded, seed) in enumerate(SEED.iter_unpack(request[1:])):
                self.current = index
                self.envs[index].reset(seed_globals(seed) if is_seeded else None, out)
        else:
            (self.current,) = INDEX.unpack_from(request, 1)
            _render(self.envs[self.current].env, out)
        return out

    def close(self) -> None:
        for rows in self.envs:
            rows.env.close()


def _render(env: Any, out: list[bytes]) -> None:
    image: Any = env.render() if getattr(env, "render_mode", None) == "rgb_array" else None
    if image is None:
        return
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.shape[2:] != (3,):
        found = f"{image.dtype} of shape {image.shape}"
        raise ValueError(f"render gave {found}; expected uint8 of shape (height, width, 3)")
    out += (FRAME.pack(image.shape[1], image.shape[0]), image.tobytes())


def _versions(env: Any) -> list[tuple[str, str]]:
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
