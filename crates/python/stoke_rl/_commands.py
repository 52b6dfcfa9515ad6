"""What the `stoke` command does in processes of its own: seeds, sweeps, evaluations and reports."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ._caller import Caller, calling
from ._command_line import launcher
from ._envs import EnvLike, describe
from ._errors import warn
from ._run import Run
from ._training import shows_progress, with_env
from ._values import StrPath, assignments, plain, to_yaml

Paths = StrPath | Iterable[StrPath]

BAD_INPUT, WARNING, ERROR = 2, " WARN ", "error: "


def train_seeds(
    algo: str,
    env: EnvLike,
    seeds: Iterable[int],
    *,
    out: StrPath,
    jobs: int = 1,
    config: StrPath | None = None,
    progress: bool | None = None,
    trust: bool = False,
    **settings: Any,
) -> list[Run]:
    """Trains a run for each seed in `out`, `jobs` at a time. Call it again to go on.

    The other arguments are those of `train`.
    """
    if "seed" in settings:
        raise ValueError("`seed` would have no effect beside `seeds`")
    given, seeds = describe(env, settings.get("env_kwargs") or {}), list(seeds)
    flags = _flags(seeds=",".join(map(str, seeds)), jobs=jobs, out=out, config=config)
    flags += _flags(set=assignments(with_env(given, **settings)))
    with calling(given, trust) as caller:
        _run(caller, ["train", *flags, "--", algo], shows_progress(progress))
    return [Run(Path(out, f"seed_{seed}")) for seed in seeds]


def sweep(
    config: StrPath | Mapping[str, Any],
    algo: str,
    env: EnvLike,
    *,
    out: StrPath,
    count: int | None = None,
    jobs: int = 1,
    seed: int = 0,
    progress: bool | None = None,
    trust: bool = False,
) -> list[dict[str, Any]]:
    """Searches for good settings in `out`, `jobs` trials at a time. Call it again to go on.

    `config` is a sweep of Weights & Biases, as a file or a dict. The result has a dict for each
    trial, the best first: its `trial` number and `parameters`, with `score` and `run` or `error`.
    """
    given = describe(env, {})
    with calling(given, trust) as caller:
        if isinstance(config, Mapping):
            text, config = (
                to_yaml(plain("config", config, False)),
                Path(caller.folder, "sweep.yaml"),
            )
            config.write_text(text, encoding="utf-8")
        flags = _flags(out=out, count=count, jobs=jobs, seed=seed)
        _run(
            caller,
            ["sweep", *flags, "--", os.fspath(config), algo, given.id],
            shows_progress(progress),
        )
    lines = Path(out, "results.jsonl").read_text(encoding="utf-8").splitlines()
    trials = [json.loads(line) for line in lines]
    for trial in trials:
        if "score" in trial:
            trial["run"] = Run(Path(out, f"trial_{trial['trial']:04}"))
    return trials


def evaluate(
    path: StrPath,
    env: EnvLike | None = None,
    *,
    best: bool = False,
    episodes: int | None = None,
    video: StrPath | None = None,
    record: StrPath | None = None,
    trust: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Plays a run's last or `best` policy, and returns such numbers as `eval_return_mean`.

    `env` takes the place of the run's own, and is needed if that was a class or a function.
    `settings` are those of the env and of the evaluation. `video` names a GIF to write, and
    `record` a `.safetensors` file for the episodes, which is a `dataset` for `"bc"` and `"td3-bc"`.
    """
    given = None if env is None else describe(env, settings.get("env_kwargs") or {})
    written = assignments(settings | ({"env": given.id} if given else {}))
    flags = _flags(json=True, best=best, episodes=episodes, video=video, record=record, set=written)
    with calling(given, trust) as caller:
        return dict(json.loads(_run(caller, ["eval", *flags, "--", os.fspath(path)])))


def report(paths: Paths, *, format: str | None = None, **options: Any) -> Any:
    """The mean, median, IQM and optimality gap of runs or tables of scores, with 95% intervals.

    It is a dict, or a table if `format` is `"text"`, `"markdown"`, `"latex"` or `"csv"`. The
    `options` are the flags of `stoke report`, as in `normalize="atari100k"`.
    """
    flags = _flags(json=format is None, format=format, **options)
    with calling(None, False) as caller:
        printed = _run(caller, ["report", *flags, "--", *_each(paths)])
    return json.loads(printed) if format is None else printed


def plot(paths: Paths, out: StrPath, *, skip_failed: bool = False) -> list[Path]:
    """Draws each metric of some runs, with seeds as one line, and returns the images in `out`."""
    with calling(None, False) as caller:
        _run(caller, ["plot", *_flags(out=out, skip_failed=skip_failed), "--", *_each(paths)])
    return sorted(file for file in Path(out).iterdir() if file.suffix in (".png", ".svg"))


def _each(paths: Paths) -> list[str]:
    each = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [os.fspath(path) for path in each]


def _flags(**options: Any) -> list[str]:
    """A list repeats its flag, and `None` or `False` leaves it out."""
    flags = []
    for name, given in options.items():
        for value in given if isinstance(given, list) else [given]:
            if value is not None and value is not False:
                text = os.fspath(value) if isinstance(value, os.PathLike) else value
                flags.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={text}"))
    return flags


def _run(caller: Caller, arguments: list[str], shows_notes: bool = False) -> str:
    """What the command prints. An exception in here makes it save and stop."""
    notes: list[str] = []
    with tempfile.TemporaryFile("w+", encoding="utf-8") as printed:
        with subprocess.Popen(
            [*launcher(caller), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                for line in process.stderr or ():
                    if line.startswith(WARNING):
                        warn(line.removeprefix(WARNING).strip())
                    else:
                        notes.append(line)
                        if shows_notes:
                            sys.stderr.write(line)
            except BaseException:
                process.send_signal(signal.SIGUSR1)
                process.communicate()
                raise
        if process.returncode:
            kind = ValueError if process.returncode == BAD_INPUT else RuntimeError
            text = "".join(notes).strip() or f"the command ended with {process.returncode}"
            raise caller.explain(kind, text.removeprefix(ERROR))
        printed.seek(0)
        return printed.read()
