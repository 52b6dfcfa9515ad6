"""Finds an env by its id, importing the package that registers it."""

import contextlib
import importlib
import os
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, cast

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from .errors import ConfigError

DM_CONTROL = "dm_control/"
DOMAIN_TASK = re.compile(r"[a-z][A-Za-z0-9]*(_[A-Za-z0-9]+)+")
MODULE = re.compile(r"\w+(\.\w+)*")


def find_single(env_id: str, renders: bool) -> EnvSpec:
    """The spec of `ID`, `module:ID` or `module:Class`."""
    module, _, name = env_id.rpartition(":")
    name = _register(module, name, renders)
    own = getattr(sys.modules[module], name, None) if module else None
    specs = _specs(name)
    # A user's class goes before Gymnasium's own env of that name, but not before the user's id.
    is_taken = any(not str(spec.entry_point).startswith("gymnasium.envs.") for spec in specs)
    if isinstance(own, type) and issubclass(own, gym.Env) and not is_taken:
        return EnvSpec(name, entry_point=cast(Any, own))
    if specs:
        return max(specs, key=lambda spec: spec.version or 0)
    try:
        return gym.spec(name)
    except gym.error.Error as error:
        raise ConfigError(_why_unknown(module, name, own) or str(error)) from error


def find_team(env_id: str) -> tuple[Callable[..., Any], Any]:
    """What makes the parallel env of `module`, `ID` or `module:ID`, and what gets its arguments."""
    if MODULE.fullmatch(env_id):
        create = getattr(importlib.import_module(env_id), "parallel_env", None)
        if create is None:
            raise ConfigError(f"the module {env_id} has no parallel_env()")
        return create, create
    module, _, name = env_id.rpartition(":")
    if module or name.startswith("mpe"):
        importlib.import_module(module or "mpe2")
    zoo = importlib.import_module("pettingzoo")
    if not hasattr(zoo, "parallel_registry"):
        raise ConfigError(f"PettingZoo {zoo.__version__} has no ids; name the env's module")
    unknown = importlib.import_module("pettingzoo.env_registry.exceptions").PettingZooRegistryError
    try:
        spec = zoo.spec("parallel", name)
    except unknown as error:
        with contextlib.suppress(unknown):
            zoo.spec("aec", name)
            raise ConfigError("its agents take turns (AEC), and it has no parallel form") from None
        raise ConfigError(str(error)) from error
    return partial(zoo.make, "parallel", spec), creator(spec)


def creator(spec: Any) -> Any:
    """The class or the function that a spec of Gymnasium's or PettingZoo's calls."""
    point = spec.entry_point
    return load_env_creator(point) if isinstance(point, str) else point


@cache
def load(module: str) -> list[str]:
    """Imports a module, and returns the ids that it registers."""
    before = dict(gym.registry)
    importlib.import_module(module)
    return [name for name, spec in gym.registry.items() if spec is not before.get(name)]


def _why_unknown(module: str, name: str, own: Any) -> str | None:
    old = sys.modules.get("gym")
    registry = getattr(getattr(old, "envs", None), "registry", ())
    is_old_class = old and isinstance(own, type) and issubclass(own, old.Env)
    if is_old_class or name in getattr(registry, "env_specs", registry):
        where = "an Env of the old gym" if is_old_class else "in the old gym's registry"
        return f"{name} is {where}, and Stoke runs Gymnasium's envs. Port it to gymnasium"
    if isinstance(own, type) and issubclass(own, gym.vector.VectorEnv):
        return f"{name} is a vector env, so its id is vector:{module}:{name}"
    if own is not None:
        return f"{module}.{name} is no subclass of gymnasium.Env"
    if module and not load(module):
        return (
            f"importing {module} registered nothing, and it has no class {name}. Call "
            "gymnasium.register at its top level, or name the env's class as gym:MODULE:Class"
        )
    return None


def _specs(name: str) -> list[EnvSpec]:
    """What is registered under an id, which may lack its version."""
    return [
        spec for spec in gym.registry.values() if name in (spec.id, spec.id.rpartition("-v")[0])
    ]


def _is_atari(name: str) -> bool:
    return name.startswith("ALE/") or "NoFrameskip" in name


def _register(module: str, name: str, renders: bool) -> str:
    """Imports what registers `name`, and returns its id in Gymnasium's registry."""
    task = name.removeprefix(DM_CONTROL)
    prefixed = task != name
    # These of dm_control's envs, unlike its suite, have cameras among their observations.
    if renders or (prefixed and (task[:1].isupper() or "_vision" in task)):
        if sys.platform == "linux" and not os.environ.get("DISPLAY"):
            os.environ.setdefault("MUJOCO_GL", "egl")
    elif prefixed or (not module and DOMAIN_TASK.fullmatch(task)):
        os.environ.setdefault("MUJOCO_GL", "disable")
    if module:
        load(module)
    if _specs(name):
        return name
    if prefixed or (not module and DOMAIN_TASK.fullmatch(task)):
        suite = importlib.import_module("dm_control.suite")
        importlib.import_module("shimmy")
        return _suite_id(task, suite.TASKS_BY_DOMAIN) if DOMAIN_TASK.fullmatch(task) else name
    if _is_atari(name):
        importlib.import_module("ale_py")
    else:
        # Nothing in an id such as Pong-v4 tells whose it is.
        with contextlib.suppress(ImportError):
            importlib.import_module("ale_py")
    return name


def _suite_id(name: str, tasks: dict[str, tuple[str, ...]]) -> str:
    """Splits `domain_task` after the longest domain, since both parts may hold underscores."""
    domain = max((known for known in tasks if name.startswith(f"{known}_")), key=len, default=None)
    if domain is None:
        domains = ", ".join(sorted(tasks))
        raise ConfigError(f"not a Gymnasium id, nor in one of dm_control's domains: {domains}")
    task = name[len(domain) + 1 :]
    if task not in tasks[domain]:
        known = ", ".join(tasks[domain])
        raise ConfigError(f"dm_control's {domain} has no task {task!r}; its tasks are {known}")
    return f"{DM_CONTROL}{domain}-{task}-v0"
