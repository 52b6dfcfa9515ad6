"""This program, as the envs' worker processes need to know it."""

import contextlib
import json
import linecache
import pickle
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ._envs import Env
from ._errors import EnvError, in_pythons_words

TRACEBACK = "Traceback (most recent call last):"


class Caller(NamedTuple):
    """`PythonCaller` in `stoke-envs` describes the folder."""

    interpreter: str
    folder: str
    num_envs: int | None
    trusts: bool

    def explain(self, kind: type[Exception], text: str) -> Exception:
        """The exception for one of Stoke's errors. It is the env's own, if that caused it."""
        if TRACEBACK not in text:
            return kind(in_pythons_words(text))
        for file in Path(self.folder).glob("exception-*.pickle"):
            with contextlib.suppress(Exception):
                traceback, original = pickle.loads(file.read_bytes())
                if traceback in text and isinstance(original, Exception):
                    original.__cause__ = EnvError(text)
                    return original
        return EnvError(text)

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        """For calls of the native module."""
        try:
            yield
        except (ValueError, RuntimeError) as error:
            explained = self.explain(type(error), str(error))
            raise explained from explained.__cause__


@contextlib.contextmanager
def calling(env: Env | None, trusts: bool) -> Iterator[Caller]:
    """Puts what the workers need into a folder, for as long as they may start."""
    with tempfile.TemporaryDirectory(prefix="stoke-", ignore_cleanup_errors=True) as folder:
        if env and env.pickled:
            Path(folder, "env.pickle").write_bytes(env.pickled)
        program = {"path": list(map(str, sys.path)), "sources": _sources()}
        Path(folder, "caller.json").write_text(json.dumps(program))
        yield Caller(sys.executable, folder, env.num_envs if env else None, trusts)


def _sources() -> dict[str, list[str]]:
    """The lines of a notebook's cells, for an env's traceback to quote."""
    cached = list(linecache.cache.items())
    return {name: entry[2] for name, entry in cached if len(entry) == 4 and entry[1] is None}
