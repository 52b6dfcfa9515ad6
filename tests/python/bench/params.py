"""Jobs on an MLP's parameters alone."""

from argparse import ArgumentParser, Namespace

import torch
from torch import nn

from bench.timing import median_of, median_seconds, timed
from bench.update import mlp, widths


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("operation", choices=["orthogonal", "adamw", "lerp"])
    parser.add_argument("--widths", type=widths, required=True, help="such as 4,64,64,2")


def pytorch(options: Namespace) -> dict[str, float]:
    """`orthogonal_` on the first layer, a step of fused AdamW, or `_foreach_lerp_`."""
    model = mlp(options.widths, nn.ReLU)
    online: list[torch.Tensor] = list(model.parameters())
    if options.operation == "orthogonal":
        return {"seconds": median_seconds(lambda: nn.init.orthogonal_(online[0]))}
    if options.operation == "adamw":
        optimizer = torch.optim.AdamW(online, lr=1e-3, fused=True)
        inputs = torch.rand(8, options.widths[0])

        def step() -> float:
            optimizer.zero_grad()
            model(inputs).mean().backward()
            return timed(optimizer.step)

        return {"seconds": median_of(step)}
    target: list[torch.Tensor] = list(mlp(options.widths, nn.ReLU).parameters())
    with torch.no_grad():
        return {"seconds": median_seconds(lambda: torch._foreach_lerp_(target, online, 0.005))}


CONTENDERS = {"torch": pytorch}
