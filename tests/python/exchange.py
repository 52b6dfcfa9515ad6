"""PyTorch's side of the exchange of weights: `python exchange.py save|load|containers FOLDER`.

`save` writes a model in several formats, with its inputs and outputs. `load` reads the weights
that Stoke exported, and checks that they give Stoke's outputs. `containers` writes tensors in
and beside other objects.
"""

import os
import pickle
import sys
from argparse import Namespace
from collections import defaultdict, deque
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from safetensors.torch import load_file, save_file
from stable_baselines3.common.torch_layers import NatureCNN
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm


class Model(nn.Module):
    """With `older`, it has the modules that Stoke reads and does not write."""

    def __init__(self, *, older: bool = False) -> None:
        super().__init__()
        spectral = nn.utils.spectral_norm if older else spectral_norm
        self.conv = nn.Conv2d(2, 4, 3)
        self.batch_norm = nn.BatchNorm2d(4)
        self.spectral_conv = spectral(nn.Conv2d(4, 4, 2))
        self.group_norm = nn.GroupNorm(2, 4)
        self.cnn = NatureCNN(Box(0, 1, (2, 36, 36)), features_dim=4, normalized_image=True)
        self.words = nn.Embedding(5, 4)
        self.lstm = nn.LSTM(4, 4, batch_first=True)
        self.both_ways = nn.LSTM(4, 2, batch_first=True, bidirectional=True)
        self.cell = nn.LSTMCell(4, 4)
        self.gru = nn.GRU(4, 4, batch_first=True)
        self.both_gru = nn.GRU(4, 2, batch_first=True, bidirectional=True)
        self.deep: nn.Module = nn.ModuleList(nn.LSTM(4, 4, batch_first=True) for _ in range(2))
        if older:
            self.deep = nn.LSTM(4, 4, num_layers=2, batch_first=True)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.encoders, self.decoders = nn.ModuleList(), nn.ModuleList()
        for first in (False, True):
            encoder = nn.TransformerEncoderLayer(4, 2, 6, batch_first=True, norm_first=first)
            decoder = nn.TransformerDecoderLayer(4, 2, 6, batch_first=True, norm_first=first)
            self.encoders.append(nn.TransformerEncoder(encoder, 2, enable_nested_tensor=False))
            self.decoders.append(nn.TransformerDecoder(decoder, 1))
        hidden = [[nn.Linear(4, 4), nn.Dropout(), nn.LayerNorm(4), nn.Tanh()] for _ in range(3)]
        self.mlp = nn.Sequential(*hidden[0], *hidden[1], *hidden[2], spectral(nn.Linear(4, 4)))
        self.target = nn.Sequential(nn.Linear(4, 4), nn.ReLU(), nn.Linear(4, 4))
        self.log_std = nn.Parameter(torch.zeros(4))

    def forward(self, images: Tensor) -> Tensor:
        maps = self.group_norm(self.spectral_conv(self.batch_norm(self.conv(images))))
        steps = self.words.weight[:3] + maps[:, :, :3, 0].transpose(1, 2)
        deep = steps
        for layer in self.deep.children() if isinstance(self.deep, nn.ModuleList) else [self.deep]:
            deep = layer(deep)[0]
        recurrent = (self.lstm, self.both_ways, self.gru, self.both_gru)
        sequences = [layer(steps)[0] for layer in recurrent]
        first = steps[:, 0]
        vectors = [self.cnn(images), self.cell(first)[0], self.mlp(first), self.target(first)]
        rest = torch.stack(vectors, 1) + self.log_std
        decoded = nn.Sequential(*self.encoders)(steps)
        for decoder in self.decoders:
            decoded = decoder(decoded, steps)
        return torch.cat(
            [self.attention(steps, steps, steps)[0], decoded, *sequences, deep, rest], 1
        )


def save(folder: Path) -> None:
    images = torch.rand(2, 2, 36, 36)
    results = {"images": images}
    for name in ("current", "older"):
        model = Model(older=name == "older")
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.mul_(1 + 0.2 * torch.randn_like(parameter)).add_(0.01)
            model(images)
            results[name] = model.eval()(images)
        state = model.state_dict()
        nested = {"epoch": 3, "agent": {"net": state, "net_target": state}}
        torch.save(nested, folder / f"{name}.pt", _use_new_zipfile_serialization=name != "older")
        save_file({key: value.clone() for key, value in state.items()}, folder / name)
        torch.save({key: value.double() for key, value in state.items()}, folder / f"{name}.f64")
        wrapped = {f"module._orig_mod.{key}": value for key, value in state.items()}
        torch.save(wrapped, folder / f"{name}.wrapped")
    save_file(results, folder / "results")


def load(folder: Path) -> None:
    model = Model()
    model.load_state_dict(load_file(folder / "exported"), strict=True)
    results = load_file(folder / "stoke_results")
    output = model.eval()(results["results.images"])
    torch.testing.assert_close(output, results["results.output"], rtol=1e-5, atol=1e-5)


class Payload:
    """Loading it with Python makes a folder."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return os.mkdir, (str(self.path),)


def containers(folder: Path) -> None:
    weight, table = torch.ones(2, 3), torch.arange(24.0).reshape(2, 3, 4)
    views = {
        "turned": table.permute(2, 0, 1),
        "cut": table[1:, ::2, 1:3],
        "row": table[1],
        "repeated": table[0, 0].expand(2, 4),
        "empty": table[:0],
        "whole": nn.Parameter(table),
        "flags": table > 5,
        "short": table.bfloat16(),
    }
    save_file({key: view.contiguous().clone() for key, view in views.items()}, folder / "views")
    arrays = {key: view.detach().numpy() for key, view in views.items() if key != "short"}
    arrays |= {"short": np.asfortranarray(table.numpy().astype(">f2"))}
    circle: list[Any] = []
    circle.append(circle)
    mixed = {
        "views": views,
        "arrays": arrays,
        "plain": (1 << 40, np.float64(0.5), -np.inf),
        "returns": deque([1.0, 2.0], maxlen=10),
        "visits": defaultdict(int, {"a.b": 3}),
        "epoch": torch.tensor(7.0),
        "args": Namespace(env="Pong", scale=weight),
        "rest": [np.random.default_rng(0), np.zeros(3), {1, 2}, circle, Payload(folder / "ran")],
    }
    for protocol in (2, 5):
        torch.save(mixed, folder / f"mixed_{protocol}", pickle_protocol=protocol)
    torch.save(mixed, folder / "mixed_legacy", _use_new_zipfile_serialization=False)
    (folder / "pickle").write_bytes(pickle.dumps(Namespace(arrays=arrays, rest=mixed["rest"])))
    torch.serialization.set_crc32_options(False)
    torch.save(mixed, folder / "mixed_unchecked")
    torch.serialization.set_crc32_options(True)

    module = nn.Sequential(nn.Linear(3, 2, bias=False))
    module.register_buffer("cache", weight, persistent=False)
    deep: Any = weight
    bomb: Any = "x" * 10_000
    for level in range(120):
        deep, bomb = [deep], [bomb, bomb] if level < 40 else bomb
    files = {"list": [{"weight": weight}], "tuple": ({"weight": weight}, 7), "bare": weight}
    files |= {"module": module, "deep": deep, "bomb": bomb, "sparse": weight.to_sparse()}
    for name, contents in files.items():
        torch.save(contents, folder / name)


if __name__ == "__main__":
    torch.manual_seed(0)
    {"save": save, "load": load, "containers": containers}[sys.argv[1]](Path(sys.argv[2]))
