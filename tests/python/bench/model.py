"""One update of a model as a researcher writes it: loss, backward, a clip of the norm and AdamW."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from bench.timing import median_seconds
from bench.update import mlp

LR = 3e-4
MAX_GRAD_NORM = 0.5


@dataclass(frozen=True)
class Model:
    """A network, its loss as a function of a batch, and the batch that every update uses."""

    network: nn.Module
    loss: Callable[..., Tensor]
    batch: tuple[Tensor, ...]


def plain() -> Model:
    """A regression with a small tanh MLP."""
    network = mlp([4, 64, 64, 2], nn.Tanh)

    def loss(inputs: Tensor, targets: Tensor) -> Tensor:
        return mse_loss(network(inputs), targets)

    return Model(network, loss, (torch.randn(256, 4), torch.randn(256, 2)))


def critics(width: int, activation: type[nn.Module]) -> Model:
    """Twin critics with layer norm."""

    def hidden(fan_in: int) -> list[nn.Module]:
        return [nn.Linear(fan_in, width), nn.LayerNorm(width), activation()]

    twins = [nn.Sequential(*hidden(23), *hidden(width), nn.Linear(width, 1)) for _ in range(2)]

    def loss(inputs: Tensor, targets: Tensor) -> Tensor:
        return mse_loss(twins[0](inputs), targets) + mse_loss(twins[1](inputs), targets)

    return Model(nn.ModuleList(twins), loss, (torch.randn(256, 23), torch.randn(256, 1)))


def c51() -> Model:
    """The cross-entropy between the chosen action's distribution of returns and a target."""
    rows, actions, atoms = 128, 2, 101
    network = mlp([4, 120, 84, actions * atoms], nn.ReLU)

    def loss(inputs: Tensor, action: Tensor, target: Tensor) -> Tensor:
        logits: Tensor = network(inputs).view(rows, actions, atoms)
        chosen = logits.log_softmax(2).gather(1, action.expand(rows, 1, atoms)).squeeze(1)
        return -(target * chosen).sum(1).mean()

    inputs, action = torch.randn(rows, 4), torch.randint(actions, (rows, 1, 1))
    return Model(network, loss, (inputs, action, torch.randn(rows, atoms).softmax(1)))


MODELS: dict[str, Callable[[], Model]] = {
    "plain": plain,
    "small-critics": partial(critics, 64, nn.SiLU),
    "c51": c51,
    "wide-critics": partial(critics, 256, nn.ReLU),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", choices=MODELS)


def pytorch(options: Namespace, *, compiled: bool) -> dict[str, float]:
    """With `compiled`, the loss and its backward pass go through `torch.compile`."""
    model = MODELS[options.model]()
    loss_of = torch.compile(model.loss) if compiled else model.loss
    optimizer = torch.optim.AdamW(model.network.parameters(), lr=LR, fused=True)

    def update() -> Tensor:
        optimizer.zero_grad()
        loss = loss_of(*model.batch)
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(model.network.parameters(), MAX_GRAD_NORM)
        optimizer.step()
        return loss

    # The first update compiles both passes, so the timed ones compile nothing.
    first = update().item()
    seconds = median_seconds(update)
    last = update().item()
    if not last < first:
        raise RuntimeError(f"the loss went from {first} to {last}, so the updates do not learn")
    return {"seconds": seconds}


CONTENDERS = {
    "torch": partial(pytorch, compiled=False),
    "torch.compile": partial(pytorch, compiled=True),
}
