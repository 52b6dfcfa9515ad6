"""How a worker waits for its next request, where there is a worker for each core."""

import contextlib
import ctypes
import os
import select
import time

from .mailbox import Mailbox

# How long it looks for the request before it sleeps. Waking a core can take longer than a step.
POLL_SECONDS = 300e-6
# How often it looks into the mailbox while it sleeps.
NAP_MILLISECONDS = 100


class Waiter:
    """Waits on a core of its own. Linux often wakes all workers on the parent's, to run in turn."""

    def __init__(self, descriptor: int, mailbox: Mailbox, core: int, cores: set[int]) -> None:
        self._mailbox, self._own, self._cores = mailbox, {core}, cores
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        self._current_core = ctypes.CDLL(None).sched_getcpu
        mailbox.set_polling(True)

    def wait(self) -> bytes | None:
        """The next request, or None if that is to be read from the socket."""
        # On the parent's core, the request is there once the parent has had its turn.
        os.sched_yield()
        if self._current_core() not in self._own:
            _run_on(self._own)
            _run_on(self._cores)
        deadline = time.perf_counter() + POLL_SECONDS
        while not (request := self._mailbox.take()) and not self._poll.poll(0):
            if time.perf_counter() > deadline:
                return self._sleep()
            os.sched_yield()
        return request

    def _sleep(self) -> bytes | None:
        self._mailbox.set_polling(False)
        _run_on(self._own)
        while not (request := self._mailbox.take()) and not self._poll.poll(NAP_MILLISECONDS):
            pass
        # The threads and processes that an env starts may use any core.
        _run_on(self._cores)
        self._mailbox.set_polling(True)
        return request


def waiter(descriptor: int, mailbox: Mailbox, worker: int, workers: int) -> Waiter | None:
    """With fewer workers than cores there is none, as several runs would all choose the first."""
    cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    if len(cores) == workers > 1:
        return Waiter(descriptor, mailbox, sorted(cores)[worker], cores)
    return None


def _run_on(cores: set[int]) -> None:
    # A scheduler may have taken the core away since.
    with contextlib.suppress(OSError):
        os.sched_setaffinity(0, cores)
