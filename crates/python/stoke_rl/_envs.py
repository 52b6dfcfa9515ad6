"""From what a user calls an env to its id, and to what a worker makes it of."""

import dataclasses
import inspect
import io
import marshal
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import CodeType
from typing import Any

from . import _native

EnvLike = str | Callable[..., Any]

# The packages whose ids a worker finds by itself.
KNOWN = ("gymnasium.", "ale_py.", "shimmy.")
KINDS = "a gymnasium.Env, a gymnasium.vector.VectorEnv or a pettingzoo.ParallelEnv"


@dataclass(frozen=True)
class Env:
    """An env's id. One with an `@` stands for an object, which is `pickled`."""

    id: str
    pickled: bytes | None = None
    # The size of a vector env that cannot be asked for another.
    num_envs: int | None = None


NO_ENV = Env("none")


def describe(env: EnvLike, kwargs: Mapping[str, Any]) -> Env:
    """A function is called once, with `kwargs`, to see what kind of env it makes."""
    if isinstance(env, str):
        return Env(env) if ":" in env or env in _native.built_in_envs() else _registered(env)
    if not callable(env):
        raise TypeError(
            f"the env is an instance of {type(env).__name__}, and Stoke makes several envs. Pass "
            "its class, or a function that makes one, as in `lambda: MyEnv(size=7)`"
        )
    if "num_envs" in _parameters(env):
        return _given("vector", _name(env), env)
    if isinstance(env, type) and (kind := _kind(env)) != "vector":
        return _given(kind, env.__name__, env)

    made = env(**{key: it for key, it in kwargs.items() if key != "max_episode_steps"})
    kind = _kind(type(made))
    try:
        inner = getattr(made, "unwrapped", made)
        name = getattr(getattr(inner, "spec", None), "id", None) or _title(inner)
        if kind != "vector":
            return _given(kind, name, env)
        fixed = _given(kind, name, lambda num_envs, **kwargs: env(**kwargs))
        return dataclasses.replace(fixed, num_envs=made.num_envs)
    finally:
        made.close()


def _registered(name: str) -> Env:
    """An id that this program has registered goes to the workers as its spec."""
    gym = sys.modules.get("gymnasium")
    spec = gym.registry.get(name) if gym else None
    if spec is None or str(spec.entry_point or spec.vector_entry_point).startswith(KNOWN):
        return Env(f"gym:{name}")
    if gym and str(spec.entry_point).startswith("__main__:"):
        creator = gym.envs.registration.load_env_creator(spec.entry_point)
        spec = dataclasses.replace(spec, entry_point=creator)
    return Env(f"gym:@{_word(name)}", _pickled(spec))


def _given(kind: str, name: str, make: Callable[..., Any]) -> Env:
    import gymnasium as gym

    name = _word(name)
    # Through a spec, it is made exactly as the id `gym:module:Class` would be.
    maker = gym.envs.registration.EnvSpec(name, entry_point=make) if kind == "gym" else make
    return Env(f"{kind}:@{name}", _pickled(maker))


def _kind(made: type) -> str:
    import gymnasium as gym

    zoo = sys.modules.get("pettingzoo")
    if issubclass(made, gym.Env):
        return "gym"
    if issubclass(made, gym.vector.VectorEnv):
        return "vector"
    if zoo and issubclass(made, zoo.ParallelEnv):
        return "pettingzoo"
    raise TypeError(f"the env is a {made.__module__}.{made.__name__}, and must be {KINDS}")


def _parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except ValueError:
        return {}


def _name(function: Any) -> str:
    return str(getattr(getattr(function, "func", function), "__name__", "env"))


def _title(env: Any) -> str:
    return str(getattr(env, "metadata", {}).get("name") or type(env).__name__)


def _word(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name).strip("_") or "env"


def _pickled(maker: Any) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def reducer_override(self, item: Any) -> Any:
            # cloudpickle drops a function's file name, without which a traceback quotes no line.
            if isinstance(item, CodeType):
                return marshal.loads, (marshal.dumps(item),)
            return super().reducer_override(item)

    file = io.BytesIO()
    try:
        Pickler(file).dump(maker)
    except Exception as error:
        raise TypeError(
            f"the env cannot be sent to the processes that run it: {error}. Open files, locks and "
            "connections in its constructor, and not in variables that it refers to"
        ) from error
    return file.getvalue()
