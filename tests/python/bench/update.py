"""One update of an MLP: forward, mean squared error, backward and AdamW."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import nn

from bench.timing import median_seconds

ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU}
PATIENCE = 5_000
"""The updates that may follow the timed ones until the loss has fallen by a hundredth."""


def widths(text: str) -> list[int]:
    """Reads the widths of the input, the hidden layers and the output."""
    values = [int(width) for width in text.split(",")]
    if len(values) < 2 or min(values) < 1:
        raise ValueError(text)
    return values


def mlp(sizes: list[int], activation: type[nn.Module]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for fan_in, fan_out in pairwise(sizes):
        layers += [nn.Linear(fan_in, fan_out), activation()]
    return nn.Sequential(*layers[:-1])


def check_learning(first: float, update: Callable[[], float]) -> None:
    """Refuses an update, given as a function that returns its loss, that does not learn."""
    if not any(update() < 0.99 * first for _ in range(PATIENCE)):
        raise RuntimeError(f"the loss did not fall from {first}, so the updates do not learn")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--widths", type=widths, required=True, help="such as 4,64,64,2")
    parser.add_argument("--activation", choices=ACTIVATIONS, required=True)
    parser.add_argument("--batch", type=int, required=True)


def pytorch(options: Namespace) -> dict[str, float]:
    """Eager PyTorch with its fused AdamW, on a fixed batch of normal inputs and targets."""
    model = mlp(options.widths, ACTIVATIONS[options.activation])
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3, weight_decay=0.01, fused=True)
    inputs = torch.randn(options.batch, options.widths[0])
    targets = torch.randn(options.batch, options.widths[-1])

    def update() -> torch.Tensor:
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), targets)
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        return loss

    first = update().item()
    seconds = median_seconds(update)
    check_learning(first, lambda: update().item())
    return {"seconds": seconds}


CONTENDERS = {"torch": pytorch}
