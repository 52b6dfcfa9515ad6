"""The worker's side of the memory that it shares with the parent. `mailbox.rs` describes it."""

import mmap
import os
import socket

SLOT_BYTES, HEADER_BYTES = 8192, 8
# The places of the messages, in bytes.
REQUEST, REPLY = HEADER_BYTES, SLOT_BYTES + HEADER_BYTES
# The places of the headers' numbers, in words of four bytes.
WORKER_POLLS, REQUEST_LENGTH = 0, 1
PARENT_POLLS, REPLY_LENGTH = SLOT_BYTES // 4, SLOT_BYTES // 4 + 1


class Mailbox:
    """Where the parent sends no descriptor, the memory is private and stays empty."""

    def __init__(self, parent: socket.socket) -> None:
        descriptors = socket.recv_fds(parent, 1, 1)[1]
        self._bytes = mmap.mmap(descriptors[0] if descriptors else -1, 2 * SLOT_BYTES)
        self._words = memoryview(self._bytes).cast("I")
        for descriptor in descriptors:
            os.close(descriptor)

    def set_polling(self, polls: bool) -> None:
        self._words[WORKER_POLLS] = polls

    def take(self) -> bytes | None:
        """The request, if one has been posted."""
        if not (length := self._words[REQUEST_LENGTH]):
            return None
        self._words[REQUEST_LENGTH] = 0
        return self._bytes[REQUEST : REQUEST + length]

    def post(self, reply: bytes) -> bool:
        """Posts a reply if the parent polls and there is room, and tells whether it has."""
        if len(reply) > SLOT_BYTES - HEADER_BYTES or not self._words[PARENT_POLLS]:
            return False
        self._bytes[REPLY : REPLY + len(reply)] = reply
        self._words[REPLY_LENGTH] = len(reply)
        return True
