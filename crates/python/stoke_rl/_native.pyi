from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias, final

from ._caller import Caller

_Path: TypeAlias = str | PathLike[str]
_Numbers: TypeAlias = tuple[int, int, list[tuple[str, float]]]
_Input: TypeAlias = tuple[list[bytes], bytes, Sequence[Sequence[float]]]

VERSION: str

class Message:
    @final
    class Started(Message):
        folder: Path
        steps: int
        total: int

    @final
    class Row(Message):
        numbers: _Numbers

    @final
    class Warning(Message):
        text: str

    @final
    class Printed(Message):
        line: str

    @final
    class Ended(Message): ...

@final
class Training:
    def __new__(
        cls,
        caller: Caller,
        config: _Path | None,
        assignments: list[str],
        folder: _Path | None,
        resumes: bool,
        has_callback: bool,
    ) -> Training: ...
    @property
    def steps(self) -> int: ...
    def receive(self) -> Message | None: ...
    def join(self) -> bool: ...
    def stop(self) -> None: ...
    def abandon(self) -> None: ...
    def log(self, key: str, value: float) -> None: ...
    def call_envs(self, call: str) -> str: ...
    def go_on(self, ends: bool) -> None: ...

@final
class Policy:
    def __new__(
        cls,
        caller: Caller,
        path: _Path,
        best: bool,
        agent_class: str | None,
        device: str | None,
        seed: int | None,
    ) -> Policy: ...
    def describe(self) -> str: ...
    def act(
        self, input: _Input, epsilon: float | None
    ) -> tuple[list[bytes], list[list[float]]]: ...
    def forward(
        self, input: _Input
    ) -> tuple[list[tuple[str, list[list[float]]]], list[float] | None]: ...
    def export(self, file: _Path) -> None: ...

def built_in_envs() -> list[str]: ...
def command(arguments: list[str], launcher: list[str], caller: Caller | None) -> int: ...
def metrics(file: _Path) -> list[_Numbers]: ...
def settings(file: _Path) -> str: ...
