"""What a callback is given."""

import json
from collections.abc import Callable
from typing import Any

from . import _native
from ._caller import Caller
from ._values import plain, to_json


class Envs:
    """The training envs, while a callback runs. What it changes in them survives a resume.

    A name goes to the outermost wrapper that has it, and may be dotted. Arguments and results are
    plain data, and any other result arrives as its `repr`.
    """

    def __init__(self, training: _native.Training, caller: Caller) -> None:
        self._training: _native.Training | None = training
        self._caller = caller

    def get_attr(self, name: str) -> list[Any]:
        """Each env's value of an attribute."""
        return self._ask(kind="get", name=name)

    def set_attr(self, name: str, value: Any) -> None:
        """Sets an attribute of every env."""
        self._ask(kind="set", name=name, value=plain(name, value, True))

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> list[Any]:
        """Calls a method of every env, and returns their results."""
        by_place, by_name = plain(name, [list(args), kwargs], True)
        return self._ask(kind="method", name=name, args=by_place, kwargs=by_name)

    def _ask(self, **call: Any) -> list[Any]:
        if self._training is None:
            raise RuntimeError("the envs can be called only while the row's callback runs")
        with self._caller.explaining():
            return list(json.loads(self._training.call_envs(to_json(call))))


class Row(dict[str, float]):
    """A row of the log, with its `step` and `epoch`. What a callback puts in it is logged too."""

    envs: Envs
    """The training envs."""


Callback = Callable[[Row], object]


def visit(
    callback: Callback, numbers: dict[str, float], training: _native.Training, caller: Caller
) -> None:
    """Shows `callback` the row that the run waits at, and lets the run go on."""
    row = Row(numbers)
    row.envs = envs = Envs(training, caller)
    try:
        result = callback(row)
    finally:
        envs._training = None
    for key, value in row.items():
        if value is not numbers.get(key):
            training.log(key, value)
    # NumPy's False counts too, and None does not.
    training.go_on(ends=type(result).__name__ in ("bool", "bool_") and not result)
