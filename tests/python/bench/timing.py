"""The stopwatch. tests/src/bin/bench/timing.rs works the same way."""

import statistics
from collections.abc import Callable
from time import perf_counter

WARM_UP_SECONDS = 0.25
CHUNK_SECONDS = 0.05
CHUNKS = 21


def median_seconds(operation: Callable[[], object]) -> float:
    """The seconds that one call takes: after a warm-up, the median over chunks of calls."""
    return median_of(lambda: timed(operation))


def timed(operation: Callable[[], object]) -> float:
    start = perf_counter()
    operation()
    return perf_counter() - start


def median_of(call: Callable[[], float]) -> float:
    """`median_seconds` of a call that times a part of itself."""

    def mean_over(span: float) -> float:
        total, calls = 0.0, 0
        while total < span:
            total += call()
            calls += 1
        return total / calls

    mean_over(WARM_UP_SECONDS)
    return statistics.median(mean_over(CHUNK_SECONDS) for _ in range(CHUNKS))
