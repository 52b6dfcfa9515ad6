"""Statistics, as rliable computes them with NumPy and SciPy."""

import statistics
from argparse import ArgumentParser, Namespace

import numpy as np
from scipy.stats import trim_mean

from bench.timing import timed

REPLICATES = 50_000


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("operation", choices=["bootstrap", "iqm"])


def bootstrap(rng: np.random.Generator) -> None:
    """Resamples each task's runs, one replicate at a time, and takes the four aggregates."""
    scores, tasks = rng.normal(size=(5, 26)), np.arange(26)
    replicates = []
    for _ in range(REPLICATES):
        sample = scores[rng.integers(5, size=scores.shape), tasks]
        means = sample.mean(axis=0)
        gap = 1 - np.minimum(sample, 1).mean()
        replicates.append([means.mean(), np.median(means), trim_mean(sample, 0.25, axis=None), gap])
    np.percentile(replicates, [2.5, 97.5], axis=0)


def scipy(options: Namespace) -> dict[str, float]:
    rng = np.random.default_rng(options.seed)
    if options.operation == "bootstrap":
        return {"seconds": timed(lambda: bootstrap(rng))}
    values = rng.normal(size=10_000_000)
    return {"seconds": statistics.median(timed(lambda: trim_mean(values, 0.25)) for _ in range(5))}


CONTENDERS = {"scipy": scipy}
