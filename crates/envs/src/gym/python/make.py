"""Finds an env by its id, importing the package that registers it."""

import contextlib
import importlib
import os
import re
import sys
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from .atari import Game, emulator_kwargs
from .errors import ConfigError

Env = gym.Env[Any, Any]

DM_CONTROL = "dm_control/"
DOMAIN_TASK = re.compile(r"[a-z][A-Za-z0-9]*(_[A-Za-z0-9]+)+")
# MuJoCo's stand-in for a missing bound is 1e10.
UNBOUNDED = 1e9


def make(setup: dict[str, Any]) -> Env:
    """One env, with the Atari pipeline or dm_control's rescaling where its id calls for them."""
    module, _, name = setup["id"].rpartition(":")
    kwargs = dict(setup["kwargs"])
    if setup["render"]:
        kwargs.setdefault("render_mode", "rgb_array")
    name = _register(module, name, renders="render_mode" in kwargs)
    if _is_atari(name) and setup["atari"]["preprocess"]:
        game = _make(name, emulator_kwargs(setup["atari"], kwargs))
        return Game(game, setup["atari"], setup["evaluation"])
    if any("mujoco" in str(spec.entry_point) for spec in _specs(name)):
        # By default MuJoCo writes its warnings to a file in the working folder.
        importlib.import_module("mujoco").set_mju_user_warning(print)
    env = _make(name, kwargs)
    return _rescale(env) if name.startswith(DM_CONTROL) else env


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
