"""One update of a model as a researcher writes it: loss, backward, a clip of the norm and AdamW."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, mse_loss, one_hot

from bench.timing import median_seconds
from bench.update import check_learning, mlp

LR = 3e-4
MAX_GRAD_NORM = 0.5
RESET_SHARE = 0.05
BURST = 10
"""A GPU works through a queue, so this many updates are timed until the last loss is back."""


@dataclass(frozen=True)
class Model:
    """A network, its loss as a function of a batch, and the batch that every update uses."""

    network: nn.Module
    loss: Callable[..., Tensor]
    batch: tuple[Tensor, ...]


def plain(scale: int) -> Model:
    """A regression with a small tanh MLP."""
    network = mlp([4, 64, 64, 2], nn.Tanh)

    def loss(inputs: Tensor, targets: Tensor) -> Tensor:
        return mse_loss(network(inputs), targets)

    return Model(network, loss, (torch.randn(scale * 256, 4), torch.randn(scale * 256, 2)))


def critics(width: int, activation: type[nn.Module], scale: int) -> Model:
    """Twin critics with layer norm."""

    def hidden(fan_in: int) -> list[nn.Module]:
        return [nn.Linear(fan_in, width), nn.LayerNorm(width), activation()]

    twins = [nn.Sequential(*hidden(23), *hidden(width), nn.Linear(width, 1)) for _ in range(2)]

    def loss(inputs: Tensor, targets: Tensor) -> Tensor:
        return mse_loss(twins[0](inputs), targets) + mse_loss(twins[1](inputs), targets)

    batch = (torch.randn(scale * 256, 23), torch.randn(scale * 256, 1))
    return Model(nn.ModuleList(twins), loss, batch)


def c51(scale: int) -> Model:
    """The cross-entropy between the chosen action's distribution of returns and a target."""
    rows, actions, atoms = scale * 128, 2, 101
    network = mlp([4, 120, 84, actions * atoms], nn.ReLU)

    def loss(inputs: Tensor, action: Tensor, target: Tensor) -> Tensor:
        logits: Tensor = network(inputs).view(rows, actions, atoms)
        chosen = logits.log_softmax(2).gather(1, action.expand(rows, 1, atoms)).squeeze(1)
        return -(target * chosen).sum(1).mean()

    inputs, action = torch.randn(rows, 4), torch.randint(actions, (rows, 1, 1))
    return Model(network, loss, (inputs, action, torch.randn(rows, atoms).softmax(1)))


def tqc(scale: int) -> Model:
    """TQC's quantile Huber loss, towards the next state's pooled quantiles less the top four."""
    twins = nn.ModuleList([mlp([23, 64, 64, 25], nn.ReLU) for _ in range(2)])

    def loss(inputs: Tensor, next_quantiles: Tensor, rewards: Tensor) -> Tensor:
        targets = rewards + next_quantiles.sort(1).values[:, :46] * 0.99
        quantiles = torch.stack([critic(inputs) for critic in twins], 1)
        levels = (torch.arange(25, device=inputs.device) + 0.5) / 25

        errors = targets[:, None, None] - quantiles[..., None]
        sizes = errors.abs()
        huber = torch.where(sizes > 1, sizes - 0.5, errors.square() * 0.5)
        weights = (levels[:, None] - (errors < 0).float()).abs()
        return (weights * huber).mean()

    return Model(twins, loss, tuple(torch.randn(scale * 256, width) for width in [23, 50, 1]))


def dreamer(scale: int) -> Model:
    """A world model with categorical latents, and an actor and a critic on its states."""
    rows, steps, width, classes = scale * 64, 32, 64, 8
    encoder, cell = mlp([16, width, width], nn.SiLU), nn.GRUCell(width + 4, width)
    posterior, prior = nn.Linear(2 * width, width), nn.Linear(width, width)
    decoder, actor, critic = (mlp([2 * width, width, outputs], nn.SiLU) for outputs in [16, 4, 1])
    percentiles = torch.tensor([0.05, 0.95])

    def draw(logits: Tensor) -> Tensor:
        """One-hot samples by Gumbel-max, with the gradient of their probabilities."""
        logits = logits.view(rows, -1, classes)
        choices = (logits - (-torch.rand_like(logits).log()).log()).argmax(2)
        probs = logits.softmax(2)
        return (one_hot(choices, classes) + probs - probs.detach()).flatten(1)

    def lambda_returns(rewards: Tensor, values: Tensor) -> Tensor:
        immediate = rewards[:, :-1] + values[:, 1:] * (0.99 * 0.05)
        returns = [values[:, -1]]
        for step in reversed(immediate.unbind(1)):
            returns.append(step + returns[-1] * (0.99 * 0.95))
        return torch.stack(returns[::-1], 1)

    def loss(observations: Tensor, actions: Tensor, rewards: Tensor) -> Tensor:
        embeddings, taken = encoder(observations), one_hot(actions, 4).float()
        hidden, latent, history = taken.new_zeros(rows, width), taken.new_zeros(rows, width), []
        for embedding, action in zip(embeddings.unbind(1), taken.unbind(1), strict=True):
            hidden = cell(torch.cat([latent, action], 1), hidden)
            logits = posterior(torch.cat([hidden, embedding], 1))
            latent = draw(logits)
            history.append((hidden, latent, logits))
        hidden, latent, logits = (torch.stack(each, 1) for each in zip(*history, strict=True))
        states = torch.cat([hidden, latent], 2)
        log_q, log_p = (it.view(-1, classes).log_softmax(1) for it in [logits, prior(hidden)])
        divergence: Tensor = (log_q.exp() * (log_q - log_p)).sum(1).mean()
        world_loss = mse_loss(decoder(states), observations) + divergence

        values = critic(states.detach()).squeeze(2)
        returns = lambda_returns(rewards, values.detach())
        low, high = returns.quantile(percentiles)
        advantages: Tensor = (returns - values.detach()) / (high - low).clamp(min=1)
        log_pi: Tensor = (actor(states.detach()).log_softmax(2) * taken).sum(2)
        return world_loss + mse_loss(values, returns) - (log_pi * advantages).mean()

    network = nn.ModuleList([encoder, cell, posterior, prior, decoder, actor, critic])
    actions, rewards = torch.randint(4, (rows, steps)), torch.randn(rows, steps)
    return Model(network, loss, (torch.randn(rows, steps, 16), actions, rewards))


def recurrent(scale: int, *, with_resets: bool) -> Model:
    """An actor and a critic on one LSTM, whole or stepped to forget between episodes."""
    rows, steps = scale * 16, 32
    encoder, actor, critic = nn.Linear(8, 64), nn.Linear(64, 4), nn.Linear(64, 1)
    lstm = nn.LSTM(64, 64, batch_first=True)

    def stepped(inputs: Tensor, keep: Tensor) -> Tensor:
        hidden = cell = inputs.new_zeros(1, rows, 64)
        outputs = []
        for step in range(steps):
            kept = keep[:, step].view(1, rows, 1)
            output, (hidden, cell) = lstm(inputs[:, step : step + 1], (hidden * kept, cell * kept))
            outputs.append(output)
        return torch.cat(outputs, 1)

    def loss(
        inputs: Tensor, keep: Tensor, action: Tensor, advantage: Tensor, goal: Tensor
    ) -> Tensor:
        inputs = encoder(inputs).tanh()
        features = (stepped(inputs, keep) if with_resets else lstm(inputs)[0]).reshape(-1, 64)
        log_p: Tensor = actor(features).log_softmax(1)
        entropy = -(log_p.exp() * log_p).sum(1).mean()
        policy_loss = -(log_p.gather(1, action) * advantage).mean()
        return policy_loss + 0.5 * mse_loss(critic(features), goal) - 0.01 * entropy

    keep, column = (torch.rand(rows, steps) > RESET_SHARE).float(), (rows * steps, 1)
    targets = (torch.randint(4, column), torch.randn(column), torch.randn(column))
    network = nn.ModuleList([encoder, lstm, actor, critic])
    return Model(network, loss, (torch.randn(rows, steps, 8), keep, *targets))


def images(scale: int) -> Model:
    """Residual convolutions with GroupNorm and pooling, and then one step of an LSTM."""

    def conv(inputs: int) -> nn.Module:
        return nn.Conv2d(inputs, 32, 3, padding=1)

    blocks = [nn.Sequential(nn.GroupNorm(1, 32), nn.SiLU(), conv(32)) for _ in range(4)]
    stem, lstm, head = conv(3), nn.LSTMCell(512, 512), nn.Linear(512, 5)

    def loss(inputs: Tensor, hidden: Tensor, cell: Tensor, targets: Tensor) -> Tensor:
        maps = stem(inputs)
        for block in blocks:
            maps = max_pool2d(maps + block(maps), 2)
        return mse_loss(head(lstm(maps.flatten(1), (hidden, cell))[0]), targets)

    batch = tuple(torch.randn(scale * 32, *row) for row in [(3, 64, 64), (512,), (512,), (5,)])
    return Model(nn.ModuleList([stem, *blocks, lstm, head]), loss, batch)


def transformer(scale: int) -> Model:
    """Two encoder layers over twenty tokens."""
    layer = nn.TransformerEncoderLayer(128, 4, 512, 0.0, "gelu", batch_first=True)
    encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    network = nn.Sequential(encoder, nn.Linear(128, 4))

    def loss(inputs: Tensor, targets: Tensor) -> Tensor:
        return mse_loss(network(inputs), targets)

    return Model(network, loss, (torch.randn(scale * 64, 20, 128), torch.randn(scale * 64, 20, 4)))


MODELS: dict[str, Callable[[int], Model]] = {
    "plain": plain,
    "small-critics": partial(critics, 64, nn.SiLU),
    "c51": c51,
    "tqc": tqc,
    "dreamer": dreamer,
    "wide-critics": partial(critics, 256, nn.ReLU),
    "crossq-critics": partial(critics, 2048, nn.ReLU),
    "lstm": partial(recurrent, with_resets=False),
    "lstm-resets": partial(recurrent, with_resets=True),
    "images": images,
    "transformer": transformer,
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--scale", type=int, default=1, help="times the usual batch")
    parser.add_argument("--device", default="cpu")


def pytorch(
    options: Namespace, *, compiled: bool = False, graphed: bool = False
) -> dict[str, float]:
    """`compiled` puts both passes through `torch.compile`; `graphed` makes one CUDA graph."""
    # Only here, since a default device slows every call of PyTorch's.
    with torch.device(options.device):
        model = MODELS[options.model](options.scale)
    loss_of = torch.compile(model.loss) if compiled else model.loss
    optimizer = torch.optim.AdamW(model.network.parameters(), lr=LR, fused=True, capturable=graphed)

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = loss_of(*model.batch)
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(model.network.parameters(), MAX_GRAD_NORM)
        optimizer.step()
        return loss.detach()

    update = as_cuda_graph(step) if graphed else step

    def burst() -> float:
        return [update() for _ in range(BURST)][-1].item()

    # The first update compiles both passes, so the timed ones compile nothing.
    first = update().item()
    seconds = median_seconds(update) if options.device == "cpu" else median_seconds(burst) / BURST
    check_learning(first, lambda: update().item())
    return {"seconds": seconds}


def as_cuda_graph(step: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """PyTorch asks for a warm-up on a side stream before a capture."""
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step()

    def replay() -> Tensor:
        graph.replay()
        return loss

    return replay


CONTENDERS = {
    "torch": pytorch,
    "torch.compile": partial(pytorch, compiled=True),
    "cuda-graph": partial(pytorch, graphed=True),
}
