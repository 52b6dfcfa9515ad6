"""Stacking and encoding 256 small Dict observations."""

from argparse import ArgumentParser, Namespace

import numpy as np
from gymnasium import spaces

from bench.timing import median_seconds


def add_arguments(parser: ArgumentParser) -> None:
    """It has none of its own."""


def gymnasium(options: Namespace) -> dict[str, float]:
    space = spaces.Dict(
        {
            "position": spaces.Box(-1, 1, (3,)),
            "velocity": spaces.Box(-1, 1, (3,)),
            "mode": spaces.Discrete(4),
            "flags": spaces.MultiBinary(2),
        },
        seed=options.seed,
    )
    samples = [space.sample() for _ in range(256)]
    seconds = median_seconds(lambda: np.array([spaces.flatten(space, x) for x in samples]))
    return {"seconds": seconds}


CONTENDERS = {"gymnasium": gymnasium}
