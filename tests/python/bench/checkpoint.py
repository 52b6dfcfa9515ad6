"""Saving and loading a stack of Linear layers."""

import os
import statistics
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path

import torch
from torch import nn

from bench.timing import timed

WIDTH = 2500
CALLS = 5


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("operation", choices=["save", "load"])
    parser.add_argument("--layers", type=int, required=True, help="of 25 MB each")


def pytorch(options: Namespace) -> dict[str, float]:
    """`torch.save` with an fsync, or `torch.load` of a cached file with `load_state_dict`."""
    model = nn.ModuleList(nn.Linear(WIDTH, WIDTH) for _ in range(options.layers))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.pt"

        def save() -> None:
            with path.open("wb") as file:
                torch.save(model.state_dict(), file)
                file.flush()
                os.fsync(file.fileno())

        def load() -> None:
            model.load_state_dict(torch.load(path))

        save()
        operation = save if options.operation == "save" else load
        return {"seconds": statistics.median(timed(operation) for _ in range(CALLS))}


CONTENDERS = {"torch": pytorch}
