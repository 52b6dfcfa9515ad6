"""Answers the parent's requests until it hangs up. `protocol.rs` describes the messages."""

import faulthandler
import json
import os
import signal
import socket
import struct
from collections.abc import Iterable, Iterator

from .caller import leave_exception, take_modules
from .errors import EXCEPTION, OK, explain
from .mailbox import Mailbox
from .waiting import waiter

LENGTH = struct.Struct("<Q")
STATUS_OK = bytes([OK])
FAILURE = struct.Struct("<Bi")
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)


class Channel:
    """The socket that came as standard input, moved to where no env will read or inherit it."""

    def __init__(self) -> None:
        self.caller: str | None = None
        self._socket = socket.socket(fileno=os.dup(0))
        null = os.open(os.devnull, os.O_RDONLY)
        os.dup2(null, 0)
        os.close(null)
        self.mailbox = Mailbox(self._socket)

    def fileno(self) -> int:
        return self._socket.fileno()

    def requests(self) -> Iterator[bytes]:
        """Those that take the socket."""
        with os.fdopen(self.fileno(), "rb", closefd=False) as reader:
            while len(header := reader.read(LENGTH.size)) == LENGTH.size:
                yield reader.read(LENGTH.unpack(header)[0])

    def reply(self, parts: list[bytes]) -> None:
        body = STATUS_OK + b"".join(parts)
        if not self.mailbox.post(body):
            self._socket.sendall(LENGTH.pack(len(body)) + body)

    def fail(self, error: Exception, env: int) -> None:
        kind, text = explain(error)
        if self.caller and kind == EXCEPTION:
            leave_exception(self.caller, error)
        body = FAILURE.pack(kind, env) + text.encode(errors="backslashreplace")
        self._socket.sendall(LENGTH.pack(len(body)) + body)


def _outlast_signals() -> None:
    """A scheduler may signal every process of a job. The parent stops this one after saving."""
    usual = {number: signal.signal(number, lambda *_: None) for number in SIGNALS}
    masks: list[Iterable[int]] = []

    def unblock() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, masks.pop())

    def restore() -> None:
        while usual:
            signal.signal(*usual.popitem())
        unblock()

    # An env's forks get the usual handling. A signal that comes before they have it waits.
    os.register_at_fork(
        before=lambda: masks.append(signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)),
        after_in_parent=unblock,
        after_in_child=restore,
    )


def main() -> None:
    faulthandler.enable()
    _outlast_signals()
    channel = Channel()
    requests = channel.requests()
    setup = json.loads(next(requests))
    waiting = waiter(channel.fileno(), channel.mailbox, setup["worker"], setup["workers"])
    channel.caller = setup["caller"]
    try:
        if channel.caller:
            take_modules(channel.caller)
        # Imported here, so that the parent hears of it if Gymnasium is missing.
        from .host import Host

        host = Host(setup)
        channel.reply([json.dumps(host.describe()).encode()])
    except Exception as error:
        channel.fail(error, -1)
        return
    try:
        while request := (waiting and waiting.wait()) or next(requests, None):
            try:
                parts = host.handle(request)
            except Exception as error:
                channel.fail(error, host.current)
            else:
                channel.reply(parts)
    finally:
        host.close()
