"""The stopwatch. tests/src/bin/bench/timing.rs works the same way."""

import statistics
from collections.abc import Callable
from time import perf_counter

WARM_UP_SECONDS = 0.25
CHUNK_SECONDS = 0.05
CHUNKS = 21


def median_seconds(operation: Callable[[], object]) -> float:
    """The seconds that one call takes: after a warm-up, the median over chunks of calls."""

    def mean_over(span: float) -> float:
        start = perf_counter()
        calls = 0
        while True:
            operation()
            calls += 1
            if (elapsed := perf_counter() - start) >= span:
                return elapsed / calls

    mean_over(WARM_UP_SECONDS)
    return statistics.median(mean_over(CHUNK_SECONDS) for _ in range(CHUNKS))
