"""The Python program that Stoke runs within, if it does. `caller.rs` describes its folder."""

import contextlib
import importlib
import json
import linecache
import os
import pickle
import sys
from pathlib import Path
from typing import Any

from .errors import ConfigError, explain

OWN = "@"


def take_modules(folder: str) -> None:
    """Imports from where the program does, but from the working folder only as is allowed."""
    program = json.loads(Path(folder, "caller.json").read_text())
    has_working_folder = "" in sys.path
    path = [it for it in program["path"] if has_working_folder or Path(it).resolve() != Path.cwd()]
    sys.path[:] = dict.fromkeys([*path, *sys.path])
    for name, lines in program["sources"].items():
        linecache.cache[name] = (0, None, lines, name)


def own_env(setup: dict[str, Any]) -> Any:
    """The program's class, function or spec, if the id stands for that."""
    if not setup["id"].startswith(OWN):
        return None
    if not setup["caller"] or not (file := Path(setup["caller"], "env.pickle")).exists():
        raise ConfigError(
            "it was an object of a Python program, which a run does not store. Give it to "
            "`stoke_rl.resume` or `stoke_rl.evaluate`"
        )
    return pickle.loads(file.read_bytes())


def leave_exception(folder: str, error: Exception) -> None:
    """Lets the program raise it again. One that cannot be pickled reaches it as text."""
    with contextlib.suppress(Exception):
        pickled = importlib.import_module("cloudpickle").dumps((explain(error)[1], error))
        Path(folder, f"exception-{os.getpid()}.pickle").write_bytes(pickled)
