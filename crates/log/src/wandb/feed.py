"""Feeds the W&B SDK from standard input: a line of settings, then one line a row, all JSON.

The arguments are the run's folder and the seconds allowed for finishing. Input ends when the
parent drops its sink or dies, and either way the run is finished.
"""

import contextlib
import importlib.util
import json
import os
import queue
import signal
import sys
import threading
import time
import traceback
from pathlib import Path
from typing import Any

MAX_QUEUED_ROWS = 100_000
RESERVED = ("_step", "_runtime", "_timestamp", "_wandb")
REPLIES = os.dup(1)


def reply(message: str) -> None:
    line = "stoke-wandb " + " ".join(message.split()) + "\n"
    with contextlib.suppress(OSError):  # The parent may be dead.
        os.write(REPLIES, line.encode(errors="replace"))


def receive(lines: queue.Queue[bytes], finish_seconds: float) -> None:
    """Takes rows at once, so that a parent that is killed takes none with it."""
    # Not sys.stdin, whose lock the interpreter needs when it exits.
    for line in os.fdopen(os.dup(0), "rb"):
        if lines.qsize() >= MAX_QUEUED_ROWS:
            reply("error the SDK cannot keep up")
        elif line.endswith(b"\n"):
            lines.put(line)
    lines.put(b"")
    time.sleep(finish_seconds)
    reply("error the run did not finish in time; `wandb sync` uploads the rest")
    if sys.platform != "win32":
        os.killpg(0, signal.SIGKILL)  # This process leads its group, which holds the SDK's service.
    os._exit(1)


def feed(folder: Path, settings: dict[str, Any], lines: queue.Queue[bytes]) -> None:
    import wandb

    # Offline, only this file knows which steps the run has: it holds the id and the next step.
    mark = folder / "wandb-step.txt"
    mark.touch()
    with mark.open("r+b", buffering=0) as file:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)  # The child of a killed trainer may be finishing.
        first_step = settings.pop("first_step")
        run = wandb.init(
            **settings, dir=folder, resume="allow", settings=wandb.Settings(console="off")
        )
        marked = file.read().split()
        if run.offline and marked[1:] and marked[0] == run.id.encode():
            first_step = max(first_step, int(marked[1]))
        first_step = max(first_step, run.step)

        latest = first_step
        for line in iter(lines.get, b""):
            step, epoch, columns = json.loads(line)
            if step < first_step:
                continue
            if not latest <= step < 2**63:
                reply(f"error step {step} is before step {latest} or past 2^63 - 1")
                continue
            row = {key + "_" * key.startswith(RESERVED): float(value) for key, value in columns}
            run.log({"epoch": epoch, **row}, step=step)
            latest = step
            file.seek(0)
            file.write(f"{run.id} {step + 1:20}\n".encode())
        run.finish()


def main() -> int:
    # A scheduler may signal every process of a job. The parent stops this one once it has saved.
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGUSR1", signal.SIGTERM)):
        signal.signal(number, lambda *_: None)
    os.dup2(2, 1)  # What the SDK prints is no reply.
    spec = importlib.util.find_spec("wandb")
    if spec is None or spec.origin is None:
        reply("error it lacks the package wandb")
        return 1
    lines: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=receive, args=(lines, float(sys.argv[2])), daemon=True).start()
    reply("ready")
    try:
        if settings := lines.get():
            feed(Path(sys.argv[1]), json.loads(settings), lines)
    except Exception as error:
        reply(f"error {type(error).__name__}: {error}")
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
