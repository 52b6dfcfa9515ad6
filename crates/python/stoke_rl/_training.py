"""Starts and resumes runs, and waits for them as Python code should."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import _native
from ._callback import Callback, visit
from ._caller import Caller, calling
from ._envs import NO_ENV, Env, EnvLike, describe
from ._errors import warn
from ._native import Message
from ._run import Run
from ._values import StrPath, assignments


def train(
    algo: str,
    env: EnvLike | None = None,
    *,
    out: StrPath | None = None,
    config: StrPath | None = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    trust: bool = False,
    **settings: Any,
) -> Run:
    """Trains an agent to its end, and returns its run.

    Args:
        algo: A name such as `"ppo"`, `"sac"` or `"dqn"`.
        env: An id, an env's class, or a function that makes one. With a `dataset` it may be
            left out, and the run is then not evaluated.
        out: The run's folder, which must hold no run. The default is `runs/ALGO_ENV_SEED`.
        config: A YAML or JSON file of settings, beneath the keyword arguments.
        callback: It gets each `Row` of the log, and ends the run by returning `False`.
        progress: Whether to draw a bar. The default is to in a terminal and in Jupyter.
        trust: Whether the runs that the settings name may name code that you have not used.
        **settings: Any of the run's, such as `steps=100_000` or `policy={"hidden": [128]}`.

    Raises:
        ValueError: If a setting is wrong. Nothing is written then.
        KeyboardInterrupt: After Ctrl-C, once the run is saved.
    """
    given = NO_ENV if env is None else describe(env, settings.get("env_kwargs") or {})
    with calling(given, trust) as caller:
        written = assignments(with_env(given, algo=algo, **settings))
        with caller.explaining():
            training = _native.Training(caller, config, written, out, False, callback is not None)
        return _Watcher(training, caller, callback, progress).wait(out)


def resume(
    path: StrPath,
    env: EnvLike | None = None,
    *,
    steps: float | None = None,
    device: str | None = None,
    threads: int | None = None,
    callback: Callback | None = None,
    progress: bool | None = None,
    trust: bool = False,
) -> Run:
    """Goes on with a run that was stopped or killed, or extends a complete one.

    Args:
        path: The run's folder.
        env: The class or the function that `train` was given, since a run does not store it.
        steps: A new total.
        device: Another device.
        threads: Another number of threads, which changes no result.
        callback: As for `train`.
        progress: As for `train`.
        trust: Whether the stored settings may name code that you have not used before.
    """
    stored = Run(path).settings
    given = None if env is None else describe(env, stored["env_kwargs"])
    if given and given.id != stored["env"]:
        raise ValueError(f"the run's env is {stored['env']}, and it was given {given.id}")
    changes = {"steps": steps, "device": device, "threads": threads}
    written = assignments({key: value for key, value in changes.items() if value is not None})
    with calling(given, trust) as caller:
        with caller.explaining():
            training = _native.Training(caller, None, written, path, True, callback is not None)
        return _Watcher(training, caller, callback, progress).wait(path)


def with_env(env: Env, **settings: Any) -> dict[str, Any]:
    """The settings, with those that the env decides."""
    return {**({"num_envs": env.num_envs} if env.num_envs else {}), **settings, "env": env.id}


def shows_progress(progress: bool | None) -> bool:
    is_seen = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    return is_seen if progress is None else progress


class _Watcher:
    """Handles a run's messages, on the thread that started it."""

    def __init__(
        self,
        training: _native.Training,
        caller: Caller,
        callback: Callback | None,
        progress: bool | None,
    ) -> None:
        self._training, self._caller, self._callback = training, caller, callback
        self._draws = shows_progress(progress)
        self._bar: Any = None
        self._folder: Path | None = None
        self._interrupts = 0

    def wait(self, folder: StrPath | None) -> Run:
        with self._stopping_at_ctrl_c():
            try:
                while not isinstance(message := self._training.receive(), Message.Ended):
                    self._handle(message)
            except BaseException:
                self._training.abandon()
                # A second Ctrl-C leaves the run to save in the background.
                while self._interrupts < 2 and not isinstance(
                    self._training.receive(), Message.Ended
                ):
                    pass
                raise
            finally:
                if self._bar is not None:
                    self._bar.close()
        with self._caller.explaining():
            is_complete = self._training.join()
        run = Run(self._folder or folder or "")
        if self._interrupts:
            state = "is complete" if is_complete else f"is saved at step {self._training.steps}"
            raise KeyboardInterrupt(
                f"the run in {run.path} {state}; `stoke_rl.resume` goes on with it"
            )
        return run

    def _handle(self, message: Message | None) -> None:
        match message:
            case Message.Started():
                self._folder = Path(message.folder).absolute()
                if self._draws:
                    from tqdm import tqdm

                    self._bar = tqdm(
                        initial=message.steps, total=message.total, unit="step", unit_scale=True
                    )
            case Message.Row():
                step, epoch, metrics = message.numbers
                self._show({"step": step, "epoch": epoch, **dict(metrics)})
            case Message.Warning():
                warn(message.text)
            case Message.Printed():
                print(message.line)
        if self._bar is not None:
            self._bar.update(min(self._training.steps, self._bar.total) - self._bar.n)

    def _show(self, numbers: dict[str, float]) -> None:
        if self._bar is not None and "charts/episodic_return" in numbers:
            self._bar.set_postfix_str(
                f"return {numbers['charts/episodic_return']:.1f}", refresh=False
            )
        if self._callback is not None:
            visit(self._callback, numbers, self._training, self._caller)

    @contextlib.contextmanager
    def _stopping_at_ctrl_c(self) -> Iterator[None]:
        """The first raises nothing, so that no callback is cut in half."""
        usual = signal.getsignal(signal.SIGINT)
        if threading.current_thread() is not threading.main_thread() or not callable(usual):
            yield
            return

        def interrupt(*_: object) -> None:
            self._interrupts += 1
            self._training.stop()
            if self._interrupts > 1:
                raise KeyboardInterrupt

        signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, usual)
