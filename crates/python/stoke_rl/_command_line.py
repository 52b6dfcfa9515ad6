"""The `stoke` command, whose envs run in this interpreter."""

import json
import os
import signal
import sys

from . import _native
from ._caller import Caller

# Unlike `python -m`, it imports nothing from the working folder, which may be a stranger's run.
CHILD = (
    "import sys; sys.path[:] = filter(None, sys.path); "
    "from stoke_rl._command_line import child; sys.exit(child())"
)


def launcher(caller: Caller | None) -> list[str]:
    """The start of a command line that runs the command."""
    return [sys.executable, "-c", CHILD, json.dumps(caller and caller._asdict())]


def main() -> int:
    """The command, with this process's arguments."""
    return _run(sys.argv[1:], None)


def child() -> int:
    """What a `launcher` starts."""
    fields = json.loads(sys.argv[1])
    return _run(sys.argv[2:], fields and Caller(**fields))


def _run(arguments: list[str], caller: Caller | None) -> int:
    os.environ["STOKE_PYTHON"] = os.environ.get("STOKE_PYTHON") or sys.executable
    # The command handles Ctrl-C itself.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["stoke", *arguments], launcher(caller), caller)
