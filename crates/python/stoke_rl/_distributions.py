"""A policy's distributions over actions. Each array has a row for each observation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Categorical:
    """A choice among classes. For DQN, it is the softmax of the Q-values."""

    logits: Floats

    @property
    def probs(self) -> Floats:
        """The probability of each class, which is 0 where a mask forbids it."""
        weights = np.exp(self.logits - self.logits.max(-1, keepdims=True))
        return np.asarray(weights / weights.sum(-1, keepdims=True))


@dataclass(frozen=True)
class Bernoulli:
    """Independent bits."""

    logits: Floats

    @property
    def probs(self) -> Floats:
        """The probability that each bit is 1."""
        return np.asarray(np.exp(-np.logaddexp(0, -self.logits)))


@dataclass(frozen=True)
class Gaussian:
    """Independent normals. If `is_squashed`, a draw passes tanh and is stretched to the bounds."""

    mean: Floats
    std: Floats
    is_squashed: bool


Distribution = Categorical | Bernoulli | Gaussian


def from_native(kind: str, parameters: list[list[float]], rows: int) -> Distribution:
    first, *rest = (np.array(flat, np.float32).reshape(rows, -1) for flat in parameters)
    if rest:
        return Gaussian(first, np.exp(rest[0]), is_squashed=kind == "squashed")
    return Categorical(first) if kind == "categorical" else Bernoulli(first)
