"""Errors and warnings."""

import inspect
import warnings

# The command's flags that messages name, and what stands for each here.
ARGUMENTS = {"--steps with": "`steps` of", "--steps ": "steps=", "--trust": "trust=True"}


class StokeWarning(UserWarning):
    """Something that a run went on in spite of."""


class EnvError(RuntimeError):
    """The traceback of an exception in an env's process.

    The exception itself is raised again, with this as its cause. One that cannot be pickled
    arrives as this alone.
    """


def in_pythons_words(text: str) -> str:
    for flag, argument in ARGUMENTS.items():
        text = text.replace(flag, argument)
    return text


def warn(text: str) -> None:
    """Blames the line that called the package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(in_pythons_words(text), StokeWarning, stacklevel=level)
