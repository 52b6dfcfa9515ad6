"""PyTorch's side of the exchange of weights: `python exchange.py save|load FOLDER`.

`save` writes a model in several formats, with its inputs and outputs. `load` reads the weights
that Stoke exported, and checks that they give Stoke's outputs.
"""

import sys
from pathlib import Path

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
        return torch.cat([*sequences, deep, rest], 1)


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
    save_file(results, folder / "results")


def load(folder: Path) -> None:
    model = Model()
    model.load_state_dict(load_file(folder / "exported"), strict=True)
    results = load_file(folder / "stoke_results")
    output = model.eval()(results["results.images"])
    torch.testing.assert_close(output, results["results.output"], rtol=1e-5, atol=1e-5)


if __name__ == "__main__":
    torch.manual_seed(0)
    {"save": save, "load": load}[sys.argv[1]](Path(sys.argv[2]))
