"""A prioritised replay buffer of a million transitions, with HalfCheetah's sizes."""

import importlib
import statistics
from argparse import ArgumentParser, Namespace
from typing import Any

import torch

from bench.timing import median_seconds, timed

COUNT = 1_000_000


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("operation", choices=["fill", "prioritized"])


def torchrl(options: Namespace) -> dict[str, float]:
    """A dict of tensors in a plain buffer, which is quicker than a TensorDict in its own."""
    data = importlib.import_module("torchrl.data")
    states, rewards = torch.randn(COUNT + 1, 17), torch.randn(COUNT)
    arrays = {
        "observations": states[:-1],
        "actions": torch.randn(COUNT, 6),
        "rewards": rewards,
        "next_observations": states[1:],
        "terminated": torch.zeros(COUNT, dtype=torch.bool),
    }

    def fill() -> Any:
        storage = data.LazyTensorStorage(COUNT)
        buffer = data.PrioritizedReplayBuffer(alpha=0.6, beta=0.4, storage=storage)
        buffer.extend(arrays)
        return buffer

    if options.operation == "fill":
        return {"seconds": statistics.median(timed(fill) for _ in range(5))}
    buffer = fill()
    buffer.update_priority(torch.arange(COUNT), rewards.abs())

    def sample() -> None:
        batch, info = buffer.sample(256, return_info=True)
        buffer.update_priority(info["index"], batch["rewards"].abs())

    return {"seconds": median_seconds(sample)}


CONTENDERS = {"torchrl": torchrl}
