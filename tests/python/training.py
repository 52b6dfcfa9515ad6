"""Trains for 40 steps, with a checkpoint after 20: `python training.py save FOLDER`."""

import sys
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv = nn.Conv2d(2, 4, 3)
        self.norm = nn.GroupNorm(2, 4)
        self.lstm = nn.LSTM(9, 8, batch_first=True)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)
        self.head = nn.Linear(8, 3)

    def forward(self, images: Tensor) -> Tensor:
        steps = self.lstm(self.norm(self.conv(images)).relu().flatten(2))[0]
        output: Tensor = self.head(steps + self.attention(steps, steps, steps)[0])
        return output.mean(1)


def train(folder: Path, name: str, *, has_names: bool = False, is_sorted: bool = False) -> None:
    torch.manual_seed(0)
    model, images, targets = Model(), torch.rand(40, 8, 2, 5, 5), torch.randn(40, 8, 3)
    named = list(model.named_parameters())
    named.sort(key=lambda pair: pair[0] if is_sorted else "")
    groups: list[dict[str, Any]] = [
        {
            "params": [it if has_names else it[1] for it in named if (it[1].ndim > 1) == decays],
            "weight_decay": 0.1 * decays,
        }
        for decays in (True, False)
    ]
    # The keys' bias has a gradient of pure rounding, which the usual epsilon would turn into steps.
    optimizer = torch.optim.AdamW(groups, lr=3e-3, eps=1e-6)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, step / 30))
    for step in range(40):
        if step == 20:
            state = {"model": model, "optimizer": optimizer, "scheduler": scheduler}
            saved = {key: part.state_dict() for key, part in state.items()}  # type: ignore[attr-defined]
            torch.save(saved | {"epoch": step}, folder / name)
        optimizer.zero_grad()
        (model(images[step]) - targets[step]).square().mean().backward()
        optimizer.step()
        scheduler.step()
    torch.save({"model": model.state_dict(), "images": images, "targets": targets}, folder / "end")


def twins(folder: Path) -> None:
    """Two layers of one shape in two groups, the second first."""
    model = nn.Sequential(nn.Linear(2, 2, bias=False), nn.Linear(2, 2, bias=False))
    groups = [{"params": layer.parameters()} for layer in reversed(list(model))]
    optimizers = {"adam": torch.optim.AdamW(groups), "sgd": torch.optim.SGD(model.parameters())}
    optimizers["coupled"] = torch.optim.Adam(model.parameters(), weight_decay=0.1)
    optimizers["rates"] = torch.optim.AdamW(
        [{"params": it.parameters(), "lr": lr} for it, lr in zip(model, (1, 0.5), strict=True)]
    )
    for gradient, weight in enumerate(model.parameters(), 1):
        weight.grad = torch.full_like(weight, gradient)
    optimizers["adam"].step()
    optimizers["rates"].step()
    states = {name: optimizer.state_dict() for name, optimizer in optimizers.items()}
    torch.save(states | {"model": model.state_dict()}, folder / "twins")


if __name__ == "__main__":
    out = Path(sys.argv[2])
    train(out, "in_order")
    train(out, "sorted", is_sorted=True)
    train(out, "named", has_names=True, is_sorted=True)
    twins(out)
