"""How a worker waits for its next request, where there is a worker for each core."""

import contextlib
import ctypes
import os
import select
import time

# How long it looks for the request before it sleeps. Waking a core can take longer than a step.
POLL_SECONDS = 300e-6


class Waiter:
    """Waits on a core of its own. Linux often wakes all workers on the parent's, to run in turn."""

    def __init__(self, descriptor: int, core: int, cores: set[int]) -> None:
        self._own, self._cores, self._poll = {core}, cores, select.poll()
        self._poll.register(descriptor, select.POLLIN)
        self._current_core = ctypes.CDLL(None).sched_getcpu

    def wait(self) -> None:
        # On the parent's core, the request is there once the parent has had its turn.
        os.sched_yield()
        if self._current_core() not in self._own:
            self._poll_on_own_core(0)
        if self._poll.poll(0):
            return
        deadline = time.perf_counter() + POLL_SECONDS
        while not self._poll.poll(0):
            if time.perf_counter() > deadline:
                return self._poll_on_own_core(None)
            os.sched_yield()

    def _poll_on_own_core(self, timeout: int | None) -> None:
        _run_on(self._own)
        self._poll.poll(timeout)
        # The threads and processes that an env starts may use any core.
        _run_on(self._cores)


def waiter(descriptor: int, worker: int, workers: int) -> Waiter | None:
    """With fewer workers than cores there is none, as several runs would all choose the first."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    return Waiter(descriptor, sorted(cores)[worker], cores) if len(cores) == workers > 1 else None


def _run_on(cores: set[int]) -> None:
    # A scheduler may have taken the core away since.
    with contextlib.suppress(OSError):
        os.sched_setaffinity(0, cores)
