"""Finds an env by its id, importing the package that registers it."""

import contextlib
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from .atari import Game, emulator_kwargs
from .errors import ConfigError
from .seeding import seed_globals

Env = gym.Env[Any, Any]

DM_CONTROL = "dm_control/"
DOMAIN_TASK = re.compile(r"[a-z][A-Za-z0-9]*(_[A-Za-z0-9]+)+")
# MuJoCo's stand-in for a missing bound is 1e10.
UNBOUNDED = 1e9
PYTHONISM = re.compile(
    r"(?P<none>None)|(?P<tuple>\(.*,.*\))|(?P<part>\([^()]*|[^()]*\))"
    r"|(?P<inf>-?((np|numpy|math)\.inf|float\(.inf.\)))"
)
SPELLINGS = {"none": "null", "part": "square brackets", "inf": "a large number"}


def make(setup: dict[str, Any], seed: int | None) -> Any:
    """One env with its wrappers. Its constructor finds the global generators seeded."""
    kwargs = dict(setup["kwargs"])
    if setup["render"]:
        kwargs.setdefault("render_mode", "rgb_array")
    wrappers = [(name, _wrapper(name), options) for name, options in setup["wrappers"]]
    create = _team(setup["id"], kwargs) if setup["team"] else _single(setup, kwargs)
    if seed is not None:
        seed_globals(seed)
    env = create()
    for name, wrapper, options in wrappers:
        env = _called(name, partial(wrapper, env), options)
    return env


def warnings_about(env: Any, setup: dict[str, Any]) -> list[str]:
    """What the user should know before training on it."""
    options = [setup["kwargs"], *(options for _, options in setup["wrappers"])]
    found = [warning for each in options for warning in _pythonisms("", each)]
    is_raw = not setup["pipeline"] and setup["atari"]["preprocess"]
    if is_raw and hasattr(env.unwrapped, "ale") and not setup["wrappers"]:
        found.append(
            "it is an Atari game, but only ids with ALE/ or NoFrameskip get the Atari pipeline "
            "and its presets. This one gives raw frames"
        )
    return found


def _pythonisms(path: str, value: Any) -> Iterator[str]:
    """Text that YAML leaves as it is, and Python would not."""
    if isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _pythonisms(f"{path}.{key}" if path else str(key), member)
    elif isinstance(value, str) and (found := PYTHONISM.fullmatch(value)):
        kind = str(found.lastgroup)
        meant = f"[{value[1:-1]}]" if kind == "tuple" else SPELLINGS[kind]
        yield f"the argument {path} is the text {value!r}; for Python's value, write {meant}"


def _wrapper(name: str) -> Callable[..., Any]:
    module, _, attribute = name.replace(":", ".").rpartition(".")
    if not module:
        raise ConfigError(f"the wrapper {name} needs its module, as in gymnasium.wrappers.{name}")
    found: Callable[..., Any] | None = getattr(importlib.import_module(module), attribute, None)
    if not callable(found):
        raise ConfigError(f"{module} has no wrapper {attribute}")
    return found


def _called(name: str, function: Callable[..., Any], kwargs: dict[str, Any]) -> Any:
    try:
        return function(**kwargs)
    except TypeError as error:
        if re.search("unexpected keyword argument|missing . required", str(error)):
            raise ConfigError(f"{name}: {error}") from error
        raise


def _team(module: str, kwargs: dict[str, Any]) -> Callable[[], Any]:
    create = getattr(importlib.import_module(module), "parallel_env", None) if module else None
    if create is None:
        raise ConfigError("expected pettingzoo:MODULE, of a module that has parallel_env()")
    return partial(_called, "parallel_env", create, kwargs)


def _single(setup: dict[str, Any], kwargs: dict[str, Any]) -> Callable[[], Env]:
    """With the Atari pipeline or dm_control's rescaling where its id calls for them."""
    module, _, name = setup["id"].rpartition(":")
    name = _register(module, name, renders="render_mode" in kwargs)
    if setup["pipeline"]:
        kwargs = emulator_kwargs(setup["atari"], kwargs)
        return lambda: Game(_make(name, kwargs), setup["atari"], setup["evaluation"])
    if any("mujoco" in str(spec.entry_point) for spec in _specs(name)):
        # By default MuJoCo writes its warnings to a file in the working folder.
        importlib.import_module("mujoco").set_mju_user_warning(print)
    if name.startswith(DM_CONTROL):
        return lambda: _rescale(_make(name, kwargs))
    return lambda: _make(name, kwargs)


def _make(name: str, kwargs: dict[str, Any]) -> Env:
    try:
        # Gymnasium's checker only warns of what the codec refuses.
        return gym.make(name, **{"disable_env_checker": True, **kwargs})
    except (gym.error.UnregisteredEnv, gym.error.DeprecatedEnv) as error:
        raise ConfigError(str(error)) from error
    except gym.error.Error as error:
        if "Malformed environment ID" in str(error):
            raise ConfigError(str(error)) from error
        raise
    except TypeError as error:
        if any(f"unexpected keyword argument '{key}'" in str(error) for key in kwargs):
            raise ConfigError(str(error)) from error
        raise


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
        importlib.import_module(module)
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


def _rescale(env: Env) -> Env:
    space = env.action_space
    if not isinstance(space, gym.spaces.Box) or (space.high - space.low >= UNBOUNDED).any():
        return env
    low, high = space.low, space.high
    middle, radius = (high + low) / 2, (high - low) / 2
    return gym.wrappers.TransformAction(
        env,
        lambda action: (middle + radius * action).clip(low, high).astype(space.dtype),
        gym.spaces.Box(-1.0, 1.0, space.shape, np.float32),
    )
